"""Several values for one cell of an array → one, by the kind of variable.

A cell is, say, one station at one time step. Its values are the reports within that step, or the ensemble
members of one forecast. `cell` and `values` run along the rows of a table: `cell` gives each row's index
among `size` cells. Missing values are left out.
"""

import numpy as np
import pandas as pd

from stationgcn.config.settings import Variable

LEAST_COVERAGE = 0.75  # the share of a step that reports must cover for their sum to count
DIRECTION_DECIMALS = 6  # rounding makes a mean that is a hair west of north 0°, not 360°


def cell_means(cell: np.ndarray, values: np.ndarray, size: int, variable: Variable) -> np.ndarray:
    """The mean of each cell's values, NaN where it has none. Directions are averaged as vectors. [cell]"""
    known = np.isfinite(values)
    cell, values = cell[known], values[known]
    count = np.bincount(cell, minlength=size)
    with np.errstate(invalid="ignore"):
        means = _cell_sums(cell, values, size) / count
    if variable.kind == "direction":  # a single direction stays exactly as it was reported
        return np.where(count > 1, _mean_directions(cell, values, size), means)
    return means


def cell_spreads(cell: np.ndarray, values: np.ndarray, means: np.ndarray, variable: Variable) -> np.ndarray:
    """The standard deviation of each cell's values; NaN where there are fewer than two. [cell]"""
    known = np.isfinite(values)
    cell, values = cell[known], values[known]
    departures = values - means[cell]
    if variable.kind == "direction":
        departures = (departures + 180) % 360 - 180  # the shorter way round

    count = np.bincount(cell, minlength=len(means))
    degrees_of_freedom = np.where(count > 1, count - 1, np.nan)
    variance = _cell_sums(cell, departures**2, len(means)) / degrees_of_freedom
    return np.sqrt(variance)


def resample(
    cell: np.ndarray, values: np.ndarray, size: int, variable: Variable, shares: np.ndarray | None
) -> np.ndarray:
    """The mean of each cell's reports or, given their `shares` from `report_shares`, the sum. [cell]

    A sum is missing if its reports cover too little of the step. Impossible values count only in a cell
    that has no others, so that quality control finds them there.
    """
    low, high = variable.bounds
    possible = (values >= low) & (values <= high)
    reports = np.bincount(cell[possible], minlength=size)  # [cell]
    result = cell_means(cell, np.where(possible, values, np.nan), size, variable)

    if shares is not None:
        result *= reports
        usual_share = pd.Series(shares[possible]).groupby(cell[possible]).median()  # indexed by cell
        coverage = usual_share * reports[usual_share.index]
        result[coverage.index[coverage < LEAST_COVERAGE]] = np.nan

    only_impossible = np.isfinite(values) & (reports[cell] == 0)  # [row]
    result[cell[only_impossible]] = values[only_impossible]
    return result


def report_shares(station: np.ndarray, time_s: np.ndarray, values: np.ndarray, step_s: int) -> np.ndarray:
    """The time since the station's previous value, in steps; NaN for its first. [row]"""
    known = np.flatnonzero(np.isfinite(values))
    by_station_and_time = known[np.lexsort((time_s[known], station[known]))]
    same_station = np.diff(station[by_station_and_time]) == 0
    gap_steps = np.diff(time_s[by_station_and_time]) / step_s

    shares = np.full(len(values), np.nan)
    shares[by_station_and_time[1:]] = np.where(same_station, gap_steps, np.nan)
    return shares


def _cell_sums(cell: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(cell, weights=values, minlength=size)


def _mean_directions(cell: np.ndarray, degrees: np.ndarray, size: int) -> np.ndarray:
    """The direction of the sum of each cell's unit vectors, in degrees from north. [cell]"""
    east = _cell_sums(cell, np.sin(np.radians(degrees)), size)
    north = _cell_sums(cell, np.cos(np.radians(degrees)), size)
    return np.degrees(np.arctan2(east, north)).round(DIRECTION_DECIMALS) % 360
