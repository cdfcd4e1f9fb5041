"""What the training data looked like: all that quality control and the check of units keep of them."""

import math
from datetime import timedelta

import numpy as np
import xarray as xr
from pydantic import Field

from stationgcn.config.schema import Section
from stationgcn.config.settings import Settings
from stationgcn.graph.distance import cartesian_km, nearest_among

NEIGHBOURS = 8
RECENT_STEPS = 3  # a spike leaps from the median of these
SHORTEST_FREEZE = timedelta(hours=6)
_CHANCE_OF_FREEZE = 1e-13  # that a working sensor repeats itself for long enough to be rejected
_SAMPLE_STATIONS = 200
_SAMPLE_CELLS = 100_000


class Climate(Section):
    """One variable of one table. A level is the median over the stations at one time."""

    low: float  # nearly all values, and every station's median, lie between these two
    high: float
    mean: float
    skewed: bool  # like rain and pollutants, whose real peaks are many times the usual value
    jump: float  # a large change of level from one time to the next
    last_time_s: int
    last_level: float


class Limits(Section):
    """When one observed variable is rejected. `None` turns a test off."""

    floor: float  # values at or beyond these two may rest: calms, dry spells, saturation
    ceiling: float
    frozen_steps: int | None
    spike: float | None


class Profile(Section):
    """It is stored in the model as JSON."""

    observations: dict[str, Climate] = Field(default_factory=dict)
    forecasts: dict[str, Climate] = Field(default_factory=dict)
    limits: dict[str, Limits] = Field(default_factory=dict)
    witnesses: tuple[str, ...] = ()  # the stations that reported; only they are compared with


def profile_of(data: xr.Dataset, settings: Settings) -> Profile:
    """Describe training data, by statistics that a few faulty values do not move."""
    observed = data["observed"].values
    reported = np.any([np.isfinite(series).any(axis=0) for series in observed], axis=0)
    neighbours = neighbours_of(data, reported)
    climates: dict[str, dict[str, Climate]] = {"observations": {}, "forecasts": {}}
    for table, of_table in climates.items():
        for name, (time_s, values) in samples_of(data, table).items():
            if np.isfinite(values).any():
                of_table[name] = _climate(time_s, values, settings.variable(name).kind)
    limits = {
        name: _limits(observed[index], neighbours, climates["observations"][name], name, settings)
        for index, name in enumerate(data["variable"].values.tolist())
        if name in climates["observations"]
    }
    return Profile(**climates, limits=limits, witnesses=tuple(data["station"].values[reported]))


