"""What was read, matched, merged and masked, and what the graph looks like."""

from datetime import datetime

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.project import SOURCES, Project
from stationgcn.config.schema import Duration, Section, format_duration
from stationgcn.model.preparation import link, prepare
from stationgcn.read.reading import listed
from stationgcn.read.sources import read_tables
from stationgcn.read.tables import Tables

MOST_SHIFT_HOURS = 14  # the largest offset of any zone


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
            lines.append(f"leads: {listed(map(format_duration, self.leads), 12)}")
        variables = pd.DataFrame([variable.model_dump() for variable in self.variables])
        lines += ["", variables.to_string(index=False, float_format="{:.5g}".format), ""]
        graph = self.graph
        degrees = f"{graph.min_degree} to {graph.max_degree} neighbours, median {graph.median_degree:g}"
        lines.append(
            f"graph: {graph.stations:,} stations, linked within {graph.threshold_km:g} km; {degrees}"
        )
        lines += [f"isolated stations: {listed(graph.isolated, 20) or 'none'}", ""]
        return "\n".join(
            [*lines, *self.notes, *(f"warning: {warning}" for warning in self.warnings)]
        ).rstrip()


def inspect_project(project: Project) -> Inspection:
    """Read and screen a project's data as training would."""
    tables = read_tables(project)
    record = prepare(tables, project.settings)
    data, graph = record.data, link(record)
    rejected = data["rejected"].values
    variables = [
        _variable("observations", name, record.accepted(name), rejected[index].sum())
        for index, name in enumerate(record.layout.variables)
    ]
    variables += [
        _variable("forecasts", name, values, 0)
        for name, values in zip(record.layout.predictors, data["forecast"].values, strict=True)
    ]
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
        warnings=_clock_changes(tables, project)
        + _shift(data, record.accepted(project.target), project.target),
    )


def _table(tables: Tables, name: str) -> TableSummary:
    rows = getattr(tables, name)
    period = {"first": rows["time"].min(), "last": rows["time"].max()} if "time" in rows else {}
    return TableSummary(
        source=tables.place(name), rows=len(rows), stations=rows["station"].nunique(), **period
    )


def _variable(table: str, name: str, values: np.ndarray, rejected: int) -> VariableSummary:
    values = values[np.isfinite(values)]
    low, mean, high = (float(f"{f(values):.7g}") if len(values) else None for f in (np.min, np.mean, np.max))
    return VariableSummary(
        table=table, name=name, values=len(values), rejected=rejected, min=low, mean=mean, max=high
    )


def _clock_changes(tables: Tables, project: Project) -> list[str]:
    """An hour that every station lacks, early on a Sunday when clocks go forward, suggests local time."""
    if tables.observations is None or project.observations.timezone:
        return []
    hours = pd.DatetimeIndex(tables.observations["time"].unique()).floor("h").unique().sort_values()
    hour = pd.Timedelta(hours=1)
    lone = (hours + hour).difference(hours).intersection(hours - hour)
    skipped = lone[(lone.day_of_week == 6) & lone.hour.isin([1, 2, 3]) & lone.month.isin([3, 4, 9, 10])]
    if not len(skipped) or len(lone) > 20 * len(skipped):
        return []
    return [
        f"observations lack the hour {listed(skipped)}, as local time does; if they are local, set `timezone`"
    ]


def _shift(data: xr.Dataset, observed: np.ndarray, target: str) -> list[str]:
    """Whether the forecasts' changes fit the observations' clearly better at another time."""
    if target not in data["predictor"].values or data.sizes["time"] < 3:
        return []
    forecast = data["forecast"].sel(predictor=target).values[-500:, :48]
    both = np.flatnonzero(np.isfinite(forecast).any(axis=(0, 1)) & np.isfinite(observed).any(axis=0))
    some = both[:: len(both) // 50 + 1] if len(both) else [0]
    forecast = forecast[..., some]
    valid = data["issue_time"].values[-500:, None] + data["lead"].values[:48]
    times = data.indexes["time"]
    step = times[1] - times[0]
    padded = np.pad(observed[:, some], ((0, 1), (0, 0)), constant_values=np.nan)
    most, errors = max(pd.Timedelta(hours=MOST_SHIFT_HOURS) // step, 1), {}
    for steps in np.unique(np.linspace(-most, most, 57).round().astype(int)).tolist():
        at = times.get_indexer((valid + steps * step.to_timedelta64()).ravel()).reshape(valid.shape)
        error = pd.DataFrame((forecast - padded[at]).reshape(-1, forecast.shape[-1]))
        if steps == 0 and not error.count().any():
            return ["observations and forecasts share no valid time; check `timezone`, `stamp` and `step`"]
        if (error.count() > 2).any() and error.count().sum() >= 50:
            errors[steps] = error.std().median()
    best = min(errors, key=lambda steps: (errors[steps], abs(steps)), default=0)
    if best == 0 or errors[best] >= 0.85 * errors.get(0, 0):
        return []
    shift = f"{format_duration(abs(best) * step)} {'later' if best > 0 else 'earlier'}"
    return [f"forecasts fit the observations stamped {shift} best; check `timezone`, `stamp` and `lead`"]
