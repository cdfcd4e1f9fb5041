"""Quality control: impossible values, frozen sensors, and spikes that no neighbour shares.

The limits of each test come from the training data; see `profile.py`.
"""

from collections import Counter
from datetime import timedelta

import numpy as np
import xarray as xr

from stationgcn.config.settings import Settings
from stationgcn.data.profile import (
    FEWEST_NEIGHBOURS,
    LONGEST_FREEZE,
    RECENT_STEPS,
    Climate,
    Limits,
    Profile,
    longest_freeze,
    median,
    neighbour_values,
    neighbours_of,
    recent_median,
)

VALUES_PER_BLOCK = 1_000_000  # screened at once, which bounds the memory

# A neighbour shares a peak if it is nearer to it than this part of the peak's height above the neighbours'
# median. Then it is weather.
SHARED_WITHIN = 0.5
# A value beyond the climate and this many times `Limits.spike` from its neighbours is rejected even if the
# station has been there for some steps.
LASTING_FAULT_IN_SPIKES = 3


def lookback(settings: Settings) -> timedelta:
    """How much of the past decides whether a value is rejected."""
    return (longest_freeze(settings) + 1) * (settings.step or LONGEST_FREEZE)


def screen(data: xr.Dataset, settings: Settings, profile: Profile, *, look_ahead: bool = False) -> xr.Dataset:
    """Set `rejected`, and note how many values failed each test. A missing value is never rejected.

    Without `look_ahead`, a value is judged only by values at or before its time.
    """
    observed = data["observed"].values  # [variable, time, station]
    rejected = np.zeros(observed.shape, bool)
    notes = list(data.attrs.get("notes", []))
    neighbours = neighbours_of(data, reference_stations=profile.reference_stations)

    for index, name in enumerate(data["variable"].values.tolist()):
        series = observed[index]
        low, high = settings.variable(name).bounds
        counts: Counter[str] = Counter()
        for stations in _station_blocks(series):
            block = series[:, stations]
            faults = {"impossible": (block < low) | (block > high)}
            if limits := profile.limits.get(name):
                climate = profile.observations[name]
                faults["from a frozen sensor"] = _frozen(block, limits, look_ahead=look_ahead)
                faults["in spikes"] = _spikes(series, stations, neighbours, limits, climate)
            for reason, faulty in faults.items():  # a value counts under the first test that it fails
                counts[reason] += int(np.sum(faulty & ~rejected[index, :, stations]))
                rejected[index, :, stations] |= faulty
        if counts.total():
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
            notes.append(f"observations: values of {name} masked by quality control: {reasons}")
    return data.assign(rejected=(data["observed"].dims, rejected)).assign_attrs(notes=notes)


def _station_blocks(series: np.ndarray) -> list[slice]:
    """The stations of `series` [time, station], in groups small enough to screen at once."""
    steps, stations = series.shape
    per_block = max(1, VALUES_PER_BLOCK // max(1, steps))
    return [slice(first, first + per_block) for first in range(0, stations, per_block)]


def _frozen(series: np.ndarray, limits: Limits, *, look_ahead: bool) -> np.ndarray:
    """Where a value has stood too long or, with `look_ahead`, is a repeat that will. [time, station]"""
    current, previous = series[1:], series[:-1]
    is_repeat = np.zeros(series.shape, bool)
    is_repeat[1:] = (current == previous) & (current > limits.floor) & (current < limits.ceiling)
    if limits.frozen_steps is None or not is_repeat.any():
        return np.zeros(series.shape, bool)

    repeats = _spell_so_far(is_repeat)
    if look_ahead:
        repeats_to_come = _spell_so_far(is_repeat[::-1])[::-1] - 1
        repeats = np.where(is_repeat, repeats + repeats_to_come, 0)
    equal_values = repeats + 1  # with the value that is repeated
    return equal_values >= limits.frozen_steps


def _spell_so_far(holds: np.ndarray) -> np.ndarray:
    """For how many steps in a row a condition has held, up to and with each time. [time, station]"""
    step = np.arange(1, len(holds) + 1, dtype=np.int32)[:, None]
    last_break = np.maximum.accumulate(np.where(holds, 0, step), axis=0)
    return step - last_break


def _spikes(
    series: np.ndarray, stations: slice, neighbours: np.ndarray, limits: Limits, climate: Climate
) -> np.ndarray:
    """Where a value is far from every neighbour and from the station's recent values. [time, station]

    `series` holds the whole network, and the result only `stations`. A value beyond the climate of training
    need not differ from the recent ones if there are none, or if it is very far from the neighbours.
    """
    block = series[:, stations]
    spikes = np.zeros(block.shape, bool)
    if (spike_size := limits.spike) is None:
        return spikes

    # Neighbours are costly to look up, so only suspect values are compared with them.
    beyond_climate = (block < climate.low) | (block > climate.high)
    suspect = beyond_climate.copy()
    for lag in range(1, RECENT_STEPS + 1):
        suspect[lag:] |= np.abs(block[lag:] - block[:-lag]) > spike_size
    time, station_in_block = np.nonzero(suspect)
    station = stations.start + station_in_block
    values = series[time, station]  # [suspect]

    nearby = neighbour_values(series, time, station, neighbours)  # [suspect, neighbour]
    from_neighbours = np.abs(values - median(nearby, fewest=FEWEST_NEIGHBOURS))
    from_each_neighbour = np.abs(values[:, None] - nearby)
    shared_within = SHARED_WITHIN * np.maximum(spike_size, from_neighbours)
    shared = (from_each_neighbour < shared_within[:, None]).any(axis=1)
    isolated = (from_neighbours > spike_size) & ~shared

    recent = recent_median(series, time, station)
    sudden = np.abs(values - recent) > spike_size
    very_far = from_neighbours > LASTING_FAULT_IN_SPIKES * spike_size
    implausible = beyond_climate[time, station_in_block] & (np.isnan(recent) | very_far)

    spikes[time, station_in_block] = isolated & (sudden | implausible)
    return spikes
