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

_NEAR_S = 3 * 86400  # levels further apart in time are not compared
_WEEK_S = 7 * 86400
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
        room = (large - small) / 4 if self.shift else small / 3
        return large - small > self.least and abs((large - self.shift) / self.scale - small) < room


_DEGREES = (
    _Units("°C and kelvin", 1, 273.15),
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
        if abs(one - other) <= 3 * climate.jump:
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
        if other and np.abs(other.time_s - series.time_s[-1]).min() <= _NEAR_S:
            evidence = _disagreement(series, other) or _steady_ratio(series, other)
        else:
            evidence = _leap(series)
        if evidence := _beyond_weather(series) or _rewritten(series) or evidence:
            mend = "give the source a `scale` and an `offset` for it, or train again"
            raise InputError(f"{table}: the units of {name!r} seem to have changed: {evidence}; {mend}")


def _beyond_weather(series: _Series) -> str | None:
    """The latest level is one that no weather reaches in the units of training."""
    low, high, level = series.climate.low, series.climate.high, float(series.level[-1])
    celsius, kelvin = low > -90 and high < 55, low > 180 and high < 335
    if series.is_temperature:  # a winter in °F looks like °C, but its summer comes by degrees
        gradual = series.level.min() <= high and np.diff(series.level).max(initial=0) < 20
        changed = (
            (celsius and level > max(60, high + 15) and not gradual)
            or (high < 135 and level > 180)
            or (kelvin and not 135 < level < 400)
        )
    elif series.climate.skewed:
        changed = low > 0 and (level > 100 * high or 0 < series.highest < low / 10)
    else:
        changed = high > low and (
            (celsius and max(low, -40) < level - 273.15 < high + 15)
            or level > 30 * max(high, -low)
            or (low > 0.8 * high > 500 and not low / 5 < level < 5 * high)  # pressure
            or (low > 5 and 80 < high < 106 and 0 < series.highest < 1.06)  # percent
        )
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
    sudden = np.flatnonzero((np.abs(np.diff(level)) > 3 * climate.jump) & (np.diff(time_s) <= _NEAR_S))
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
    telling = (np.minimum(own, theirs) > 0) & (np.maximum(own, theirs) > 0.5)
    if telling.sum() < 6 or np.ptp(time_s[telling]) < _WEEK_S:
        return None
    ratio, least = own[telling] / theirs[telling], 6 if series.climate.skewed else 1.6
    moved = abs(np.log(own[telling].mean())) >= abs(np.log(theirs[telling].mean()))
    said = f"for a week or more it has been {np.median(ratio):.2g} times what the {other.table} suggest"
    return said if moved and (ratio.min() > least or ratio.max() < 1 / least) else None
