"""The CF conventions on time: what span a value covers, and whether times state their zone."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.schema import format_duration
from stationgcn.config.settings import Statistic
from stationgcn.read.formats.cf import bounds_in
from stationgcn.read.reading import Reading
from stationgcn.read.stated import Stated
from stationgcn.read.units import usual_spelling

STATISTICS: dict[str, Statistic] = {"sum": "sum", "mean": "mean", "minimum": "min", "maximum": "max"}
NO_TIME = pd.Timedelta(0)
_NO_UNITS = ("", "~", "-", "unknown", "none")
_TIME_AXES = {"time", "t", "valid_time", "forecast_period", "step", "lead", "leadtime", "lead_time"}
_CELL_METHOD = re.compile(r"((?:\w+: *)+)(\w+)")
_OFFSET = re.compile(
    r"since +[\d-]+(?:[T ].*)?(?:Z|UTC|GMT|(?<=[ \d])\+[\d:]+|(?: |:[\d.]+)-[\d:]+) *$", re.I
)


@dataclass(frozen=True)
class Cells:
    """The bounds of a cube's valid times or leads."""

    period: xr.Variable
    to_end: xr.Variable  # from the coordinate to the end of its bounds


def cells_of(cube: xr.Dataset, coordinates: list[str]) -> Cells | None:
    """Of the first of the coordinates that has bounds in time."""
    bounds = bounds_in(cube)
    for name in filter(bounds.__contains__, coordinates):
        stamps, edges = cube.variables[name].to_base_variable(), cube.variables[bounds[name]]
        vertices = [axis for axis in edges.dims if axis not in stamps.dims]
        if stamps.dtype.kind in "mM" and edges.dtype.kind == stamps.dtype.kind and len(vertices) == 1:
            start, end = edges.min(vertices), edges.max(vertices)
            return Cells(end - start, (end - stamps).fillna(np.timedelta64(0, "s")))
    return None


def time_method(variable: xr.Variable, time_axes: set[str]) -> str | None:
    """The last word that `cell_methods` has on time, such as `sum` or `point`."""
    text = re.sub(r"\(.*?\)", "", str(variable.attrs.get("cell_methods", "")))
    methods = [
        method.lower()
        for axes, method in _CELL_METHOD.findall(text)
        if set(axes.replace(":", " ").split()) & (time_axes | _TIME_AXES)
    ]
    return methods[-1] if methods else None


def states_offset(variable: xr.Variable) -> bool:
    """Whether decoded times came with a zone, and so are in UTC now."""
    return variable.dtype.kind == "M" and bool(_OFFSET.search(str(variable.encoding.get("units"))))


def stated_units(units: object) -> str | None:
    text = "" if units is None else str(units).strip()
    return None if text.lower() in _NO_UNITS else usual_spelling(text) or text


def stated_span(
    name: str, said: Stated, periods: np.ndarray, leads: np.ndarray | None, reading: Reading
) -> Stated:
    """Add what the values' periods are: by lead for forecasts, or else the usual one."""
    if reading.table != "forecasts" or leads is None:
        lengths = np.sort(periods[periods > np.timedelta64(0, "s")])
        usual = pd.Timedelta(lengths[len(lengths) // 2]) if len(lengths) else None
        return Stated(said.units, said.statistic, period=usual)
    spans = pd.DataFrame({"lead": leads, "period": periods}).dropna().drop_duplicates()
    if not said.statistic and not (spans["period"] > NO_TIME).any():
        return said
    if (repeated := spans["lead"][spans["lead"].duplicated()]).size:
        lead = repeated.iloc[0]
        both = " and ".join(map(format_duration, spans["period"][spans["lead"] == lead]))
        raise reading.error(
            f"at lead {format_duration(lead)}, {name} covers {both}; read one kind of run only"
        )
    by_lead = dict(zip(spans["lead"], spans["period"], strict=True))
    return Stated(said.units, said.statistic, lead_periods=by_lead)
