"""Guessing what variables are, from their names and values. A guess is marked in the drafted file."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from stationgcn.config.schema import format_duration
from stationgcn.data.bounds import physical_bounds
from stationgcn.data.lead_periods import RunsAndLeads, stated_periods, usual_gaps, whole_seconds
from stationgcn.data.unit_mismatch import compare_sides
from stationgcn.operate.starter.drafts import Draft
from stationgcn.read.columns.names import find, plain
from stationgcn.read.columns.quantities import quantity_named
from stationgcn.read.columns.times import usual_spacing
from stationgcn.read.stated import Stated
from stationgcn.read.units import conversion

# The units that a quantity comes in, the commonest first.
DEGREES = ("degC", "K", "degF")
SPEEDS = ("m s-1", "knot", "km h-1")
SHARES = ("%", "1")
USUAL_UNITS = {
    "temperature": DEGREES,
    "dew point": DEGREES,
    "other temperature": DEGREES,
    "precipitation": ("mm", "inch", "m"),
    "wind speed": SPEEDS,
    "gust": SPEEDS,
    "relative humidity": SHARES,
    "cloud cover": SHARES,
    "irradiance": ("W m-2",),
}
HOTTEST_C, HOTTEST_F = 55, 135  # a station that reads more is in °F, and beyond that in kelvin
DAILY_EXTREME = re.compile(r"(?:t|temp|temperature|tas)(min|max)|(min|max)(?:imum)?(?:t|temp|temperature)")

# A forecast is a running total if it has risen at so many leads, and fallen at almost none.
LEAST_RISES = 10
MOST_FALLS_PER_RISE = 0.02

Keys = dict[str, Any]


def match_names(observations: Draft, forecasts: Draft) -> None:
    """Give a forecast variable the name of the one observed variable that is the same quantity."""
    if forecasts.rows is None:
        return
    columns = {}
    for name in observations.variables:
        quantity = quantity_named(name)
        alike = [other for other in forecasts.variables if quantity and _same_quantity(name, other)]
        is_only_one = sum(_same_quantity(name, other) for other in observations.variables) == 1
        if len(alike) == 1 and is_only_one and not find(name, forecasts.variables):
            columns[name] = alike[0]
    if columns:
        forecasts.options["columns"] = columns
        forecasts.doubts.append("`columns` pairs these with the observations by their names")
        ours = {theirs: name for name, theirs in columns.items()}
        forecasts.rows = forecasts.rows.rename(columns=ours)
        forecasts.stated = {ours.get(name, name): stated for name, stated in forecasts.stated.items()}


def guess_variables(sources: list[Draft], forecasts: Draft | None) -> dict[str, Keys]:
    """The section `variables`. Guesses about one source go into its draft."""
    variables: dict[str, Keys] = {}
    for observations in sources:
        for name in observations.variables:
            variables.setdefault(name, _observed(name, observations, forecasts))
    for name in forecasts.variables if forecasts else ():
        if not find(name, variables):
            variables[name] = _kind(name) or _daily_extreme(name, sources[0])
    return {name: keys for name, keys in sorted(variables.items()) if keys}


def _same_quantity(name: str, other: str) -> bool:
    is_extreme = any(DAILY_EXTREME.fullmatch(plain(one)) for one in (name, other))
    return quantity_named(name) == quantity_named(other) and not is_extreme


def _kind(name: str) -> Keys:
    quantity = quantity_named(name)
    return {"kind": quantity.kind} if quantity and quantity.kind != "continuous" else {}


def _observed(name: str, observations: Draft, forecasts: Draft | None) -> Keys:
    assert observations.rows is not None
    keys, values = _kind(name), observations.rows[name].to_numpy(float)
    units = observations.stated.get(name, Stated()).units or _units_by_values(name, values)
    if forecasts and (header := find(name, forecasts.variables)):
        is_sum = keys.get("kind") == "precipitation"
        period = _lead_period(header, forecasts) if is_sum or forecasts.stated[header].statistic else None
        spacing = usual_spacing(observations.rows[np.isfinite(values)])
        if is_sum and period and spacing and period > spacing:
            keys |= {"statistic": "sum", "period": format_duration(period)}
        steps = period / spacing if is_sum and period and spacing else 1
        units = _units_by_comparison(name, header, observations, forecasts, period, steps) or units
    if units:
        keys["units"] = units
    if "kind" not in keys:
        bounds = dict(zip(("min", "max"), physical_bounds(name, values), strict=True))
        keys |= {key: round(bound) for key, bound in bounds.items() if bound is not None}
    return keys


def _daily_extreme(name: str, observations: Draft) -> Keys:
    """A forecast minimum or maximum, where only the temperature itself is observed."""
    match = DAILY_EXTREME.fullmatch(plain(name))
    sources = [other for other in observations.variables if _same_quantity("temperature", other)]
    if not match or not sources:
        return {}
    return {"from": sources[0], "statistic": match[1] or match[2], "period": "1d"}


def _usual_units(name: str) -> tuple[str, ...]:
    quantity = quantity_named(name)
    return USUAL_UNITS.get(quantity.name, ()) if quantity else ()


def _units_by_values(name: str, values: np.ndarray) -> str | None:
    """Only temperatures show their units by themselves."""
    if _usual_units(name) != DEGREES:
        return None
    high = np.nanquantile(values, 0.99)
    return "degC" if high <= HOTTEST_C else "degF" if high <= HOTTEST_F else "K"


def _lead_period(header: str, forecasts: Draft) -> pd.Timedelta | None:
    """What all leads cover, if it is the same. A total that runs on through a run is drafted as one."""
    assert forecasts.rows is not None
    rows, stated = forecasts.rows, forecasts.stated[header]
    series = [key for key in ("station", "issue_time", "member") if key in rows]
    changes = rows.sort_values("time").groupby(series, observed=True)[header].diff()
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    if not stated.statistic and rises >= LEAST_RISES and falls <= MOST_FALLS_PER_RISE * rises:
        forecasts.options.setdefault("running_totals", []).append(header)
        forecasts.doubts.append(f"{header} never falls within a run, so it is taken for a running total")
        rows[header] = changes.fillna(rows[header])
    gaps = usual_gaps(RunsAndLeads.of(rows).gaps(rows[header].to_numpy(float)))
    periods = set(stated_periods(stated, gaps.index).fillna(gaps).dropna()) - {0}
    return pd.Timedelta(seconds=periods.pop()) if len(periods) == 1 else None


def _units_by_comparison(
    name: str, header: str, observations: Draft, forecasts: Draft, period: pd.Timedelta | None, steps: float
) -> str | None:
    """Of the usual units for each side that states none, those in which the two agree best.

    A forecast covers `steps` observations. Returns the observations' units, and drafts the forecasts'.
    """
    assert observations.rows is not None and forecasts.rows is not None
    keys = ["station", "time"]
    pairs = pd.merge(
        observations.rows[keys].assign(observed=steps * observations.rows[name]).astype({"station": str}),
        forecasts.rows[keys].assign(forecast=forecasts.rows[header]).astype({"station": str}),
    ).dropna()
    of_observations, of_forecasts = observations.stated[name].units, forecasts.stated[header].units
    if pairs.empty or not _usual_units(name):
        return of_observations
    if of_observations is None and of_forecasts is None:
        is_temperature = _usual_units(name) == DEGREES
        mismatch = compare_sides(
            pairs["observed"].to_numpy(), pairs["forecast"].to_numpy(), may_be_temperature=is_temperature
        )
        if mismatch is None or not mismatch.is_of_units:
            return None

    def disagreement(units: tuple[str, ...]) -> float:
        convert = conversion(units[1], units[0])
        if convert is None:
            return np.inf
        forecast = convert(pairs["forecast"].to_numpy(), whole_seconds(period) or 1)
        size = np.abs(forecast).mean() + pairs["observed"].abs().mean()
        return round(abs(forecast.mean() - pairs["observed"].mean()) / size, 6) if size else 0

    choices = ([units] if units else _usual_units(name) for units in (of_observations, of_forecasts))
    best_of_observations, best_of_forecasts = min(product(*choices), key=disagreement)
    if of_forecasts is None and best_of_forecasts != best_of_observations:
        _draft_units(forecasts, header, best_of_forecasts)
    if of_observations is None:
        _draft_units(observations, name, best_of_observations)
    return best_of_observations


def _draft_units(draft: Draft, name: str, units: str) -> None:
    if "units" not in draft.options:
        draft.doubts.append("`units` are those in which the observations and forecasts agree best")
    draft.options.setdefault("units", {})[name] = units
