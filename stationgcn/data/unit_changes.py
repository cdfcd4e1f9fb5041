"""Telling a change of units that a feed does not state from record weather.

Being far from the training data is never enough. Each rule compares the network with something that weather
does not change: what is possible, the same time seen before, the moment before, or the other table.
A level is the median over the stations at one time.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.settings import Settings
from stationgcn.data.profile import (
    DAY_S,
    Climate,
    Profile,
    daily_means,
    daily_ratios,
    levels_of,
    network_means,
    samples_of,
)
from stationgcn.read.columns.quantities import Quantity, quantity_named

# Levels that no weather reaches
ZERO_CELSIUS_K = 273.15
COLDEST_C, HOTTEST_C = -90, 60
COLDEST_K, HOTTEST_K = 180, 340
RECORD_MARGIN_C = 15  # how far record heat may lie above the climate of training
GRADUAL_RISE = 20  # in degrees from one time to the next; a smaller rise may be the turn of the seasons
RISE_FACTOR, SKEWED_RISE_FACTOR = 30, 100  # times the highest value of training
SKEWED_FALL_FACTOR = 10  # below the lowest
LEAST_PRESSURE, PRESSURE_LOW_SHARE = 500, 0.8  # a pressure is above this, and this share of its highest...
PRESSURE_FACTOR = 5  # ...and never moves by this factor
LEAST_PERCENT, SATURATED_PERCENT = 5, (80, 106)  # the lowest and the highest of a share such as humidity

# Two levels of the same weather
COMPARABLE_WITHIN_S = 3 * DAY_S
SUDDEN_IN_JUMPS = 3  # a difference of up to this many times `Climate.jump` is taken for weather

# Lasting factors
STANDARD_ERRORS = 4  # of a mean of days, that weather may add; many, since one day is much like the next
MOST_DAYS = 90  # that are looked at
WIND_SEASONS = 1.5  # the least factor allowed for, where training has seen a year
STEADY_SHARE = 0.8  # of the days, that must show a factor; one storm can set a mean
LOCAL_DRIFT, MOST_LOCAL_DRIFT = 4, 2.2  # at n stations, the wind's bias may drift by a factor of 1 + 4 / n
FEWEST_TRAINING_DAYS = 28  # fewer may be one calm or stormy spell
FEWEST_STATIONS, FEWEST_DAYS_BEFORE = 6, 14  # for a leap; one front can reach fewer stations at once
LEAST_WIND_LEAP = 1.6  # from one time to the next; below the 1.85 between knots and km/h
LEAP_WITHIN_S = 3 * 3600  # over a longer step, weather does as much
LEAP_STANDS_OUT = 1.25  # times the next largest change


class _Weather(NamedTuple):
    """What weather and seasons can do to the mean of a daily series."""

    factor: float  # however long the series
    scatter: float  # the least that is assumed between days, as a share of the mean
    days_up: int  # a rise may last until this many days...
    days_down: int  # ...and a fall until this many


WIND = _Weather(2, 0.35, days_up=14, days_down=40)  # a monsoon; calms under a high outlast storms
WIND_ACROSS_A_LEAP = _Weather(1.15, 0.2, days_up=7, days_down=7)  # no season comes within hours
WIND_RATIO = _Weather(1.4, 0.1, days_up=4, days_down=4)  # of observations to forecasts
AMOUNT_RATIO = _Weather(2.5, 0.1, days_up=7, days_down=7)
SKEWED_RATIO = AMOUNT_RATIO._replace(factor=6)  # showers are often missed


class _Change(NamedTuple):
    """Two units, of which the second is `scale` times the first plus `shift`."""

    names: str
    scale: float
    shift: float = 0.0
    least: float = 0.0  # a smaller difference could be weather

    def explains(self, one: float, other: float) -> bool:
        """Whether, once converted, two levels agree to a quarter of their gap or a third of their size."""
        small, large = sorted((one, other))
        room = (large - small) / 4 if self.shift else small / 3
        return large - small > self.least and abs((large - self.shift) / self.scale - small) < room


OF_TEMPERATURE = (
    _Change("°C and kelvin", 1, ZERO_CELSIUS_K),
    _Change("°C and °F", 1.8, 32, least=20),
    _Change("°F and kelvin", 1 / 1.8, 255.37, least=100),
    _Change("degrees and tenths", 10, least=55),
)
OF_AMOUNTS = (_Change("a factor of 100", 100), _Change("a factor of 1,000", 1000))


@dataclass(frozen=True)
class _Series:
    """One variable of one table, and its climate in training."""

    table: str
    name: str
    quantity: Quantity
    climate: Climate
    time_s: np.ndarray  # [time]
    level: np.ndarray  # [time]
    highest: float  # of all single values

    def change(self, one: float, other: float) -> str | None:
        """The units that explain two levels. Real peaks and calms look like any factor."""
        climate = self.climate
        if abs(one - other) <= SUDDEN_IN_JUMPS * climate.jump:
            return None
        is_even = not (climate.skewed or self.quantity.is_speed)
        is_strange = is_even and not climate.low <= self.level[-1] <= climate.high
        changes = OF_TEMPERATURE if self.quantity.is_temperature else OF_AMOUNTS if is_strange else ()
        return next((change.names for change in changes if change.explains(one, other)), None)


def check_units(
    given: xr.Dataset, settings: Settings, profile: Profile, *, with_units: Collection[tuple[str, str]] = ()
) -> None:
    """Refuse new data whose units differ from those of training. Give it the data before `screen`.

    `with_units` has the tables and variables whose units the model knows, so that others can be converted.
    """
    if change := _first_change(given, settings, profile):
        series, evidence = change
        mend = "give that source a `scale` and an `offset` for it"
        if (series.table, series.name) in with_units:
            mend = f"state them with `units: {{{series.name}: ...}}` on that source"
        changed = f"the units of {series.name!r} seem to have changed"
        raise InputError(f"{series.table}: {changed}: {evidence}; {mend}, or train again")


def _first_change(given: xr.Dataset, settings: Settings, profile: Profile) -> tuple[_Series, str] | None:
    """A variable whose units have changed, and the evidence."""
    observed = _series_of(given, "observations", settings, profile)
    forecast = _series_of(given, "forecasts", settings, profile)
    for own, others in ((observed, forecast), (forecast, observed)):
        for name, series in own.items():
            if evidence := _impossible(series) or _rewritten(series) or _sudden(series, others.get(name)):
                return series, evidence
    for name in filter(forecast.__contains__, observed):
        if change := _changed_ratio(observed[name], forecast[name], given, profile):
            return change
    for series in (*observed.values(), *forecast.values()):
        if series.quantity.is_speed and (evidence := _lasting_wind(series, given, profile)):
            return series, evidence
    return None


def _series_of(given: xr.Dataset, table: str, settings: Settings, profile: Profile) -> dict[str, _Series]:
    found = {}
    for name, (time_s, values) in samples_of(given, table).items():
        climate = getattr(profile, table).get(name)
        quantity = quantity_named(name) or Quantity(name, spellings="")
        if climate and values.size and "direction" not in (settings.variable(name).kind, quantity.kind):
            levels = levels_of(time_s, values)
            found[name] = _Series(table, name, quantity, climate, *levels, float(np.nanmax(values)))
    return found


def _impossible(series: _Series) -> str | None:
    """The latest level is one that no weather reaches in the units of training."""
    low, high, level = series.climate.low, series.climate.high, float(series.level[-1])
    if _impossible_temperature(series) if series.quantity.is_temperature else _impossible_amount(series):
        return f"most stations give about {level:.5g}, where training had {low:.5g} to {high:.5g}"
    return None


def _impossible_temperature(series: _Series) -> bool:
    low, high, level = series.climate.low, series.climate.high, series.level[-1]
    if low > COLDEST_K and high < HOTTEST_K:
        return not COLDEST_K < level < HOTTEST_K
    became_kelvin = high < 1.8 * HOTTEST_C + 32 and level > COLDEST_K
    # A winter in °F looks like °C, but its summer comes by degrees.
    is_gradual = series.level.min() <= high and np.diff(series.level).max(initial=0) < GRADUAL_RISE
    was_celsius = low > COLDEST_C and high < HOTTEST_C and not is_gradual
    return became_kelvin or (was_celsius and level > max(HOTTEST_C, high + RECORD_MARGIN_C))


def _impossible_amount(series: _Series) -> bool:
    low, high, level = series.climate.low, series.climate.high, series.level[-1]
    peak = max(high, -low, series.climate.peak)
    if series.climate.skewed:
        far_below = 0 < series.highest < low / SKEWED_FALL_FACTOR
        return low > 0 and (far_below or level > SKEWED_RISE_FACTOR * peak)
    far_above = level > RISE_FACTOR * peak
    was_celsius = low > COLDEST_C and high < HOTTEST_C  # a temperature whose name does not say so
    became_kelvin = was_celsius and low < level - ZERO_CELSIUS_K < high + RECORD_MARGIN_C
    was_pressure = low > PRESSURE_LOW_SHARE * high > LEAST_PRESSURE
    left_pressure = was_pressure and not low / PRESSURE_FACTOR < level < PRESSURE_FACTOR * high
    was_percent = low > LEAST_PERCENT and SATURATED_PERCENT[0] < high < SATURATED_PERCENT[1]
    became_fraction = was_percent and 0 < 100 * series.highest < SATURATED_PERCENT[1]
    return high > low and (far_above or became_kelvin or left_pressure or became_fraction)


def _rewritten(series: _Series) -> str | None:
    """The last time of training is given again, in other units."""
    then = series.climate.last_level
    for now in series.level[series.time_s == series.climate.last_time_s].tolist():
        if units := series.change(then, now):
            return f"what was {then:.5g} in training is now {now:.5g}, as with {units}"
    return None


def _sudden(series: _Series, other: _Series | None) -> str | None:
    """The other table is in other units at the latest time. If it has no value then, look for a leap."""
    if other is None or (apart_s := np.abs(other.time_s - series.time_s[-1])).min() > COMPARABLE_WITHIN_S:
        return _leap(series)
    own, theirs = series.level[-1], other.level[apart_s.argmin()]
    were_alike = (
        abs(series.climate.mean - other.climate.mean) < (series.climate.high - series.climate.low) / 2
    )
    moved_more = abs(own - series.climate.mean) >= abs(theirs - other.climate.mean)
    if were_alike and moved_more and (units := series.change(own, theirs)):
        return f"it is about {own:.5g}, but {theirs:.5g} in the {other.table}, as with {units}"
    return None


def _leap(series: _Series) -> str | None:
    """Since training, most stations have gone over to other units from one time to the next, and not back."""
    climate = series.climate
    is_new = series.time_s > climate.last_time_s
    time_s = np.append(climate.last_time_s, series.time_s[is_new])
    level = np.append(climate.last_level, series.level[is_new])
    is_large = np.abs(np.diff(level)) > SUDDEN_IN_JUMPS * climate.jump
    sudden = np.flatnonzero(is_large & (np.diff(time_s) <= COMPARABLE_WITHIN_S))
    leaps = [(at, units) for at in sudden if (units := series.change(*level[at : at + 2]))]
    if len(leaps) % 2 == 0:
        return None
    at, units = leaps[-1]
    before, after = level[at : at + 2]
    if abs(level[-1] - before) <= abs(level[-1] - after):
        return None
    when = np.datetime64(int(time_s[at + 1]), "s")
    return f"most stations leapt from {before:.5g} to {after:.5g} at {when}, as with {units}"


def _changed_ratio(
    observed: _Series, forecast: _Series, given: xr.Dataset, profile: Profile
) -> tuple[_Series, str] | None:
    """An amount whose observations have for days been another multiple of its forecasts."""
    climates = observed.climate, forecast.climate
    if observed.quantity.is_temperature or any(one.low < 0 or one.mean <= 0 for one in climates):
        return None
    is_speed = observed.quantity.is_speed
    if is_speed:
        local = min(1 + LOCAL_DRIFT / len(profile.reference_stations), MOST_LOCAL_DRIFT)
        weather = WIND_RATIO._replace(factor=max(WIND_RATIO.factor, local))
    else:
        weather = SKEWED_RATIO if observed.climate.skewed else AMOUNT_RATIO
    # The forecasts' mean is of first leads only, which misleads where the daily cycle is strong.
    assumed = observed.climate.mean / forecast.climate.mean if is_speed else 1
    usual = profile.ratios.get(observed.name, assumed)
    ratios = daily_ratios(given, observed.name, profile.reference_stations)
    if found := _lasting_factor(ratios / usual, weather, min(one.days for one in climates)):
        days, factor = found
        series, other = observed, forecast
        if _departure(forecast, days) > _departure(observed, days):
            series, other, factor = forecast, observed, 1 / factor
        said = f"for {days} days it has been {factor:.3g} times what the {other.table} suggest"
        return series, f"{said} (unless it is their units that changed)"
    return None


def _departure(series: _Series, days: int) -> float:
    """How far the mean level of the last days is from the mean of training, as the log of a factor."""
    recent = series.level[series.time_s > series.time_s[-1] - days * DAY_S].mean()
    return abs(np.log(recent / series.climate.mean)) if recent > 0 else 0


def _lasting_wind(series: _Series, given: xr.Dataset, profile: Profile) -> str | None:
    """The wind has long been a multiple of what it was before a leap, or in training."""
    climate = series.climate
    if climate.mean <= 0:
        return None
    time_s, means = network_means(given, series.table, series.name, profile.reference_stations)
    day_s, daily = daily_means(time_s, means[:, None])
    day_s, daily = day_s[daily > 0], daily[daily > 0]
    is_network = len(profile.reference_stations) >= FEWEST_STATIONS
    leap_s = _wind_leap(time_s, means, climate.mean) if is_network else None
    if leap_s is not None:
        before = daily[day_s + DAY_S <= leap_s][-MOST_DAYS:]
        after = daily[day_s >= leap_s]
        is_known = len(before) >= FEWEST_DAYS_BEFORE
        if is_known and (found := _lasting_factor(after / before.mean(), WIND_ACROSS_A_LEAP, len(before))):
            _, factor = found
            when = np.datetime64(leap_s, "s")
            return f"most stations leapt at {when} and stayed {factor:.3g} times as high"

    if climate.days < FEWEST_TRAINING_DAYS:
        return None
    weather = WIND._replace(factor=max(climate.seasons, WIND_SEASONS)) if climate.seasons else WIND
    if found := _lasting_factor(daily / climate.mean, weather, climate.days):
        days, factor = found
        return f"for {days} days it has been {factor:.3g} times its mean in training"
    return None


def _wind_leap(time_s: np.ndarray, speed: np.ndarray, usual: float) -> int | None:
    """The time of a change of speed that is as large as between two units, and stands out from all others."""
    smaller, larger = np.sort([speed[:-1], speed[1:]], axis=0)
    size = (larger - smaller) / np.maximum(larger, usual / 2)  # light winds often double
    size[np.diff(time_s) > LEAP_WITHIN_S] = 0
    at = size.argmax() if size.any() else None
    if at is None or larger[at] < LEAST_WIND_LEAP * smaller[at]:
        return None
    stands_out = size[at] > LEAP_STANDS_OUT * np.delete(size, at).max(initial=0)
    return int(time_s[at + 1]) if stands_out else None


def _lasting_factor(daily: np.ndarray, weather: _Weather, known_days: int) -> tuple[int, float] | None:
    """For how many of the latest days, and by what factor, a series has been further from 1 than weather.

    That 1 is itself a mean of `known_days`.
    """
    if not daily.size:
        return None
    newest_first = daily[::-1][:MOST_DAYS]
    days = np.arange(1, len(newest_first) + 1)
    factor = np.cumsum(newest_first) / days
    variance = np.cumsum(newest_first**2) / days - factor**2
    scatter = np.sqrt(np.maximum(variance / factor**2, weather.scatter**2))
    standard_error = scatter * np.sqrt(1 / days + 1 / known_days)
    excess = np.abs(np.log(factor)) - np.log(weather.factor) - STANDARD_ERRORS * standard_error

    is_long = days >= np.where(factor > 1, weather.days_up, weather.days_down)
    is_high = newest_first > np.sqrt(weather.factor)
    is_low = newest_first < 1 / np.sqrt(weather.factor)
    # The latest day must show it too, so that a mended feed passes.
    showing_days = np.where(factor > 1, is_high[0] * np.cumsum(is_high), is_low[0] * np.cumsum(is_low))
    excess[~is_long | (showing_days < STEADY_SHARE * days)] = 0
    clearest = excess.argmax()
    return (int(days[clearest]), float(factor[clearest])) if excess[clearest] > 0 else None
