"""Telling a change of units from record weather.

Being far from the training data is never enough. The network's median must also stand in the relation
of two known units to something that did not change: what weather can do, the other table, or its own past.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from stationgcn.errors import InputError
from stationgcn.ingest.profile import Climate, Profile, levels_of, samples_of
from stationgcn.settings import Settings

_NEAR_S = 3 * 86400  # levels further apart in time are not compared
_WEEK_S = 7 * 86400
_TEMPERATURE = re.compile(
    r"temp|tmp|dew|dwp|(^|[^a-z])(t|ta|td|tas|tt|2t|t2m|d2m|tx|tn|t_?(min|max|mean|avg))($|[^a-z])"
)


@dataclass(frozen=True)
class _Units:
    """Two units, of which the second is `scale` times the first plus `shift`."""

    names: str
    scale: float
    shift: float = 0.0

    def relate(self, one: float, other: float) -> bool:
        """Whether converting one level removes three quarters of its difference from the other."""
        small, large = sorted((one, other), key=abs) if not self.shift else sorted((one, other))
        if not self.shift:
            return 0.7 * self.scale * small < large < 1.4 * self.scale * small
        return large - small > 20 and abs((large - self.shift) / self.scale - small) < (large - small) / 4


_KELVIN = _Units("°C and kelvin", 1, 273.15)
_DEGREES = (
    _Units("°C and °F", 1.8, 32),
    _Units("°F and kelvin", 1 / 1.8, 255.37),
    _Units("degrees and tenths", 10),
)
_FACTORS = (_Units("a factor of 100", 100), _Units("a factor of 1,000", 1000))


@dataclass(frozen=True)
class _Series:
    """The levels of one variable in one table, and its climate in training."""

    table: str
    name: str
    climate: Climate
    time_s: np.ndarray
    level: np.ndarray
    values: np.ndarray  # [time, station]

    @property
    def is_temperature(self) -> bool:
        return bool(_TEMPERATURE.search(self.name.lower()))

    @property
    def units(self) -> tuple[_Units, ...]:
        """The changes that can be told from weather. A skewed variable's own peaks look like any of them."""
        if self.is_temperature:
            return (_KELVIN, *_DEGREES)
        return () if self.climate.skewed else (_KELVIN, *_FACTORS)


def check_units(given: xr.Dataset, settings: Settings, profile: Profile) -> None:
    """Refuse new data whose units differ from those of training. Give it the data before `screen`."""
    found = {}
    for table in ("observations", "forecasts"):
        for name, (time_s, values) in samples_of(given, table).items():
            climate = getattr(profile, table).get(name)
            if climate and values.size and settings.variable(name).kind != "direction":
                found[table, name] = _Series(table, name, climate, *levels_of(time_s, values), values)
    for (table, name), series in found.items():
        other = found.get(("forecasts" if table == "observations" else "observations", name))
        for evidence in (*_beyond_weather(series), *_against_training(series), *_breaks(series, other)):
            mend = "give the source a `scale` and an `offset` for it, or train again"
            raise InputError(f"{table}: the units of {name!r} seem to have changed: {evidence}; {mend}")


def _beyond_weather(series: _Series) -> Iterator[str]:
    """The latest level is one that no weather reaches in the units of training."""
    low, high, level = series.climate.low, series.climate.high, float(series.level[-1])
    celsius, kelvin = low > -90 and high < 58, low > 180 and high < 335
    if series.is_temperature:
        changed = (
            (celsius and level > 60) or (high < 135 and level > 180) or (kelvin and not 135 < level < 400)
        )
    elif series.climate.skewed:
        changed = low > 0 and (level > 100 * high or 0 < np.nanmax(series.values) < low / 10)
    else:
        changed = (
            (celsius and high > low and max(low, -40) < level - 273.15 < high + 15)
            or (high > low and level > 30 * max(high, -low))
            or (low > high / 2 > 0 and not low / 5 < level < 5 * high)  # such as pressure
            or (low > 1 and 80 < high < 106 and 0 < np.nanmax(series.values[-1], initial=0) <= 1.06 > level)
        )
    if changed:
        yield f"most stations give about {level:.5g}, where training had {low:.5g} to {high:.5g}"


def _against_training(series: _Series) -> Iterator[str]:
    """The last time of training is given again, in other units."""
    then = series.climate.last_level
    for now in series.level[series.time_s == series.climate.last_time_s].tolist():
        for units in series.units:
            if units.relate(then, now) and abs(now - then) > 3 * series.climate.jump:
                yield f"what was {then:.5g} in training is now {now:.5g}, as with {units.names}"


def _breaks(series: _Series, other: _Series | None) -> Iterator[str]:
    """The level disagrees with the other table's; or, with none to compare, it leapt and stayed."""
    climate, latest = series.climate, float(series.level[-1])
    if other is not None:
        yield from _steady_ratio(series, other)
        nearest = np.abs(other.time_s - series.time_s[-1]).argmin()
        if abs(other.time_s[nearest] - series.time_s[-1]) <= _NEAR_S:
            theirs, usual = float(other.level[nearest]), climate.mean - other.climate.mean
            if abs(latest - theirs - usual) > 3 * climate.jump and _is_stranger(series, other):
                for units in series.units:
                    if units.relate(latest - usual, theirs):
                        yield f"it is about {latest:.5g}, but {theirs:.5g} in the {other.table}, as with {units.names}"
            return
    new = series.time_s > climate.last_time_s
    time_s, level = (
        np.r_[climate.last_time_s, series.time_s[new]],
        np.r_[climate.last_level, series.level[new]],
    )
    for at in np.flatnonzero((np.abs(np.diff(level)) > 3 * climate.jump) & (np.diff(time_s) <= _NEAR_S)):
        before, after = level[at : at + 2].tolist()
        returned = (
            abs(before - climate.mean) > abs(after - climate.mean)
            and at > 0
            and _any(series, level[0], before)
        )
        for units in series.units:
            if units.relate(before, after) and abs(latest - after) < abs(latest - before) and not returned:
                when = np.datetime64(int(time_s[at + 1]), "s")
                yield f"most stations leapt from {before:.5g} to {after:.5g} at {when}, as with {units.names}"


def _any(series: _Series, one: float, other: float) -> bool:
    return any(units.relate(one, other) for units in series.units)


def _is_stranger(series: _Series, other: _Series) -> bool:
    """Of two tables that disagree, whether this one is the further from its own training data."""
    own, theirs = (abs(one.level[-1] - one.climate.mean) for one in (series, other))
    return bool(own >= theirs)


def _steady_ratio(series: _Series, other: _Series) -> Iterator[str]:
    """An amount such as rain or wind has been a multiple of the other table's for a week or more."""
    if series.is_temperature or min(series.climate.low, other.climate.low) < 0:
        return
    time_s, here, there = np.intersect1d(series.time_s, other.time_s, return_indices=True)
    own, theirs = (
        one.level[at] / (one.climate.mean or np.nan) for one, at in ((series, here), (other, there))
    )
    telling = (np.minimum(own, theirs) > 0) & (np.maximum(own, theirs) > 0.5)
    if telling.sum() >= 6 and np.ptp(time_s[telling]) >= _WEEK_S:
        ratio, least = own[telling] / theirs[telling], 6 if series.climate.skewed else 1.6
        moved = abs(np.log(own[telling].mean())) >= abs(np.log(theirs[telling].mean()))
        if moved and (ratio.min() > least or ratio.max() < 1 / least):
            yield f"for a week or more it has been {np.median(ratio):.2g} times what the {other.table} suggest"
