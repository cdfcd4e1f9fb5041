"""What was read, matched, merged and masked, and what the graph looks like."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from stationgcn.config.project import SOURCES, Project
from stationgcn.config.schema import Duration, Section, format_duration
from stationgcn.data.meaning import Meaning
from stationgcn.model.preparation import link, prepare
from stationgcn.operate.as_tables import check_folder, write_tables
from stationgcn.read.reading import listed
from stationgcn.read.repeats import is_clock_change
from stationgcn.read.sources import read_tables
from stationgcn.read.tables import Tables

MOST_LEADS_LISTED = 12
MOST_STATIONS_LISTED = 20
STORED_DIGITS = 7  # significant digits of single precision

MOST_GAPS_PER_CLOCK_CHANGE = 20  # gaps of one hour; among more, some fall on a change of clocks by chance

# The search for a shift in time between forecasts and observations.
MOST_SHIFT_HOURS = 14  # the largest offset of any zone
MOST_SHIFTS_TRIED = 4 * MOST_SHIFT_HOURS + 1  # every half hour, either way
SHIFT_SAMPLE_RUNS, SHIFT_SAMPLE_LEADS, SHIFT_SAMPLE_STATIONS = 500, 48, 50  # at most, to keep it quick
LEAST_SHIFT_PAIRS = 50  # of forecast and observation, for a shift to be judged
LEAST_STATION_PAIRS = 3  # that some station must have, for its errors to have a spread
CLEARLY_BETTER = 0.85  # a shift is reported if it leaves less than this share of the errors' spread


class TableSummary(Section):
    source: str
    rows: int
    stations: int
    first: datetime | None = None
    last: datetime | None = None


class VariableSummary(Section):
    table: str
    name: str
    values: int
    rejected: int
    min: float | None
    mean: float | None
    max: float | None
    # Only in the text, so that the JSON keeps its keys.
    units: str = Field(exclude=True)
    period: str = Field(exclude=True)


class GraphSummary(Section):
    stations: int
    threshold_km: float
    min_degree: int
    median_degree: float
    max_degree: int
    isolated: list[str]


class Inspection(Section):
    tables: dict[str, TableSummary]
    step: Duration
    leads: list[Duration]
    variables: list[VariableSummary]
    graph: GraphSummary
    notes: list[str]
    warnings: list[str]

    def text(self) -> str:
        lines = []
        for name, table in self.tables.items():
            period = f", {table.first} to {table.last} UTC" if table.first else ""
            lines.append(f"{name}: {table.source}, {table.rows:,} rows, {table.stations:,} stations{period}")
        lines.append(f"step: {format_duration(self.step)}")
        if self.leads:
            lines.append(f"leads: {listed(map(format_duration, self.leads), MOST_LEADS_LISTED)}")
        variables = pd.DataFrame([vars(variable) for variable in self.variables])
        variables = variables.drop(
            columns=[name for name in ("units", "period") if not variables[name].any()]
        )
        lines += ["", variables.to_string(index=False, float_format="{:.5g}".format), ""]
        graph = self.graph
        degrees = f"{graph.min_degree} to {graph.max_degree} neighbours, median {graph.median_degree:g}"
        lines.append(
            f"graph: {graph.stations:,} stations, linked within {graph.threshold_km:g} km; {degrees}"
        )
        lines += [f"isolated stations: {listed(graph.isolated, MOST_STATIONS_LISTED) or 'none'}", ""]
        lines += self.notes
        lines += [f"warning: {warning}" for warning in self.warnings]
        return "\n".join(lines).rstrip()


def inspect_project(project: Project, output: Path | None = None) -> Inspection:
    """Read and screen a project's data as training would. `output` is a folder for the resulting tables."""
    if output is not None:
        check_folder(output, project)
    tables = read_tables(project)
    record = prepare(tables, project.settings)
    data, graph = record.data, link(record)
    if output is not None:
        write_tables(data, output)
    rejected = data["rejected"].values
    variables = [
        _variable(
            "observations", name, record.layout.observed[name], record.accepted(name), rejected[index].sum()
        )
        for index, name in enumerate(record.layout.variables)
    ]
    variables += [
        _variable("forecasts", name, record.layout.forecast[name], values, 0)
        for name, values in zip(record.layout.predictors, data["forecast"].values, strict=True)
    ]
    warnings = _clock_change_warnings(tables, project)
    warnings += _time_shift_warnings(data, record.accepted(project.target), project.target)
    return Inspection(
        tables={name: _table(tables, name) for name in SOURCES if name in tables.places},
        step=record.layout.step,
        leads=pd.to_timedelta(data["lead"].values).tolist(),
        variables=variables,
        graph=GraphSummary(
            stations=len(graph.degrees),
            threshold_km=graph.threshold_km,
            min_degree=graph.degrees.min(),
            median_degree=np.median(graph.degrees),
            max_degree=graph.degrees.max(),
            isolated=data["station"].values[graph.degrees == 0].tolist(),
        ),
        notes=data.attrs["notes"],
        warnings=warnings,
    )


