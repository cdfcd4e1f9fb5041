"""Quality control: impossible values, frozen sensors, and spikes that no neighbour shares."""

from datetime import timedelta

import numpy as np
import xarray as xr

from stationgcn.config.settings import Settings
from stationgcn.data.profile import (
    RECENT_STEPS,
    Climate,
    Limits,
    Profile,
    longest_freeze,
    median,
    neighbours_of,
    profile_of,
    surroundings,
)
from stationgcn.data.units import check_units

__all__ = ["Profile", "check_units", "lookback", "profile_of", "screen"]

_BLOCK_CELLS = 1_000_000  # screened at once, which bounds the memory


def lookback(settings: Settings) -> timedelta:
    """How much of the past decides whether a value is rejected."""
    return (longest_freeze(settings) + 1) * (settings.step or timedelta(days=1))


def screen(data: xr.Dataset, settings: Settings, profile: Profile, *, look_ahead: bool = False) -> xr.Dataset:
    """Set `rejected`. Without `look_ahead`, a value is judged only by values at or before its time."""
    observed, notes = data["observed"].values, list(data.attrs.get("notes", []))
    rejected = np.zeros(observed.shape, bool)
    witnesses = set(profile.witnesses)
    neighbours = neighbours_of(data, np.array([id_ in witnesses for id_ in data["station"].values], bool))
    width = max(1, _BLOCK_CELLS // max(1, observed.shape[1]))
    for name, series, flags in zip(data["variable"].values.tolist(), observed, rejected, strict=True):
        low, high = settings.variable(name).bounds
        counts = {"impossible": 0, "from a frozen sensor": 0, "in spikes": 0}
        for first in range(0, series.shape[1], width):
            block = slice(first, first + width)
            found = [(series[:, block] < low) | (series[:, block] > high)]
            if limits := profile.limits.get(name):
                found.append(_frozen(series[:, block], limits, whole=look_ahead))
                found.append(_spikes(series, block, neighbours, limits, profile.observations[name]))
            for reason, faulty in zip(counts, found, strict=False):
                counts[reason] += int(np.sum(faulty & ~flags[:, block]))
                flags[:, block] |= faulty
        if any(counts.values()):
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
            notes.append(f"observations: values of {name} masked by quality control: {reasons}")
    return data.assign(rejected=(data["observed"].dims, rejected)).assign_attrs(notes=notes)


def _frozen(series: np.ndarray, limits: Limits, *, whole: bool) -> np.ndarray:
    """[time, station]: where a value has stood too long; with `whole`, from the moment it first repeated."""
    repeats = np.zeros(series.shape, bool)
    repeats[1:] = (series[1:] == series[:-1]) & (series[1:] > limits.floor) & (series[1:] < limits.ceiling)
    if limits.frozen_steps is None or not repeats.any():
        return np.zeros(series.shape, bool)
    run = _run_so_far(repeats)
    if whole:
        run = np.where(repeats, run + _run_so_far(repeats[::-1])[::-1] - 1, 0)
    return run + 1 >= limits.frozen_steps


def _run_so_far(flags: np.ndarray) -> np.ndarray:
    """How many flags in a row end at each time."""
    steps = np.arange(1, len(flags) + 1, dtype=np.int32)[:, None]
    return steps - np.maximum.accumulate(np.where(flags, 0, steps), axis=0)


def _spikes(
    series: np.ndarray, block: slice, neighbours: np.ndarray, limits: Limits, climate: Climate
) -> np.ndarray:
    """[time, station of the block]: far from every neighbour, and from the station's own recent values.

    A value that training never saw needs no such leap if it is three times as far from the neighbours.
    """
    part = series[:, block]
    spikes = np.zeros(part.shape, bool)
    if (size := limits.spike) is None:
        return spikes
    suspect = (part < climate.low) | (part > climate.high)
    unheard_of = suspect.copy()
    for lag in range(1, RECENT_STEPS + 1):
        suspect[lag:] |= np.abs(part[lag:] - part[:-lag]) > size
    time, column = np.nonzero(suspect)
    value = part[time, column]
    recent, near = surroundings(series, time, column + block.start, neighbours)
    apart = np.abs(value - median(near, 2))
    unshared = ~(np.abs(value[:, None] - near) < np.maximum(size, apart[:, None]) / 2).any(axis=1)
    leap = np.abs(value - recent) > size
    alien = unheard_of[time, column] & (np.isnan(recent) | (apart > 3 * size))
    spikes[time, column] = (apart > size) & unshared & (leap | alien)
    return spikes
