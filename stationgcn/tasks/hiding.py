"""Observations hidden in training, so that the network meets gaps, silent stations and new sites."""

import numpy as np

from stationgcn.data.series import steps_since

NEW_SITES = 0.08
SILENT = 0.04
GAPS = 0.15
LONG_GAPS = 0.25
BLACKOUTS = 0.02
LOST_RUNS = 0.1  # of a weather model whose forecasts are only predictors


def hide_stations(shape: tuple[int, int], since: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """[time, station]: some stations throughout, and some from up to four windows before step `since`."""
    chance = rng.random(shape[1])
    silent_from = np.where(
        chance < NEW_SITES + SILENT, since - rng.integers(0, 4 * window, shape[1]), shape[0]
    )
    return np.arange(shape[0])[:, None] >= np.where(chance < NEW_SITES, 0, silent_from)


def hide_gaps(missing: np.ndarray, target: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """[variable, time, station]: the record's own gaps moved in time, a few random ones, and new sites.

    Long gaps hold many values and teach little, so only some are copied, and a silence of the whole
    network for one window at most.
    """
    steps, stations = missing.shape[1:]
    heard = ~missing[target].all(axis=1, keepdims=True)
    alive = np.flatnonzero(steps_since(heard) <= window)
    hidden = np.zeros(missing.shape, bool)
    hidden[:, alive] = missing[:, np.roll(alive, rng.integers(len(alive)))]
    length = steps_since(~hidden[target]) + steps_since(~hidden[target, ::-1])[::-1]
    hidden &= (length <= 3 * window) | (rng.random(stations) < LONG_GAPS)
    return (
        hidden
        | _spells((steps, stations), GAPS, 2 * window, rng)
        | _spells((steps, 1), BLACKOUTS, window, rng)
        | (rng.random(stations) < NEW_SITES)
    )


def _spells(shape: tuple[int, int], share: float, longest: int, rng: np.random.Generator) -> np.ndarray:
    """Spells that cover about `share` of the places, with lengths spread evenly in their logarithm."""
    count = rng.poisson(share * shape[0] * shape[1] * np.log(longest + 1) / longest)
    start, column = rng.integers(shape[0], size=count), rng.integers(shape[1], size=count)
    until = np.zeros(shape, np.int32)
    until[start, column] = start + (longest + 1) ** rng.random(count)
    return np.maximum.accumulate(until, axis=0) > np.arange(shape[0])[:, None]
