"""Whether a difference between two methods could be chance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stationgcn.config.settings import Settings
from stationgcn.evaluate.scores import complete, errors, group_key

DRAWS = 500
LEAST_BLOCKS = 4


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

    `score` is `mae` or `rmse`. `gain` is in the target's units, and `gain ± margin` is its 95% interval:
    Student's t times the standard error from resampling whole blocks of days, all stations together
    (Carlstein, 1986). `margin` is NaN where the cases span too few blocks.
    """
    power = {"mae": 1, "rmse": 2}[score or headline_score(settings)]
    cases = complete(cases, ["value", *rivals])
    block = time_blocks(cases)
    group, groups = pd.factorize(group_key(cases, by), sort=True) if by else (0 * block, pd.Index([0]))
    shape = block.max() + 1, len(groups)

    def totals(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(block * shape[1] + group, values, np.prod(shape)).reshape(shape)

    counts = totals(None)
    draws = np.random.default_rng(0).multinomial(shape[0], np.full(shape[0], 1 / shape[0]), DRAWS)
    draws = np.vstack([np.ones(shape[0]), draws])  # the first is the record as it is
    drawn = draws @ counts
    drawn[drawn == 0] = np.nan

    def scores(method: str) -> np.ndarray:
        return (draws @ totals(np.abs(errors(cases, method, settings)) ** power) / drawn) ** (1 / power)

    blocks = (counts > 0).sum(axis=0)
    blocks = np.where(blocks >= LEAST_BLOCKS, blocks, np.nan)
    width = stdtrit(blocks - 1, 0.975) * np.sqrt(blocks / (blocks - 1))
    own = scores("value")
    gains = (scores(rival) - own for rival in rivals)
    tables = [pd.DataFrame({"gain": g[0], "margin": width * np.nanstd(g, axis=0)}, groups) for g in gains]
    table = pd.concat(tables, keys=rivals, names=["method", by])
    return table if by else table.droplevel(1)


def time_blocks(cases: pd.DataFrame) -> np.ndarray:
    """[case]: about √n blocks of √n days with cases, each no shorter than the longest lead."""
    day, days = pd.factorize(group_key(cases, "day"), sort=True)
    length = max(np.sqrt(len(days)), group_key(cases, "lead").max() / pd.Timedelta(days=1))
    return day * max(round(len(days) / length), 1) // len(days)
