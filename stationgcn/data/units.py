"""Telling a change of units from record weather.

Being far from the training data is never enough. The network's median must also stand in the relation
of two known units to something that did not change: what weather can do, the other table, or its own past.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.settings import Settings
from stationgcn.data.profile import Climate, Profile, levels_of, samples_of

# Comparing two levels
COMPARABLE_WITHIN_S = 3 * 86400  # levels further apart in time are not compared
SUDDEN_IN_JUMPS = 3  # a difference of up to this many times `Climate.jump` is taken for weather
SHIFT_FIT_PARTS = 4  # two levels fit units with a shift to one part in this many of their difference...
FACTOR_FIT_PARTS = 3  # ...and units with only a factor to one part in this many of the smaller level

# What temperatures can be
ZERO_CELSIUS_K = 273.15
COLDEST_C, HOTTEST_C = -90, 55  # a climate between these may be in °C
COLDEST_K, HOTTEST_K = 180, 335  # one between these is in kelvin
HOTTEST_F = 135  # no temperature in °C or °F is higher, and none in kelvin lower
BEYOND_WEATHER_C, BEYOND_WEATHER_K = 60, 400  # no network's median reaches these
RECORD_MARGIN_C = 15  # how far record heat may lie above the climate of training
GRADUAL_RISE = 20  # in degrees from one time to the next; a smaller rise may be the turn of the seasons
COLDEST_CONVERTED_C = -40  # a variable not named as a temperature is taken for kelvin only above this

# What other variables can be. Factors are of the climate's `high` or `low`.
SKEWED_RISE_FACTOR, SKEWED_FALL_FACTOR = 100, 10  # wide, since real peaks are many times the usual value
RISE_FACTOR = 30  # for a variable that is not skewed
PRESSURE_LOW_SHARE = 0.8  # a pressure's `low` is above this share of its `high`...
LEAST_PRESSURE = 500  # ...and that share is above this, in hPa or Pa
PRESSURE_FACTOR = 5
LEAST_PERCENT = 5  # a percentage such as humidity has its `low` above this...
PERCENT_HIGH_RANGE = (80, 106)  # ...and its `high` between these
HIGHEST_FRACTION = 1.06  # the same 106%, as a fraction

# A steady ratio between the two tables, each taken as a share of its mean in training
STEADY_FOR_S = 7 * 86400
FEWEST_RATIOS = 6
LEAST_AMOUNT = 0.5  # a time counts if either table is above this share; ratios of small amounts are noise
STEADY_RATIO = 1.6  # below the 1.9 between knots and m/s
SKEWED_STEADY_RATIO = 6

_TEMPERATURE = re.compile(r"temp|tmp|dew|dwp|(?<![a-z])(t|t[adtxn]|tas|[td]2m|t(min|max|mean|avg))(?![a-z])")


class _Units(NamedTuple):
    """Two units, of which the second is `scale` times the first plus `shift`."""

    names: str
    scale: float
    shift: float = 0.0
    least: float = 0.0  # a smaller difference could be weather

    def relate(self, one: float, other: float) -> bool:
        """Whether two levels are about the same amount in the two units."""
        small, large = sorted((one, other))
        room = (large - small) / SHIFT_FIT_PARTS if self.shift else small / FACTOR_FIT_PARTS
        return large - small > self.least and abs((large - self.shift) / self.scale - small) < room


_DEGREES = (
    _Units("°C and kelvin", 1, ZERO_CELSIUS_K),
    _Units("°C and °F", 1.8, 32, least=20),
    _Units("°F and kelvin", 1 / 1.8, 255.37, least=100),
    _Units("degrees and tenths", 10, least=55),
)
_FACTORS = (_Units("a factor of 100", 100), _Units("a factor of 1,000", 1000))


@dataclass(frozen=True)
class _Series:
    """The levels of one variable in one table, and its climate in training."""

    table: str
    is_temperature: bool
    climate: Climate
    time_s: np.ndarray
    level: np.ndarray
    highest: float  # of all single values

    def change(self, one: float, other: float) -> str | None:
        """The units that explain two levels. A skewed variable's own peaks look like any factor."""
        climate = self.climate
        if abs(one - other) <= SUDDEN_IN_JUMPS * climate.jump:
            return None
        strange = not climate.skewed and not climate.low <= self.level[-1] <= climate.high
        candidates = _DEGREES if self.is_temperature else _FACTORS if strange else ()
        return next((units.names for units in candidates if units.relate(one, other)), None)


def check_units(given: xr.Dataset, settings: Settings, profile: Profile) -> None:
    """Refuse new data whose units differ from those of training. Give it the data before `screen`."""
    found = {}
    for table in ("observations", "forecasts"):
        for name, (time_s, values) in samples_of(given, table).items():
            climate = getattr(profile, table).get(name)
            if climate and values.size and settings.variable(name).kind != "direction":
                degrees, levels = bool(_TEMPERATURE.search(name.lower())), levels_of(time_s, values)
                found[table, name] = _Series(table, degrees, climate, *levels, float(np.nanmax(values)))
    for (table, name), series in found.items():
        other = found.get(("forecasts" if table == "observations" else "observations", name))
        if other and np.abs(other.time_s - series.time_s[-1]).min() <= COMPARABLE_WITHIN_S:
            evidence = _disagreement(series, other) or _steady_ratio(series, other)
        else:
            evidence = _leap(series)
        if evidence := _beyond_weather(series) or _rewritten(series) or evidence:
            mend = "give the source a `scale` and an `offset` for it, or train again"
            raise InputError(f"{table}: the units of {name!r} seem to have changed: {evidence}; {mend}")


