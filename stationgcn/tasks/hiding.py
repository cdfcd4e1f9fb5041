"""Observations hidden in training, so that the network meets gaps, silent stations and new sites."""

import numpy as np

from stationgcn.data.series import steps_since, steps_until

# Shares that are hidden: enough to learn from, and few enough that most neighbours still report.
NEW_SITES = 0.08  # of the stations, throughout
SILENT = 0.04  # of the stations, from some time before the sample on
RANDOM_GAPS = 0.15  # of the values
BLACKOUTS = 0.02  # of the times, at all stations
LOST_RUNS = 0.1  # of a weather model whose forecasts are only predictors
WITH_LONG_GAPS = 0.25  # of the stations; the others get only the record's short gaps

# Lengths, in windows.
LONGEST_SILENCE = 4
LONGEST_RANDOM_GAP = 2
LONGEST_SHORT_GAP = 3


def hide_stations(shape: tuple[int, int], since: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """[time, station]: some stations throughout, and some from a while before step `since`."""
    steps, stations = shape
    lot = rng.random(stations)
    falls_silent = since - rng.integers(0, LONGEST_SILENCE * window, stations)
    hidden_from = np.select([lot < NEW_SITES, lot < NEW_SITES + SILENT], [0, falls_silent], steps)
    return np.arange(steps)[:, None] >= hidden_from


def hide_gaps(missing: np.ndarray, target: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """[variable, time, station]: the record's own gaps moved in time, random ones, and new sites.

    `missing` has the same axes, and `target` is an index on its first.
    """
    _, steps, stations = missing.shape
    own_gaps = _moved_gaps(missing, target, window, rng)
    random_gaps = _spells((steps, stations), RANDOM_GAPS, LONGEST_RANDOM_GAP * window, rng)
    blackouts = _spells((steps, 1), BLACKOUTS, window, rng)
    new_sites = rng.random(stations) < NEW_SITES
    return own_gaps | random_gaps | blackouts | new_sites


def _moved_gaps(missing: np.ndarray, target: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """Long gaps hold many values and teach little, so few are copied, and one window of a blackout."""
    any_report = ~missing[target].all(axis=1, keepdims=True)
    times = np.flatnonzero(steps_since(any_report) <= window)
    gaps = np.zeros(missing.shape, bool)
    gaps[:, times] = missing[:, np.roll(times, rng.integers(len(times)))]

    length = steps_since(~gaps[target]) + steps_until(~gaps[target])
    keeps_long_gaps = rng.random(missing.shape[-1]) < WITH_LONG_GAPS
    return gaps & ((length <= LONGEST_SHORT_GAP * window) | keeps_long_gaps)


def _spells(shape: tuple[int, int], share: float, longest: int, rng: np.random.Generator) -> np.ndarray:
    """Spells that cover about `share` of [time, column], with lengths spread evenly in their logarithm."""
    steps, columns = shape
    mean_length = longest / np.log(longest + 1)
    count = rng.poisson(share * steps * columns / mean_length)
    start, column = rng.integers(steps, size=count), rng.integers(columns, size=count)
    until = np.zeros(shape, np.int32)
    until[start, column] = start + (longest + 1) ** rng.random(count)
    return np.maximum.accumulate(until, axis=0) > np.arange(steps)[:, None]