def _table(tables: Tables, name: str) -> TableSummary:
    rows = getattr(tables, name)
    period = {"first": rows["time"].min(), "last": rows["time"].max()} if "time" in rows else {}
    return TableSummary(
        source=tables.place(name), rows=len(rows), stations=rows["station"].nunique(), **period
    )


def _variable(table: str, name: str, meaning: Meaning, values: np.ndarray, rejected: int) -> VariableSummary:
    values = values[np.isfinite(values)]
    low = mean = high = None
    if len(values):
        statistics = values.min(), values.mean(), values.max()
        low, mean, high = (float(f"{statistic:.{STORED_DIGITS}g}") for statistic in statistics)
    return VariableSummary(
        table=table,
        name=name,
        values=len(values),
        rejected=rejected,
        min=low,
        mean=mean,
        max=high,
        units=meaning.units or "",
        period=meaning.span,
    )


def _clock_change_warnings(tables: Tables, project: Project) -> list[str]:
    """An hour that every station lacks, early on a Sunday when clocks go forward, suggests local time."""
    if tables.observations is None or any(source.timezone for source in project.observations):
        return []
    hours = pd.DatetimeIndex(tables.observations["time"].unique()).floor("h").unique().sort_values()
    hour = pd.Timedelta(hours=1)
    one_hour_gaps = (hours + hour).difference(hours).intersection(hours - hour)
    skipped = one_hour_gaps[is_clock_change(one_hour_gaps)]
    if skipped.empty or len(one_hour_gaps) > MOST_GAPS_PER_CLOCK_CHANGE * len(skipped):
        return []
    return [
        f"observations lack the hour {listed(skipped)}, as local time does; if they are local, set `timezone`"
    ]


def _time_shift_warnings(data: xr.Dataset, observed: np.ndarray, target: str) -> list[str]:
    """Whether the forecasts fit the observations [time, station] clearly better at another time.

    The fit is the spread of a station's errors, so a steady bias does not count.
    """
    if target not in data["predictor"].values or data.sizes["time"] < 3:
        return []
    runs = data.isel(issue_time=slice(-SHIFT_SAMPLE_RUNS, None), lead=slice(SHIFT_SAMPLE_LEADS))
    forecast = runs["forecast"].sel(predictor=target).values  # [run, lead, station]
    valid_time = runs["issue_time"].values[:, None] + runs["lead"].values  # [run, lead]
    stations = _stations_with_both(forecast, observed)
    forecast = forecast[..., stations].reshape(-1, len(stations))  # [run and lead, station]
    observations = pd.DataFrame(observed[:, stations], index=data.indexes["time"])
    step = observations.index[1] - observations.index[0]

    error_spread = {}  # of the median station, by the shift in steps
    for steps in _shifts_to_try(step):
        shifted_time = valid_time.ravel() + steps * step.to_timedelta64()
        error = forecast - observations.reindex(shifted_time)
        pairs = error.count()  # [station]
        if steps == 0 and not pairs.any():
            return ["observations and forecasts share no valid time; check `timezone`, `stamp` and `step`"]
        if pairs.max() >= LEAST_STATION_PAIRS and pairs.sum() >= LEAST_SHIFT_PAIRS:
            error_spread[steps] = error.std().median()

    best = min(error_spread, key=lambda steps: (error_spread[steps], abs(steps)), default=0)
    if best == 0 or error_spread[best] >= CLEARLY_BETTER * error_spread.get(0, 0):
        return []
    shift = f"{format_duration(abs(best) * step)} {'later' if best > 0 else 'earlier'}"
    return [f"forecasts fit the observations stamped {shift} best; check `timezone`, `stamp` and `lead`"]


def _stations_with_both(forecast: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The positions of a sample of those with forecasts and observations; the first station if none has."""
    has_forecast = np.isfinite(forecast).any(axis=(0, 1))
    has_observation = np.isfinite(observed).any(axis=0)
    stations = np.flatnonzero(has_forecast & has_observation)
    if not len(stations):
        return np.array([0])
    stride = len(stations) // SHIFT_SAMPLE_STATIONS + 1
    return stations[::stride]


def _shifts_to_try(step: pd.Timedelta) -> list[int]:
    """In steps, zero among them, and at least one step either way."""
    most_steps = max(pd.Timedelta(hours=MOST_SHIFT_HOURS) // step, 1)
    shifts = np.linspace(-most_steps, most_steps, MOST_SHIFTS_TRIED)
    return np.unique(shifts.round().astype(int)).tolist()