def _beyond_weather(series: _Series) -> str | None:
    """The latest level is one that no weather reaches in the units of training."""
    low, high, level = series.climate.low, series.climate.high, float(series.level[-1])
    was_celsius = low > COLDEST_C and high < HOTTEST_C
    was_kelvin = low > COLDEST_K and high < HOTTEST_K
    if series.is_temperature:  # a winter in °F looks like °C, but its summer comes by degrees
        gradual = series.level.min() <= high and np.diff(series.level).max(initial=0) < GRADUAL_RISE
        left_celsius = was_celsius and level > max(BEYOND_WEATHER_C, high + RECORD_MARGIN_C) and not gradual
        became_kelvin = high < HOTTEST_F and level > COLDEST_K
        left_kelvin = was_kelvin and not HOTTEST_F < level < BEYOND_WEATHER_K
        changed = left_celsius or became_kelvin or left_kelvin
    elif series.climate.skewed:
        far_above = level > SKEWED_RISE_FACTOR * high
        far_below = 0 < series.highest < low / SKEWED_FALL_FACTOR
        changed = low > 0 and (far_above or far_below)
    else:
        level_c = level - ZERO_CELSIUS_K
        became_kelvin = was_celsius and max(low, COLDEST_CONVERTED_C) < level_c < high + RECORD_MARGIN_C
        far_above = level > RISE_FACTOR * max(high, -low)
        was_pressure = low > PRESSURE_LOW_SHARE * high > LEAST_PRESSURE
        left_pressure = was_pressure and not low / PRESSURE_FACTOR < level < PRESSURE_FACTOR * high
        was_percent = low > LEAST_PERCENT and PERCENT_HIGH_RANGE[0] < high < PERCENT_HIGH_RANGE[1]
        became_fraction = was_percent and 0 < series.highest < HIGHEST_FRACTION
        changed = high > low and (became_kelvin or far_above or left_pressure or became_fraction)
    said = f"most stations give about {level:.5g}, where training had {low:.5g} to {high:.5g}"
    return said if changed else None


def _rewritten(series: _Series) -> str | None:
    """The last time of training is given again, in other units."""
    then = series.climate.last_level
    for now in series.level[series.time_s == series.climate.last_time_s].tolist():
        if units := series.change(then, now):
            return f"what was {then:.5g} in training is now {now:.5g}, as with {units}"
    return None


def _disagreement(series: _Series, other: _Series) -> str | None:
    """The other table is in other units at that time, and nearer to its own training data."""
    own, theirs = series.level[-1], other.level[np.abs(other.time_s - series.time_s[-1]).argmin()]
    alike = abs(series.climate.mean - other.climate.mean) < (series.climate.high - series.climate.low) / 2
    moved = abs(own - series.climate.mean) >= abs(theirs - other.climate.mean)
    if alike and moved and (units := series.change(own, theirs)):
        return f"it is about {own:.5g}, but {theirs:.5g} in the {other.table}, as with {units}"
    return None


def _leap(series: _Series) -> str | None:
    """Since training, most stations have gone over to other units from one time to the next, and not back."""
    climate, new = series.climate, series.time_s > series.climate.last_time_s
    time_s = np.append(climate.last_time_s, series.time_s[new])
    level = np.append(climate.last_level, series.level[new])
    large = np.abs(np.diff(level)) > SUDDEN_IN_JUMPS * climate.jump
    sudden = np.flatnonzero(large & (np.diff(time_s) <= COMPARABLE_WITHIN_S))
    leaps = [(at, units) for at in sudden if (units := series.change(*level[at : at + 2]))]
    if len(leaps) % 2 == 0:
        return None
    at, units = leaps[-1]
    before, after, when = level[at], level[at + 1], np.datetime64(int(time_s[at + 1]), "s")
    said = f"most stations leapt from {before:.5g} to {after:.5g} at {when}, as with {units}"
    return said if abs(level[-1] - after) < abs(level[-1] - before) else None


def _steady_ratio(series: _Series, other: _Series) -> str | None:
    """An amount such as rain or wind has been a multiple of the other table's for a week or more."""
    if series.is_temperature or min(series.climate.low, other.climate.low) < 0:
        return None
    time_s, here, there = np.intersect1d(series.time_s, other.time_s, return_indices=True)
    own, theirs = (
        one.level[at] / (one.climate.mean or np.nan) for one, at in ((series, here), (other, there))
    )
    telling = (np.minimum(own, theirs) > 0) & (np.maximum(own, theirs) > LEAST_AMOUNT)
    if telling.sum() < FEWEST_RATIOS or np.ptp(time_s[telling]) < STEADY_FOR_S:
        return None
    ratio = own[telling] / theirs[telling]
    least = SKEWED_STEADY_RATIO if series.climate.skewed else STEADY_RATIO
    moved = abs(np.log(own[telling].mean())) >= abs(np.log(theirs[telling].mean()))
    said = f"for a week or more it has been {np.median(ratio):.2g} times what the {other.table} suggest"
    return said if moved and (ratio.min() > least or ratio.max() < 1 / least) else None