def longest_freeze(settings: Settings) -> int:
    """The most steps that the test for frozen sensors looks back."""
    return max(24, timedelta(days=1) // (settings.step or timedelta(days=1)))


def neighbours_of(data: xr.Dataset, witnesses: np.ndarray) -> np.ndarray:
    """[station, neighbour] indices of the nearest witnesses; -1 where there are too few."""
    found, real = nearest_among(cartesian_km(data["site"].values[:, :2]), witnesses, NEIGHBOURS)
    return np.where(real, found, -1)


def samples_of(data: xr.Dataset, table: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each variable, times in seconds and [time, station] at up to 200 stations that have values.

    Of forecasts, each issue gives its first lead.
    """
    if table == "observations":
        names, values = data["variable"].values, data["observed"].values
        times = data["time"].values
    else:
        names, forecast = data["predictor"].values, data["forecast"].values
        if not forecast.size:
            return {}
        first = np.isfinite(forecast[0]).any(axis=2).argmax(axis=1)
        values = forecast[:, np.arange(len(first)), first]
        times = data["issue_time"].values + data["lead"].values[first]
    samples = {}
    for name, series in zip(names.tolist(), values, strict=True):
        active = np.flatnonzero(np.isfinite(series).any(axis=0))
        samples[name] = times.astype(np.int64), series[:, active[:: len(active) // _SAMPLE_STATIONS + 1]]
    return samples


def median(values: np.ndarray, fewest: float = 1) -> np.ndarray:
    """Along the last axis, without NaN; NaN where fewer than `fewest` values are left."""
    count = np.isfinite(values).sum(axis=-1, keepdims=True)
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)
    middle = np.take_along_axis(np.sort(values), np.concatenate([(count - 1) // 2, count // 2], -1), -1)
    return np.where(count[..., 0] >= fewest, middle.mean(axis=-1), np.nan)


def levels_of(time_s: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times at which a fair share of the stations reported, and their median then."""
    count = np.isfinite(values).sum(axis=1)
    level = median(values, max(1, count.max(initial=0) / 3))
    return time_s[np.isfinite(level)], level[np.isfinite(level)]


def surroundings(
    series: np.ndarray, time: np.ndarray, station: np.ndarray, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For some cells of [time, station]: the station's recent median, and [cell, neighbour] at that time."""
    earlier = time[:, None] - np.arange(1, RECENT_STEPS + 1)
    recent = np.where(earlier >= 0, series[earlier.clip(0), station[:, None]], np.nan)
    near = neighbours[station]
    return median(recent), np.where(near >= 0, series[time[:, None], near], np.nan)


def _climate(time_s: np.ndarray, values: np.ndarray, kind: str) -> Climate:
    known = values[np.isfinite(values)]
    low, q01, q50, q99, high = np.quantile(known, [0.001, 0.01, 0.5, 0.99, 0.999]).tolist()
    usual = median(values.T)
    time_s, level = levels_of(time_s, values)
    return Climate(
        low=min(low, float(np.nanmin(usual))),
        high=max(high, float(np.nanmax(usual))),
        mean=float(known.clip(low, high).mean(dtype=float)),
        skewed=kind == "precipitation" or (q99 - q50 >= 2.5 * (q50 - q01) and q01 > -0.1 * q99),
        jump=float(np.quantile(np.abs(np.diff(level)), 0.95)) if len(level) > 1 else high - low,
        last_time_s=int(time_s[-1]),
        last_level=float(level[-1]),
    )


def _limits(
    series: np.ndarray, neighbours: np.ndarray, climate: Climate, name: str, settings: Settings
) -> Limits:
    cells = np.flatnonzero(np.isfinite(series))
    if len(cells) > _SAMPLE_CELLS:
        cells = cells[np.random.default_rng(0).integers(len(cells), size=_SAMPLE_CELLS)]
    time, station = np.unravel_index(cells, series.shape)
    value, before = series[time, station], np.where(time > 0, series[time - 1, station], np.nan)
    showers = climate.skewed and np.mean(value <= max(climate.low, 0)) > 0.3  # which fall on one station too

    arrivals = value[value != before] if (value != before).any() else value  # a stuck value counts once
    floor, ceiling = np.quantile(arrivals, [0.7 if showers else 0.02, 0.95])
    inside = (before > floor) & (before < ceiling)
    repeats = (np.sum(inside & (value == before)) + 1) / (inside.sum() + 2)
    by_chance = math.ceil(math.log(_CHANCE_OF_FREEZE) / math.log(repeats))
    frozen_steps = max(by_chance, 8, SHORTEST_FREEZE // (settings.step or SHORTEST_FREEZE))
    if settings.variable(name).kind == "direction":  # a vane rests through a calm night
        frozen_steps = max(frozen_steps, longest_freeze(settings))

    recent, near = surroundings(series, time, station, neighbours)
    oddness = np.minimum(np.abs(value - recent), np.abs(value - median(near, 2)))
    oddness, spike = oddness[np.isfinite(oddness)], None
    if len(oddness) >= 100 and not showers and settings.variable(name).kind == "continuous":
        usual = 5 * climate.high if climate.skewed else np.ptp(np.quantile(value, [0.16, 0.84]))
        spike = max(4 * np.quantile(oddness, 0.99), usual)
    return Limits(
        floor=floor,
        ceiling=ceiling,
        frozen_steps=frozen_steps if frozen_steps <= longest_freeze(settings) else None,
        spike=spike or None,
    )
