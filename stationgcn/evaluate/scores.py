"""Scores of several methods on identical cases."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from stationgcn.config.settings import Settings
from stationgcn.distributions.calibration import quantile_column, threshold_column

CRPS_LEVELS = tuple(round(0.025 + 0.05 * k, 3) for k in range(20))  # the middles of equally likely slices


def score_table(
    cases: pd.DataFrame, methods: Sequence[str], settings: Settings, *, by: Sequence[str] = ()
) -> pd.DataFrame:
    """One row per method and group, indexed by `method` and then `by`: station, lead, month or any column.

    A case counts only if it is observed and every method has a value. The columns are `cases`, `bias`
    (predicted less observed), `mae` and `rmse`, and for each threshold T the counts `hits_T`, `misses_T`
    and `false_alarms_T` of values above it. The method `value` alone has `crps`, `coverage` (between
    the outermost of `settings.quantiles`) and `brier_T`. A score of no cases is NaN.
    """
    cases = complete(cases, methods)
    keys = [group_key(cases, name) for name in by]
    tables = []
    for method in methods:
        means, counts = _terms(cases, method, settings)
        if keys:
            groups = pd.DataFrame(means | counts).groupby(keys)
            table = groups[list(means)].mean().join(groups[list(counts)].sum())
        else:
            table = pd.DataFrame(
                [pd.DataFrame(means).mean().to_dict() | {name: n.sum() for name, n in counts.items()}]
            )
        tables.append(table.assign(rmse=np.sqrt(table["rmse"])))
    table = pd.concat(tables, keys=methods, names=["method"])
    table.insert(0, "cases", table.pop("cases"))
    return table if keys else table.droplevel(1)


def complete(cases: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """The cases on which all methods can be scored."""
    return cases.dropna(subset=["observed", *methods]).reset_index(drop=True)


def group_key(cases: pd.DataFrame, name: str) -> pd.Series:
    """`lead` is a Timedelta, zero for `fill`; `month` and `day` are the start of the valid time's."""
    if name == "lead":
        return (cases["time"] - cases.get("issue_time", cases["time"])).rename(name)
    if unit := {"month": "datetime64[M]", "day": "datetime64[D]"}.get(name):
        return pd.Series(cases["time"].to_numpy().astype(unit), cases.index, name=name)
    return cases[name]


def errors(cases: pd.DataFrame, method: str, settings: Settings) -> np.ndarray:
    """Predicted less observed; for directions, the short way round."""
    error = cases[method].to_numpy(float) - cases["observed"].to_numpy(float)
    return (error + 180) % 360 - 180 if is_circular(settings) else error


def is_circular(settings: Settings) -> bool:
    return settings.variable(settings.target).kind == "direction"


def quantile_levels(cases: pd.DataFrame) -> list[float]:
    """The levels of all quantile columns, which may be more than the project asks for."""
    return sorted(round(float(name[1:]) / 100, 14) for name in cases if re.fullmatch(r"q\d[\d.]+", name))


def quantile_errors(cases: pd.DataFrame, levels: Sequence[float], settings: Settings) -> np.ndarray:
    """[case, level]: quantile less observed. Directions are first laid out either side of `value`."""
    quantiles = cases[[quantile_column(level) for level in levels]].to_numpy(np.float32)
    observed = cases[["observed"]].to_numpy(np.float32)
    if is_circular(settings):
        centre = cases[["value"]].to_numpy(np.float32)
        reach = 180 + 90 * np.sign(0.5 - np.array(levels, np.float32))  # a wide arc may pass the far side
        quantiles, observed = (
            (quantiles - centre + reach) % 360 - reach,
            (observed - centre + 180) % 360 - 180,
        )
    return quantiles - observed


def crps(cases: pd.DataFrame, settings: Settings) -> np.ndarray:
    """Twice the mean pinball loss at `CRPS_LEVELS` (Laio and Tamea, 2007).

    Levels that the cases lack are interpolated as in a normal distribution, and are held constant beyond
    the outermost. From three quantiles that is coarse, above all for skewed variables.
    """
    given = quantile_levels(cases)
    shares = [np.interp(ndtri(CRPS_LEVELS), ndtri(given), row) for row in np.eye(len(given))]
    error = quantile_errors(cases, given, settings) @ np.array(shares, np.float32)
    return 2 * np.mean(error * ((error > 0) - np.array(CRPS_LEVELS, np.float32)), axis=1, dtype=float)


def _terms(
    cases: pd.DataFrame, method: str, settings: Settings
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """What each case adds to the scores that are means, and to those that are counts."""
    error = errors(cases, method, settings)
    means = {"bias": error, "mae": np.abs(error), "rmse": error**2}
    counts = {"cases": np.ones(len(cases), int)}
    if method == "value" and quantile_levels(cases):
        means["crps"] = crps(cases, settings)
        if len(settings.quantiles) > 1:
            outermost = settings.quantiles[0], settings.quantiles[-1]
            if all(quantile_column(level) in cases for level in outermost):
                low, high = quantile_errors(cases, outermost, settings).T
                means["coverage"] = (low <= 0) & (high >= 0)
    for threshold in settings.thresholds:
        column = threshold_column(threshold)
        name = column.removeprefix("p_above_")
        # In single precision, as they are stored: a measured 0.1 does not exceed the threshold 0.1.
        warned, happened = (cases[[method, "observed"]].to_numpy(np.float32) > np.float32(threshold)).T
        if method == "value" and column in cases:
            means[f"brier_{name}"] = (cases[column].to_numpy(float) - happened) ** 2
        counts[f"hits_{name}"] = warned & happened
        counts[f"misses_{name}"] = ~warned & happened
        counts[f"false_alarms_{name}"] = warned & ~happened
    return means, counts
