"""Several values for one cell of an array → one, by the kind of variable."""

import numpy as np
import pandas as pd

from stationgcn.config.settings import Variable

COVERED = 0.75  # of a step, for a sum to count


def cell_means(cell: np.ndarray, values: np.ndarray, size: int, variable: Variable) -> np.ndarray:
    """The mean of each cell's values, NaN where it has none. Directions are averaged as unit vectors."""
    known = np.isfinite(values)
    cell, values = cell[known], values[known]
    count = np.bincount(cell, minlength=size)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cell, values, size) / count
    if variable.kind == "direction":
        east, north = (np.bincount(cell, part(np.radians(values)), size) for part in (np.sin, np.cos))
        return np.where(count > 1, np.degrees(np.arctan2(east, north)).round(6) % 360, means)
    return means


def cell_spreads(cell: np.ndarray, values: np.ndarray, means: np.ndarray, variable: Variable) -> np.ndarray:
    """The standard deviation of each cell's values; NaN where there are fewer than two."""
    known = np.isfinite(values)
    cell, departures = cell[known], values[known] - means[cell[known]]
    if variable.kind == "direction":
        departures = (departures + 180) % 360 - 180
    count = np.bincount(cell, minlength=len(means))
    return np.sqrt(np.bincount(cell, departures**2, len(means)) / np.where(count > 1, count - 1, np.nan))


def resample(
    cell: np.ndarray, values: np.ndarray, size: int, variable: Variable, shares: np.ndarray | None
) -> np.ndarray:
    """One value per cell: the sum for precipitation, else the mean.

    Impossible values count only in a cell that has no others, so that quality control finds them there.
    `shares` is the part of a step since each station's previous report; a sum with gaps is missing.
    """
    low, high = variable.bounds
    possible = (values >= low) & (values <= high)
    result = cell_means(cell, np.where(possible, values, np.nan), size, variable)
    count = np.bincount(cell[possible], minlength=size)
    if shares is not None:
        usual = pd.Series(shares[possible]).groupby(cell[possible]).median()
        result *= count
        result[usual.index[usual * count[usual.index] < COVERED]] = np.nan
    alone = np.isfinite(values) & (count[cell] == 0)
    result[cell[alone]] = values[alone]
    return result


def report_shares(station: np.ndarray, time_s: np.ndarray, values: np.ndarray, step_s: int) -> np.ndarray:
    """The time since the station's previous value, in steps; NaN for its first."""
    known = np.flatnonzero(np.isfinite(values))
    order = known[np.lexsort((time_s[known], station[known]))]
    shares = np.full(len(values), np.nan)
    shares[order[1:]] = np.where(np.diff(station[order]) == 0, np.diff(time_s[order]) / step_s, np.nan)
    return shares
