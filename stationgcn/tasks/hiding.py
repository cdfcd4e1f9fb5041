"""Observations hidden in training, so that the network meets gaps, silent stations and new sites."""

import numpy as np

from stationgcn.tasks.series import steps_since

NEW_SITES = 0.08
SILENT = 0.04
GAPS = 0.08
BLACKOUTS = 0.02


def hide_stations(shape: tuple[int, int], since: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """[time, station]: some stations throughout, and some from up to four windows before step `since`."""
    chance = rng.random(shape[1])
    silent_from = np.where(
        chance < NEW_SITES + SILENT, since - rng.integers(0, 4 * window, shape[1]), shape[0]
    )
    return np.arange(shape[0])[:, None] >= np.where(chance < NEW_SITES, 0, silent_from)


def hide_gaps(missing: np.ndarray, target: int, window: int, rng: np.random.Generator) -> np.ndarray:
    """[variable, time, station]: the record's own gaps moved in time, a few random ones, and new sites.

    A silence of the whole network is copied for three windows at most, since a longer one teaches no more.
    """
    steps, stations = missing.shape[1:]
    heard = ~missing[target].all(axis=1, keepdims=True)
    alive = np.flatnonzero(steps_since(heard) <= 3 * window)
    hidden = np.zeros(missing.shape, bool)
    hidden[:, alive] = missing[:, np.roll(alive, rng.integers(len(alive)))]
    return (
        hidden
        | _spells((steps, stations), GAPS, 2 * window, rng)
        | _spells((steps, 1), BLACKOUTS, window, rng)
        | (rng.random(stations) < 1.5 * NEW_SITES)
    )


def _spells(shape: tuple[int, int], share: float, longest: int, rng: np.random.Generator) -> np.ndarray:
    """Spells that cover about `share` of the places, with lengths spread evenly in their logarithm."""
    count = rng.poisson(share * shape[0] * shape[1] * np.log(longest + 1) / longest)
    start, column = rng.integers(shape[0], size=count), rng.integers(shape[1], size=count)
    until = np.zeros(shape, np.int32)
    until[start, column] = start + (longest + 1) ** rng.random(count)
    return np.maximum.accumulate(until, axis=0) > np.arange(shape[0])[:, None]
