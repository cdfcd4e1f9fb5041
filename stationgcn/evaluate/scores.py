"""Scores of several methods on identical cases."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from stationgcn.config.settings import Settings
from stationgcn.distributions.columns import quantile_column, threshold_column

CRPS_SLICES = 20  # of equal probability, into which the CRPS cuts a distribution
CRPS_LEVELS = tuple(round((number + 0.5) / CRPS_SLICES, 3) for number in range(CRPS_SLICES))  # their middles

ARC_OVERSHOOT_DEGREES = 90  # how far a quantile of direction may lie past the point opposite `value`

_CALENDAR_UNITS = {"month": "datetime64[M]", "day": "datetime64[D]"}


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
        means = _terms_of_means(cases, method, settings)
        counts = _terms_of_counts(cases, method, settings)
        if keys:
            groups = pd.DataFrame(means | counts).groupby(keys)
            table = groups[list(means)].mean().join(groups[list(counts)].sum())
        else:
            totals = {name: terms.sum() for name, terms in counts.items()}
            table = pd.DataFrame([pd.DataFrame(means).mean().to_dict() | totals])
        table["mse"] = np.sqrt(table["mse"])
        tables.append(table.rename(columns={"mse": "rmse"}))
    table = pd.concat(tables, keys=methods, names=["method"])
    table.insert(0, "cases", table.pop("cases"))
    return table if keys else table.droplevel(1)


def complete(cases: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """The cases on which all methods can be scored."""
    return cases.dropna(subset=["observed", *methods]).reset_index(drop=True)


def group_key(cases: pd.DataFrame, name: str) -> pd.Series:
    """[case]: a column, or else `lead`, `month` or `day`.

    `lead` is a Timedelta, zero for cases with no issue time. `month` and `day` are the start of the valid
    time's.
    """
    if name == "lead":
        issue_time = cases.get("issue_time", cases["time"])
        return (cases["time"] - issue_time).rename(name)
    if name in _CALENDAR_UNITS:
        return pd.Series(cases["time"].to_numpy().astype(_CALENDAR_UNITS[name]), cases.index, name=name)
    return cases[name]


def errors(cases: pd.DataFrame, method: str, settings: Settings) -> np.ndarray:
    """[case]: predicted less observed; for directions, the short way round."""
    error = cases[method].to_numpy(float) - cases["observed"].to_numpy(float)
    return _turn(error) if is_circular(settings) else error


def is_circular(settings: Settings) -> bool:
    return settings.variable(settings.target).kind == "direction"


def quantile_levels(cases: pd.DataFrame) -> list[float]:
    """The levels of all quantile columns, which may be more than the project asks for."""
    percents = [float(name.removeprefix("q")) for name in cases if re.fullmatch(r"q\d[\d.]+", name)]
    return sorted(round(percent / 100, 14) for percent in percents)  # the division's last digits are noise


def quantile_errors(cases: pd.DataFrame, levels: Sequence[float], settings: Settings) -> np.ndarray:
    """[case, level]: quantile less observed. Directions are first laid out either side of `value`."""
    quantiles = cases[[quantile_column(level) for level in levels]].to_numpy(np.float32)
    observed = cases[["observed"]].to_numpy(np.float32)
    if is_circular(settings):
        centre = cases[["value"]].to_numpy(np.float32)
        side = np.sign(np.array(levels, np.float32) - 0.5)  # [level]: -1 below the median, +1 above
        quantiles = _turn(quantiles - centre, around=side * ARC_OVERSHOOT_DEGREES)
        observed = _turn(observed - centre)
    return quantiles - observed


def crps(cases: pd.DataFrame, settings: Settings) -> np.ndarray:
    """[case]: twice the mean pinball loss at `CRPS_LEVELS` (Laio and Tamea, 2007).

    Levels that the cases lack are interpolated as in a normal distribution, and are held constant beyond
    the outermost. From three quantiles that is coarse, above all for skewed variables.
    """
    given = quantile_levels(cases)
    wanted_z, given_z = ndtri(CRPS_LEVELS), ndtri(given)
    weights = [np.interp(wanted_z, given_z, one_level) for one_level in np.eye(len(given))]  # [given, wanted]
    error = quantile_errors(cases, given, settings) @ np.array(weights, np.float32)  # [case, wanted]
    pinball_loss = error * ((error > 0) - np.array(CRPS_LEVELS, np.float32))
    return 2 * pinball_loss.mean(axis=1, dtype=float)


def exceeds(values: pd.Series, threshold: float) -> np.ndarray:
    """[case]. In single precision, as values are stored: a measured 0.1 does not exceed the threshold 0.1."""
    return values.to_numpy(np.float32) > np.float32(threshold)


def _turn(degrees: np.ndarray, around: float | np.ndarray = 0) -> np.ndarray:
    """The same angles, within half a circle of `around`."""
    lowest = around - 180
    return (degrees - lowest) % 360 + lowest


def _terms_of_means(cases: pd.DataFrame, method: str, settings: Settings) -> dict[str, np.ndarray]:
    """[case] for each score that is a mean over cases."""
    error = errors(cases, method, settings)
    terms = {"bias": error, "mae": np.abs(error), "mse": error**2}
    if method != "value":  # the rivals have no distribution
        return terms
    if quantile_levels(cases):
        terms["crps"] = crps(cases, settings)
    if len(settings.quantiles) > 1:
        outermost = settings.quantiles[0], settings.quantiles[-1]
        if all(quantile_column(level) in cases for level in outermost):
            lower_error, upper_error = quantile_errors(cases, outermost, settings).T
            terms["coverage"] = (lower_error <= 0) & (upper_error >= 0)
    for threshold in settings.thresholds:
        if (column := threshold_column(threshold)) in cases:
            probability = cases[column].to_numpy(float)
            happened = exceeds(cases["observed"], threshold)
            terms[f"brier_{_threshold_label(threshold)}"] = (probability - happened) ** 2
    return terms


def _terms_of_counts(cases: pd.DataFrame, method: str, settings: Settings) -> dict[str, np.ndarray]:
    """[case] for each score that is a count of cases."""
    terms: dict[str, np.ndarray] = {"cases": np.ones(len(cases), int)}
    for threshold in settings.thresholds:
        label = _threshold_label(threshold)
        warned = exceeds(cases[method], threshold)
        happened = exceeds(cases["observed"], threshold)
        terms[f"hits_{label}"] = warned & happened
        terms[f"misses_{label}"] = ~warned & happened
        terms[f"false_alarms_{label}"] = warned & ~happened
    return terms


def _threshold_label(threshold: float) -> str:
    """The threshold as its column of probabilities spells it."""
    return threshold_column(threshold).removeprefix("p_above_")
