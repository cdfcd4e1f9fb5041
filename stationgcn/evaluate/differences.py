"""The model's gain over a rival, and whether it could be chance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.evaluate.scores import complete, errors, group_key
from stationgcn.evaluate.significance import estimate_mean


def headline_score(settings: Settings) -> str:
    """The score that `value` is meant to minimise."""
    return "mae" if settings.model.loss == "mae" else "rmse"


def gain_table(
    cases: pd.DataFrame,
    rivals: Sequence[str],
    settings: Settings,
    *,
    score: str | None = None,
    by: str | None = None,
) -> pd.DataFrame:
    """By how much the error of `value` lies below each rival's, indexed by `method` and then `by`.

    `score` is `mae` or `rmse`, by default the headline score. `gain` is in the target's units, and
    `gain ± margin` is its 95% interval. `sign` is +1 where the model is better beyond chance, -1 where it
    is worse, and else 0. Both are NaN where the cases span too few days. A case counts only if it is
    observed and every method has a value.
    """
    score = score or headline_score(settings)
    cases = complete(cases, ["value", *rivals])
    day = pd.factorize(group_key(cases, "day"), sort=True)[0]  # [case]; days without cases are skipped
    group, group_names = pd.factorize(group_key(cases, by) if by else np.zeros(len(cases)), sort=True)
    lead_days = group_key(cases, "lead") / pd.Timedelta(days=1)
    longest_lead_days = lead_days.groupby(group).max().to_numpy()

    daily_cases = _daily_sums(np.ones(len(cases)), day, group)

    def daily_score(method: str) -> np.ndarray:
        error = errors(cases, method, settings)
        if score == "mae":
            return _daily_mean_score(_daily_sums(np.abs(error), day, group), daily_cases)
        return _daily_root(_daily_mean_score(_daily_sums(error**2, day, group), daily_cases))

    model_score = daily_score("value")
    tables = []
    for rival in rivals:
        gain = estimate_mean(daily_score(rival) - model_score, overlap_days=longest_lead_days)
        columns = {"gain": gain.mean, "margin": gain.margin, "sign": gain.sign()}
        tables.append(pd.DataFrame(columns, index=group_names))
    table = pd.concat(tables, keys=rivals, names=["method", by])
    return table if by else table.droplevel(1)


def _daily_sums(values: np.ndarray, day: np.ndarray, group: np.ndarray) -> np.ndarray:
    """[day, group] from three arrays of [case]."""
    days, groups = day.max() + 1, group.max() + 1
    return np.bincount(day * groups + group, values, minlength=days * groups).reshape(days, groups)


def _daily_mean_score(daily_loss: np.ndarray, daily_cases: np.ndarray) -> np.ndarray:
    """[day, group]: a series whose mean over days is the mean loss over cases. NaN on days with none.

    A day departs from that mean in proportion to its number of cases, so a thin day adds little variance.
    """
    daily_cases = np.where(daily_cases > 0, daily_cases, np.nan)
    mean_loss = daily_loss.sum(axis=0) / np.nansum(daily_cases, axis=0)
    departure = daily_loss - mean_loss * daily_cases
    return mean_loss + departure / np.nanmean(daily_cases, axis=0)


def _daily_root(daily_mse: np.ndarray) -> np.ndarray:
    """[day, group]: a series whose mean is the RMSE, by the tangent of the square root (the delta method)."""
    mse = np.nanmean(daily_mse, axis=0)
    rmse = np.sqrt(mse)
    slope = np.divide(1, 2 * rmse, out=np.zeros_like(rmse), where=rmse > 0)
    return rmse + slope * (daily_mse - mse)
