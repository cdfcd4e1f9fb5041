"""Checked tables → one xarray Dataset.

| Variable   | Axes                                     | Holds                                          |
|------------|------------------------------------------|------------------------------------------------|
| `site`     | station, attribute                       | latitude, longitude, elevation, then any others |
| `observed` | variable, time, station                  | measurements as given, on a regular time axis  |
| `rejected` | variable, time, station                  | where quality control refuses the measurement  |
| `forecast` | predictor, issue_time, lead, station     | the members' mean                              |
| `spread`   | target, issue_time, lead, station        | the members' standard deviation                |

Every axis is sorted. Missing is NaN. An axis is empty where its table is absent. The value at a time
holds what was measured in the step that ends then. `attrs["notes"]` says what was done to the data,
and `attrs["without_coordinates"]` lists the stations whose rows were left out for that.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration
from stationgcn.config.settings import Settings
from stationgcn.data.layout import Layout, seconds
from stationgcn.data.resampling import cell_means, cell_spreads, report_shares, resample
from stationgcn.read.columns.cells import is_among
from stationgcn.read.columns.names import find
from stationgcn.read.reading import listed
from stationgcn.read.sites import joined, respellings
from stationgcn.read.tables import Tables, ids_in, variables_in

MOST_STATIONS = 200_000
MOST_STEPS = 5_000_000
MOST_LEADS = 2_000
MOST_VALUES = 2_000_000_000  # in one array, which is 8 GB
MOST_EMPTY_VALUES = 20_000_000  # in an array that a few stray times stretch
LONG_AXIS_STEPS = 100_000  # from here on, stray times are looked for however small the array
STRAY_GAP_SHARE = 0.9  # of the time axis; one gap so long is taken for a stray time


def to_dataset(
    tables: Tables, settings: Settings, layout: Layout, known: xr.DataArray | None = None
) -> xr.Dataset:
    """Put the tables on the layout's axes. `known` is the `site` array of stations met in training."""
    notes = list(tables.notes)
    stations, sites = _sites(tables, layout, known)
    if len(stations) > MOST_STATIONS:
        raise InputError(
            f"{len(stations):,} stations are over the limit of {MOST_STATIONS:,}; check `station`"
        )
    observations = _rows(tables, "observations", stations, layout, notes)
    time, observed = _observed(observations, settings, layout)
    forecasts = _rows(tables, "forecasts", stations, layout, notes)
    issues, leads, forecast, spread = _forecast(forecasts, settings, layout)
    return xr.Dataset(
        {
            "site": (("station", "attribute"), sites),
            "observed": (("variable", "time", "station"), observed),
            "rejected": (("variable", "time", "station"), np.zeros(observed.shape, bool)),
            "forecast": (("predictor", "issue_time", "lead", "station"), forecast),
            "spread": (("target", "issue_time", "lead", "station"), spread),
        },
        {
            "station": stations,
            "attribute": list(layout.attributes),
            "variable": list(layout.variables),
            "predictor": np.array(layout.predictors, str),
            "target": list(layout.targets),
            "time": time.astype("datetime64[s]"),
            "issue_time": issues.astype("datetime64[s]"),
            "lead": leads.astype("timedelta64[s]"),
        },
        {
            "notes": notes,
            "without_coordinates": sorted(
                {*observations.without_coordinates, *forecasts.without_coordinates}
            ),
        },
    )


