"""What the training data looked like: all that quality control and the check of units keep of them."""

import math
from datetime import timedelta

import numpy as np
import xarray as xr
from pydantic import Field

from stationgcn.config.schema import Section
from stationgcn.config.settings import Settings
from stationgcn.graph.distance import cartesian_km, nearest_among

# How much of a large network is looked at. Both bound the time that a profile takes.
MOST_SAMPLED_STATIONS = 200
MOST_SAMPLED_VALUES = 100_000

# The climate of a variable
CLIMATE_RANGE_QUANTILES = (0.001, 0.999)  # not the extremes, which one faulty value would set
LEAST_REPORTING_SHARE = 1 / 3  # of the stations at the best covered time, for a level to count
LARGE_JUMP_QUANTILE = 0.95  # of the changes of level from one time to the next
DAY_S = 86400
MONTH_DAYS, YEAR_DAYS = 30, 360  # a year may lack a few days
ASSUMED_DAYS = 14  # of training, where a model does not say; so few that its means are trusted least
LEAST_NETWORK_SHARE = 0.5  # of the reference stations, for their mean to stand for the network

# A skewed variable has a long upper tail, and hardly goes below zero.
TAIL_QUANTILES = (0.01, 0.99)  # where the lower and the upper tail end
SKEWED_TAIL_RATIO = 2.5  # its upper tail is at least this many times as long as the lower
SKEWED_DEPTH_BELOW_ZERO = 0.1  # its lower tail ends less far below zero than this share of the upper's end
SHOWERY_DRY_SHARE = 0.3  # a skewed variable that is at its lowest more often than this comes in showers

# Frozen sensors. A working sensor may rest at either end of its range, so the ends are not tested.
CALM_QUANTILE = 0.02
DRIZZLE_QUANTILE = 0.7  # in place of CALM_QUANTILE for showers, whose small amounts often repeat
SATURATION_QUANTILE = 0.95
FALSE_FREEZE_CHANCE = 1e-13  # that a working sensor repeats itself for long enough to be rejected
SHORTEST_FREEZE_STEPS = 8  # a freeze lasts at least these steps...
SHORTEST_FREEZE = timedelta(hours=6)  # ...and this time
LONGEST_FREEZE_STEPS = 24  # the test looks back these steps or this time, whichever is longer
LONGEST_FREEZE = timedelta(days=1)

# Spikes. A value's departure is its distance from the station's recent median or from its neighbours'
# median, whichever is nearer.
RECENT_STEPS = 3  # the fewest whose median one earlier spike does not move
NEIGHBOURS = 8  # the nearest reference stations that a value is compared with
FEWEST_NEIGHBOURS = 2  # with one alone, either station could be the faulty one
LARGE_DEPARTURE_QUANTILE = 0.99
FEWEST_DEPARTURES = 100  # with fewer, that quantile is unknown and spikes are not tested for
SPIKE_IN_LARGE_DEPARTURES = 4  # a spike is at least this many times a large departure...
USUAL_RANGE_QUANTILES = (0.16, 0.84)  # ...and spans this range: two standard deviations, if normal
SKEWED_SPIKE_IN_HIGHS = 5  # ...or, for a skewed variable, this many times `Climate.high`


class Climate(Section):
    """One variable of one table. A level is the median over the stations at one time."""

    low: float  # nearly all values, and every station's median, lie between these two
    high: float
    mean: float
    skewed: bool  # like rain and pollutants, whose real peaks are many times the usual value
    jump: float  # a large change of level from one time to the next
    last_time_s: int  # the last time of training, in seconds since 1970
    last_level: float
    peak: float = 0  # of forecasts, `high` over all leads; the first may always fall in the night
    days: int = ASSUMED_DAYS  # with values
    seasons: float | None = None  # the largest factor between a month's mean and `mean`, if a year was seen


class Limits(Section):
    """When one observed variable is rejected. `None` turns a test off."""

    floor: float  # values at or beyond these two may rest: calms, dry spells, saturation
    ceiling: float
    frozen_steps: int | None  # a sensor is frozen once it has given one value for this many steps
    spike: float | None  # a departure beyond this is a spike, in the variable's units


class Profile(Section):
    """The climates and limits of all variables, by name. It is stored in the model as JSON."""

    observations: dict[str, Climate] = Field(default_factory=dict)
    forecasts: dict[str, Climate] = Field(default_factory=dict)
    ratios: dict[str, float] = Field(default_factory=dict)  # the usual one of `daily_ratios`
    limits: dict[str, Limits] = Field(default_factory=dict)
    reference_stations: tuple[str, ...] = ()  # they reported in training; only they serve as neighbours


