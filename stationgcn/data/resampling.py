"""Several values → one, by a variable's statistic. Missing values are left out.

A cell is, say, one station at one time step. Its values are the reports within that step, or the ensemble
members of one forecast. `cell` and `values` run along the rows of a table: `cell` gives each row's index
among `size` cells.
"""

from collections.abc import Sequence

import numpy as np

from stationgcn.config.settings import Statistic, Variable
from stationgcn.data.transform import short_way_round

LEAST_COVERAGE = 0.75  # the share of its usual reports that a period needs
DIRECTION_DECIMALS = 6  # rounding makes a mean that is a hair west of north 0°, not 360°
_EXTREMES = {"min": np.fmin, "max": np.fmax}


def cell_values(
    cell: np.ndarray,
    values: np.ndarray,
    size: int,
    variable: Variable,
    statistic: Statistic | None = "mean",
    *,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """[cell]: NaN where it has no value. `weights` are for a mean. Directions are averaged as vectors."""
    if statistic in _EXTREMES:
        extremes = np.full(size, np.nan)
        _EXTREMES[statistic].at(extremes, cell, values.astype(float, copy=False))
        return extremes
    known = np.isfinite(values)
    cell, values = cell[known], values[known]
    count = np.bincount(cell, minlength=size)
    if statistic == "sum":
        return np.where(count > 0, _cell_sums(cell, values, size), np.nan)
    with np.errstate(invalid="ignore"):
        if weights is None:
            means = _cell_sums(cell, values, size) / count
        else:
            means = _cell_sums(cell, values * weights[known], size) / _cell_sums(cell, weights[known], size)
    if variable.kind == "direction":  # a single direction stays exactly as it was reported
        east, north = (_cell_sums(cell, part(np.radians(values)), size) for part in (np.sin, np.cos))
        return np.where(count > 1, _direction(east, north), means)
    return means


def cell_spreads(cell: np.ndarray, values: np.ndarray, means: np.ndarray, variable: Variable) -> np.ndarray:
    """[cell]: the standard deviation of its values; NaN where there are fewer than two."""
    known = np.isfinite(values)
    cell, values = cell[known], values[known]
    departures = values - means[cell]
    if variable.kind == "direction":
        departures = short_way_round(departures)

    count = np.bincount(cell, minlength=len(means))
    degrees_of_freedom = np.where(count > 1, count - 1, np.nan)
    variance = _cell_sums(cell, departures**2, len(means)) / degrees_of_freedom
    return np.sqrt(variance)


def of_pieces(pieces: Sequence[np.ndarray], statistic: Statistic | None, *, circular: bool) -> np.ndarray:
    """The value of a period from equal parts of it, all of one shape. It is missing with too few of them."""
    count = sum(np.isfinite(piece).astype(np.float32) for piece in pieces)
    if circular:
        east, north = (sum(np.nan_to_num(part(np.radians(p))) for p in pieces) for part in (np.sin, np.cos))
        values = _direction(np.asarray(east), np.asarray(north))
    elif statistic in _EXTREMES:
        values = pieces[0].copy()
        for piece in pieces[1:]:
            _EXTREMES[statistic](values, piece, out=values)
    else:
        total = sum(np.nan_to_num(piece.astype(float)) for piece in pieces)
        values = np.asarray(total if statistic == "sum" else total / np.maximum(count, 1))
    return np.where(count >= LEAST_COVERAGE * len(pieces), values, np.nan).astype(np.float32)


def _cell_sums(cell: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(cell, weights=values, minlength=size)


def _direction(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """In degrees from north."""
    return np.degrees(np.arctan2(east, north)).round(DIRECTION_DECIMALS) % 360