@dataclass(frozen=True)
class _Rows:
    """The rows of one table whose stations have a place."""

    table: str
    place: str
    stations: int
    notes: list[str]
    frame: pd.DataFrame | None = None
    station: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # [row] index on the axis
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)
    without_coordinates: tuple[str, ...] = ()  # the ids of the rows that were left out

    def values(self, name: str) -> np.ndarray:
        """A variable of the layout, without its missing-value codes."""
        headers = variables_in(self.frame)
        if self.frame is None or (header := find(name, headers)) is None:
            mend = (
                f"restore it, give `columns: {{{name}: NAME}}`, or train again; there are {listed(headers)}"
            )
            raise InputError(f"{self.place}: no column {name!r}, which the model was trained with; {mend}")
        values = self.frame[header].to_numpy(float)
        if (coded := is_among(values, self.codes.get(name, ()))).any():
            self.note(f"codes far outside the values of {name} ({listed(np.unique(values[coded]))})", coded)
            return np.where(coded, np.nan, values)
        return values

    def note(self, what: str, which: np.ndarray) -> None:
        self.notes.append(f"{self.table}: {what}: {which.sum():,}")

    def check_size(self, mend: str, **sizes: int) -> None:
        if math.prod(sizes.values()) > MOST_VALUES:
            shape = " × ".join(f"{size:,} {axis}" for axis, size in sizes.items())
            raise InputError(f"{self.place}: {shape} are over the limit of {MOST_VALUES:,} values; {mend}")


def _sites(tables: Tables, layout: Layout, known: xr.DataArray | None) -> tuple[pd.Index, np.ndarray]:
    """The sorted ids of the stations that have a place, and [station, attribute]. Given values win."""
    old = [] if known is None else known["station"].values.tolist()
    new = [] if tables.stations is None else tables.stations["station"].tolist()
    spellings = respellings(new, old)
    new = [spellings.get(id_, id_) for id_ in new]
    ids = pd.Index(sorted({*old, *new}), dtype=object)
    sites = np.full((len(ids), len(layout.attributes)), np.nan)
    if known is not None:
        sites[ids.get_indexer(pd.Index(old, dtype=object))] = known.values
    if tables.stations is not None:
        at = ids.get_indexer(pd.Index(new, dtype=object))
        for index, name in enumerate(layout.attributes):
            if header := find(name, tables.stations.columns):
                given = tables.stations[header].to_numpy(float)
                sites[at, index] = np.where(np.isnan(given), sites[at, index], given)
    placed = np.isfinite(sites[:, :2]).all(axis=1)
    return ids[placed], sites[placed]


def _rows(tables: Tables, table: str, stations: pd.Index, layout: Layout, notes: list[str]) -> _Rows:
    frame, place = getattr(tables, table), tables.place(table)
    names = layout.variables if table == "observations" else layout.predictors
    if frame is None or not len(frame) or not names:
        return _Rows(table, place, len(stations), notes)
    codes, found = pd.factorize(frame["station"])
    ids = found.tolist()
    if spellings := respellings(ids, stations):
        notes.append(f"{table}: {joined(spellings)}")
    at = stations.get_indexer(pd.Index([spellings.get(id_, id_) for id_ in ids], dtype=object))
    if (at < 0).all():
        examples = f"{listed(ids_in(frame), 3)} against {listed(stations, 3)}"
        mend = "check which column is `station`, or give their latitude and longitude"
        raise InputError(
            f"{place}: no station in common with those that have coordinates ({examples}); {mend}"
        )
    station = at[codes]
    if without_coordinates := tuple(sorted(found[at < 0])):
        notes.append(f"{table}: stations left out for lack of coordinates: {listed(without_coordinates)}")
        frame, station = frame[station >= 0], station[station >= 0]
    if unused := [header for header in variables_in(frame) if not find(header, names)]:
        notes.append(f"{table}: columns not used, being empty or absent in training: {listed(unused)}")
    far = {name: values for kind, name, values in layout.codes if kind == table}
    return _Rows(table, place, len(stations), notes, frame, station, far, without_coordinates)