def profile_of(data: xr.Dataset, settings: Settings) -> Profile:
    """Describe training data, by statistics that a few faulty values do not move."""
    observed = data["observed"].values  # [variable, time, station]
    has_reported = np.any([np.isfinite(series).any(axis=0) for series in observed], axis=0)  # [station]
    reference_stations = tuple(data["station"].values[has_reported])
    neighbours = neighbours_of(data, reference_stations)

    observed_climates = _climates(data, "observations", settings)
    limits = {
        name: _limits(series, neighbours, observed_climates[name], name, settings)
        for name, series in zip(data["variable"].values.tolist(), observed, strict=True)
        if name in observed_climates
    }
    forecast_climates = {
        name: climate.model_copy(update={"peak": _peak(data["forecast"].sel(predictor=name).values)})
        for name, climate in _climates(data, "forecasts", settings).items()
    }
    shared = [name for name in observed_climates if name in forecast_climates]
    ratios = {name: daily_ratios(data, name, reference_stations) for name in shared}
    return Profile(
        observations=observed_climates,
        forecasts=forecast_climates,
        ratios={name: float(np.median(daily)) for name, daily in ratios.items() if daily.size},
        limits=limits,
        reference_stations=reference_stations,
    )


def longest_freeze(settings: Settings) -> int:
    """The most steps that the test for frozen sensors looks back."""
    return max(LONGEST_FREEZE_STEPS, LONGEST_FREEZE // (settings.step or LONGEST_FREEZE))


def neighbours_of(data: xr.Dataset, reference_stations: tuple[str, ...]) -> np.ndarray:
    """Indices of the nearest reference stations; -1 where there are too few. [station, neighbour]"""
    reference_ids = set(reference_stations)
    is_reference = np.array([station in reference_ids for station in data["station"].values], bool)
    latitude_longitude = data["site"].values[:, :2]
    nearest, exists = nearest_among(cartesian_km(latitude_longitude), is_reference, NEIGHBOURS)
    return np.where(exists, nearest, -1)


def samples_of(data: xr.Dataset, table: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each variable, the times in seconds and the values [time, station] at some stations that have any.

    Of forecasts, each run gives its first lead.
    """
    if table == "observations":
        names = data["variable"].values
        times, values = data["time"].values, data["observed"].values
    elif data["forecast"].size:
        names = data["predictor"].values
        times, values = _first_leads(data)
    else:
        return {}

    samples = {}
    for name, series in zip(names.tolist(), values, strict=True):
        with_values = np.flatnonzero(np.isfinite(series).any(axis=0))
        stride = len(with_values) // MOST_SAMPLED_STATIONS + 1
        samples[name] = times.astype(np.int64), series[:, with_values[::stride]]
    return samples


def median(values: np.ndarray, *, fewest: float = 1) -> np.ndarray:
    """The median along the last axis, leaving out NaN; NaN where fewer than `fewest` values are left."""
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)
    count = np.isfinite(values).sum(axis=-1)
    ascending = np.sort(values)  # NaN comes last
    middle_ranks = np.stack([(count - 1) // 2, count // 2], axis=-1)  # one rank twice if the count is odd
    middle_values = np.take_along_axis(ascending, middle_ranks, axis=-1)
    return np.where(count >= fewest, middle_values.mean(axis=-1), np.nan)


def levels_of(time_s: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times at which a fair share of the stations reported, and the median of [time, station] then."""
    reporting = np.isfinite(values).sum(axis=1)  # [time]
    fewest = max(1, LEAST_REPORTING_SHARE * reporting.max(initial=0))
    level = median(values, fewest=fewest)
    has_level = np.isfinite(level)
    return time_s[has_level], level[has_level]


def network_means(
    data: xr.Dataset, table: str, name: str, reference_stations: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The times in seconds at which most reference stations have a value, and their mean then. [time]"""
    if table == "observations":
        times = data["time"].values
        values = data["observed"].values[data.indexes["variable"].get_loc(name)]
    else:
        times, forecast = _first_leads(data)
        values = forecast[data.indexes["predictor"].get_loc(name)]
    values = values[:, _sampled_reference(data, reference_stations)]
    is_covered = _known_at_most_stations(values).any(axis=1)
    return times[is_covered].astype(np.int64), np.nanmean(values[is_covered], axis=1, dtype=float)


def daily_means(time_s: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts of the days that have any `values` [time, station], and the mean on each. [day]"""
    is_known = np.isfinite(values)
    day_s, day = np.unique(time_s - time_s % DAY_S, return_inverse=True)
    totals = np.bincount(day, np.sum(values, axis=1, where=is_known, dtype=float))
    counts = np.bincount(day, is_known.sum(axis=1))
    return day_s[counts > 0], totals[counts > 0] / counts[counts > 0]


def daily_ratios(data: xr.Dataset, name: str, reference_stations: tuple[str, ...]) -> np.ndarray:
    """The observed mean over the forecast mean at the same times and stations, for each day. [day]

    Days on which either is not above zero, or most of the network is silent, are left out.
    """
    stations = _sampled_reference(data, reference_stations)
    times = data["time"].values
    valid_times = data["issue_time"].values[:, None] + data["lead"].values  # [run, lead]
    time = np.searchsorted(times, valid_times).clip(max=len(times) - 1)
    run, lead = np.nonzero(times[time] == valid_times)

    all_observed = data["observed"].values[data.indexes["variable"].get_loc(name)]
    all_forecast = data["forecast"].values[data.indexes["predictor"].get_loc(name)]
    observed = all_observed[time[run, lead, None], stations]  # [case, station]
    forecast = all_forecast[run[:, None], lead[:, None], stations]
    is_pair = _known_at_most_stations(observed + forecast)

    time_s = valid_times[run, lead].astype(np.int64)
    _, observed_mean = daily_means(time_s, np.where(is_pair, observed, np.nan))
    _, forecast_mean = daily_means(time_s, np.where(is_pair, forecast, np.nan))
    is_positive = (observed_mean > 0) & (forecast_mean > 0)
    return observed_mean[is_positive] / forecast_mean[is_positive]


def recent_median(series: np.ndarray, time: np.ndarray, station: np.ndarray) -> np.ndarray:
    """For some cells of `series` [time, station], the median of the station's steps just before. [cell]"""
    earlier = time[:, None] - np.arange(1, RECENT_STEPS + 1)  # [cell, lag]
    values = series[earlier.clip(0), station[:, None]]
    return median(np.where(earlier >= 0, values, np.nan))


def neighbour_values(
    series: np.ndarray, time: np.ndarray, station: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """For some cells of `series` [time, station], the neighbours' values at that time. [cell, neighbour]"""
    nearest = neighbours[station]
    return np.where(nearest >= 0, series[time[:, None], nearest], np.nan)


def _sampled_reference(data: xr.Dataset, reference_stations: tuple[str, ...]) -> np.ndarray:
    """The indices of the reference stations or, if they are many, of some of them."""
    reference = np.flatnonzero(data.indexes["station"].isin(reference_stations))
    return reference[:: len(reference) // MOST_SAMPLED_STATIONS + 1]


def _known_at_most_stations(values: np.ndarray) -> np.ndarray:
    """The known cells of [time, station] at times when most are: a few hilltops are not the network."""
    is_known = np.isfinite(values)
    return is_known & (is_known.sum(axis=1, keepdims=True) >= LEAST_NETWORK_SHARE * values.shape[1])


def _first_leads(data: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The valid times [run] and the forecasts [predictor, run, station] of each run's first lead."""
    forecast = data["forecast"].values  # [predictor, run, lead, station]
    has_values = np.isfinite(forecast[0]).any(axis=2)  # [run, lead]
    first_lead = has_values.argmax(axis=1)
    runs = np.arange(len(first_lead))
    valid_times = data["issue_time"].values + data["lead"].values[first_lead]
    return valid_times, forecast[:, runs, first_lead]


def _climates(data: xr.Dataset, table: str, settings: Settings) -> dict[str, Climate]:
    """The climate of each variable of a table that has any values."""
    return {
        name: _climate(time_s, values, settings.variable(name).kind)
        for name, (time_s, values) in samples_of(data, table).items()
        if np.isfinite(values).any()
    }


def _climate(time_s: np.ndarray, values: np.ndarray, kind: str) -> Climate:
    """The climate of `values` [time, station]."""
    known = values[np.isfinite(values)]
    low, high = np.quantile(known, CLIMATE_RANGE_QUANTILES).tolist()
    station_medians = median(values.T)

    level_time_s, level = levels_of(time_s, values)
    level_changes = np.abs(np.diff(level))
    jump = float(np.quantile(level_changes, LARGE_JUMP_QUANTILE)) if len(level_changes) else high - low
    mean = float(known.clip(low, high).mean(dtype=float))
    _, daily = daily_means(time_s, values.clip(low, high))
    return Climate(
        low=min(low, float(np.nanmin(station_medians))),
        high=max(high, float(np.nanmax(station_medians))),
        mean=mean,
        skewed=kind == "precipitation" or _is_skewed(known),
        jump=jump,
        last_time_s=int(level_time_s[-1]),
        last_level=float(level[-1]),
        days=len(daily),
        seasons=_seasons(daily, mean),
    )


def _peak(forecast: np.ndarray) -> float:
    """The upper end of the magnitudes of `forecast` [run, lead, station], from some of its runs."""
    some_runs = forecast[:: forecast.size // MOST_SAMPLED_VALUES + 1]
    known = some_runs[np.isfinite(some_runs)]
    return float(np.quantile(np.abs(known), CLIMATE_RANGE_QUANTILES[1])) if known.size else 0


def _seasons(daily: np.ndarray, mean: float) -> float | None:
    """How far the months differ from the mean, as a factor; None without a year of positive amounts."""
    if len(daily) < YEAR_DAYS:
        return None
    monthly = np.lib.stride_tricks.sliding_window_view(daily, MONTH_DAYS).mean(axis=1)
    return float(max(monthly.max() / mean, mean / monthly.min())) if min(monthly.min(), mean) > 0 else None


def _is_skewed(values: np.ndarray) -> bool:
    lower_end, upper_end, middle = np.quantile(values, [*TAIL_QUANTILES, 0.5]).tolist()
    long_upper_tail = upper_end - middle >= SKEWED_TAIL_RATIO * (middle - lower_end)
    hardly_negative = lower_end > -SKEWED_DEPTH_BELOW_ZERO * upper_end
    return long_upper_tail and hardly_negative


def _limits(
    series: np.ndarray, neighbours: np.ndarray, climate: Climate, name: str, settings: Settings
) -> Limits:
    """The limits for one observed variable, from its `series` [time, station] in training."""
    kind = settings.variable(name).kind
    time, station = _sampled_cells(series)
    values = series[time, station]  # [cell]
    previous = np.where(time > 0, series[time - 1, station], np.nan)

    dry_share = np.mean(values <= max(climate.low, 0))
    showery = bool(climate.skewed and dry_share > SHOWERY_DRY_SHARE)
    floor, ceiling = _freeze_test_range(values, previous, showery=showery)
    in_range = (previous > floor) & (previous < ceiling)
    frozen_steps = _frozen_steps(values[in_range], previous[in_range], kind, settings)

    spike = None
    if kind == "continuous" and not showery:  # a shower may fall on one station alone
        departures = _departures(series, time, station, neighbours)
        spike = _spike_size(values, departures, climate)
    return Limits(floor=floor, ceiling=ceiling, frozen_steps=frozen_steps, spike=spike)


def _sampled_cells(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The time and station indices of all known values or, if they are many, of a repeatable sample."""
    cells = np.flatnonzero(np.isfinite(series))
    if len(cells) > MOST_SAMPLED_VALUES:
        drawn = np.random.default_rng(0).integers(len(cells), size=MOST_SAMPLED_VALUES)
        cells = cells[drawn]
    time, station = np.unravel_index(cells, series.shape)
    return time, station


def _freeze_test_range(values: np.ndarray, previous: np.ndarray, *, showery: bool) -> tuple[float, float]:
    """The floor and the ceiling between which a working sensor does not rest."""
    changed = values != previous  # so that a frozen value counts once
    new_values = values[changed] if changed.any() else values
    floor_quantile = DRIZZLE_QUANTILE if showery else CALM_QUANTILE
    floor, ceiling = np.quantile(new_values, [floor_quantile, SATURATION_QUANTILE])
    return floor, ceiling


def _frozen_steps(values: np.ndarray, previous: np.ndarray, kind: str, settings: Settings) -> int | None:
    """After how many equal values a sensor is frozen; None if that is more than the test looks back."""
    repeats = np.sum(values == previous)
    repeat_chance = (repeats + 1) / (len(values) + 2)  # Laplace's rule of succession: never 0 or 1
    too_long_for_chance = math.ceil(math.log(FALSE_FREEZE_CHANCE) / math.log(repeat_chance))
    shortest = max(SHORTEST_FREEZE_STEPS, SHORTEST_FREEZE // (settings.step or SHORTEST_FREEZE))
    longest = longest_freeze(settings)

    steps = max(too_long_for_chance, shortest)
    if kind == "direction":  # a vane rests through a calm night
        steps = max(steps, longest)
    return steps if steps <= longest else None


def _departures(
    series: np.ndarray, time: np.ndarray, station: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """The departures of those cells that have both recent values and enough neighbours."""
    values = series[time, station]
    nearby = neighbour_values(series, time, station, neighbours)
    from_recent = np.abs(values - recent_median(series, time, station))
    from_neighbours = np.abs(values - median(nearby, fewest=FEWEST_NEIGHBOURS))
    departures = np.minimum(from_recent, from_neighbours)
    return departures[np.isfinite(departures)]


def _spike_size(values: np.ndarray, departures: np.ndarray, climate: Climate) -> float | None:
    """The departure beyond which a value is a spike; None if the data are too few, or never vary."""
    if len(departures) < FEWEST_DEPARTURES:
        return None
    large_departure = np.quantile(departures, LARGE_DEPARTURE_QUANTILE)
    if climate.skewed:
        least_size = SKEWED_SPIKE_IN_HIGHS * climate.high
    else:
        least_size = np.ptp(np.quantile(values, USUAL_RANGE_QUANTILES))
    return max(SPIKE_IN_LARGE_DEPARTURES * large_departure, least_size) or None