def _observed(rows: _Rows, settings: Settings, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The time axis in seconds, and the array `observed`."""
    if rows.frame is None:
        return np.zeros(0, int), np.empty((len(layout.variables), 0, rows.stations), np.float32)
    step_s, offset_s = round(layout.step.total_seconds()), round(layout.offset.total_seconds())
    time_s = seconds(rows.frame["time"])
    step, remainder_s = np.divmod(time_s - offset_s, step_s)
    between = remainder_s > 0
    step += between  # a report between steps counts toward the next
    first, steps = int(step.min()), int(np.ptp(step)) + 1
    _check_span(rows, time_s, steps, layout)
    cell, size = (step - first) * rows.stations + rows.station, steps * rows.stations
    del step, remainder_s  # each is as long as the table
    observed = np.full((len(layout.variables), size), np.nan, np.float32)
    if resampled := between.any():
        rows.note(f"rows between steps of {format_duration(layout.step)}, counted toward the next", between)
    for series, name in zip(observed, layout.variables, strict=True):
        values, variable = rows.values(name), settings.variable(name)
        if resampled:
            summed = variable.kind == "precipitation"
            shares = report_shares(rows.station, time_s, values, step_s) if summed else None
            series[:] = resample(cell, values, size, variable, shares)
        else:
            series[cell] = values
    return (first + np.arange(steps)) * step_s + offset_s, observed.reshape(-1, steps, rows.stations)


def _check_span(rows: _Rows, time_s: np.ndarray, steps: int, layout: Layout) -> None:
    """Refuse a time axis that is too long, before it takes any memory."""
    if steps > LONG_AXIS_STEPS or steps * rows.stations * len(layout.variables) > MOST_EMPTY_VALUES:
        times = np.sort(pd.unique(time_s))
        at = int(np.diff(times, append=times[-1]).argmax())
        before, after, first, last = times.take([at, at + 1, 0, -1], mode="wrap").astype("datetime64[s]")
        if after - before > STRAY_GAP_SHARE * (last - first):
            gap = f"no rows between {before} and {after}"
            raise InputError(f"{rows.place}: {gap}; mend or remove the stray times")
        if steps > MOST_STEPS:
            limit = f"the limit of {MOST_STEPS:,} steps of {format_duration(layout.step)}"
            raise InputError(f"{rows.place}: {first} to {last} is over {limit}; set a longer `step`")
    sizes = {"variables": len(layout.variables), "steps": steps, "stations": rows.stations}
    rows.check_size("set a longer `step`, or `keep` fewer columns", **sizes)


def _forecast(
    rows: _Rows, settings: Settings, layout: Layout
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Issue times and leads in seconds, and the arrays `forecast` and `spread`."""
    if rows.frame is None:
        forecast = np.empty((len(layout.predictors), 0, 0, rows.stations), np.float32)
        spread = np.empty((len(layout.targets), 0, 0, rows.stations), np.float32)
        return np.zeros(0, int), np.zeros(0, int), forecast, spread
    issue_s = seconds(rows.frame["issue_time"])
    issue, issues = pd.factorize(issue_s, sort=True)
    lead, leads = pd.factorize(seconds(rows.frame["time"]) - issue_s, sort=True)
    mend = "give `issue_time` as the run's nominal time, not the moment it was fetched"
    if len(leads) > MOST_LEADS:
        raise InputError(f"{rows.place}: {len(leads):,} leads are over the limit of {MOST_LEADS:,}; {mend}")
    shape = len(issues), len(leads), rows.stations
    rows.check_size(
        mend, predictors=len(layout.predictors), issues=shape[0], leads=shape[1], stations=shape[2]
    )
    cell, size = np.ravel_multi_index((issue, lead, rows.station), shape), math.prod(shape)
    forecast = np.full((len(layout.predictors), size), np.nan, np.float32)
    spread = np.full((len(layout.targets), size), np.nan, np.float32)
    for series, name in zip(forecast, layout.predictors, strict=True):
        values, variable = rows.values(name), settings.variable(name)
        if "member" in rows.frame:
            series[:] = means = cell_means(cell, values, size, variable)
            if name in layout.targets:
                spread[layout.targets.index(name)] = cell_spreads(cell, values, means, variable)
        else:
            series[cell] = values
    return issues, leads, forecast.reshape(-1, *shape), spread.reshape(-1, *shape)
