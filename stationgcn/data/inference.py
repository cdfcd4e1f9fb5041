"""Inferring the layout from training data: the columns, the time step, and what each variable means."""

from datetime import timedelta
from itertools import product

import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration, format_time_of_day, suggest
from stationgcn.config.settings import Settings
from stationgcn.data.evidence import Column, Evidence
from stationgcn.data.layout import Layout
from stationgcn.data.lead_periods import whole_seconds
from stationgcn.data.matching import Matcher
from stationgcn.data.time_step import DAY_S, Stamps, seconds, stamp_resolution_s, usual_step_s
from stationgcn.read.columns.cells import far_codes
from stationgcn.read.columns.names import COORDINATES, find
from stationgcn.read.columns.times import of_some_stations
from stationgcn.read.reading import listed
from stationgcn.read.sites import respellings
from stationgcn.read.tables import Tables, ids_in, variables_in


def infer_layout(tables: Tables, settings: Settings, *, main_table: str = "observations") -> Layout:
    """Columns with no value at all are left out.

    `main_table` says what is predicted. Like the observations it must hold the targets, and the time axis is
    laid through its times. If it is the forecasts, they are paired with observations of the same period.
    """
    observations = _checked_observations(tables, main_table)
    columns = {table: _columns(getattr(tables, table), settings) for table in ("observations", "forecasts")}
    for table, target in product(dict.fromkeys(["observations", main_table]), settings.targets):
        if target not in columns[table]:
            raise _missing_target(tables, table, settings.variable(target).made_from or target)
    if columns["forecasts"]:
        _check_overlap(tables)

    reports = of_some_stations(observations)
    reports = reports.assign(station=pd.factorize(reports["station"])[0]).sort_values(["station", "time"])
    resolution_s = stamp_resolution_s(reports, settings.step)
    reports = reports.assign(time=seconds(reports["time"], resolution_s).astype("datetime64[s]"))
    evidence = Evidence(tables, columns, reports, pairs_forecasts=main_table == "forecasts")
    stamps = {"observations": Stamps.of(observations, resolution_s)}
    if main_table == "forecasts":
        stamps = {"forecasts": Stamps.of(evidence.forecasts), **stamps}

    step_s = whole_seconds(settings.step) or _default_step_s(evidence, settings, stamps)
    offset_s = _offset_s(stamps, step_s, settings)
    observed, forecast = Matcher(evidence, settings, step_s, offset_s).meanings()
    codes = [
        (table, name, far_codes(getattr(tables, table)[column.header].to_numpy()))
        for table, named in columns.items()
        for name, column in named.items()
        if column.name == name
    ]
    return Layout(
        step=timedelta(seconds=step_s),
        offset=timedelta(seconds=offset_s),
        stamp_resolution_s=resolution_s,
        variables=tuple(observed),
        predictors=tuple(forecast),
        attributes=(*COORDINATES, *_columns(tables.stations, settings)),
        targets=settings.targets,
        observed=observed,
        forecast=forecast,
        codes=tuple(code for code in codes if code[-1]),
    )


def _checked_observations(tables: Tables, main_table: str) -> pd.DataFrame:
    if (observations := tables.observations) is None or not len(observations):
        raise tables.refusal_as_empty("observations", "training needs observations")
    if tables.stations is None or tables.stations[COORDINATES[:2]].isna().any(axis=1).all():
        place = tables.places.get("stations", tables.place("observations"))
        raise InputError(f"{place}: no latitude and longitude; give them in `stations` or in the rows")
    if (main_rows := getattr(tables, main_table)) is None or not len(main_rows):
        raise tables.refusal_as_empty(main_table, f"this task needs {main_table}")
    return observations


def _columns(rows: pd.DataFrame | None, settings: Settings) -> dict[str, Column]:
    """Each variable, named as the settings spell it, with its own column or the one that it is made of."""
    if rows is None:
        return {}
    headers = variables_in(rows)
    spelled = {find(name, headers): name for name in settings.named_variables}
    own = [Column(spelled.get(header, header), header) for header in headers if rows[header].notna().any()]
    columns = {column.name: column for column in own}
    made = {
        name: columns[variable.made_from]
        for name, variable in settings.variables.items()
        if name not in columns and variable.made_from in columns
    }
    return columns | made


def _missing_target(tables: Tables, table: str, target: str) -> InputError:
    place, headers = tables.place(table), variables_in(getattr(tables, table))
    if find(target, headers):
        return InputError(f"{place}: the target {target!r} has no values; check the export")
    mend = f"change `target`, or give `columns: {{{target}: NAME}}`; {suggest(target, headers)}"
    return InputError(f"{place}: no column of numbers for the target {target!r}; {mend}")


def _default_step_s(evidence: Evidence, settings: Settings, stamps: dict[str, Stamps]) -> int:
    """The reports' spacing, or the target's `period` if that is longer.

    But where forecasts already cover such periods and end them at several times of day, the step stays short.
    """
    spacing_s = usual_step_s(evidence.reports, evidence.tables.place("observations"))
    target = min(settings.targets, key=lambda name: whole_seconds(settings.variable(name).period))
    period_s = whole_seconds(settings.variable(target).period)
    if period_s <= spacing_s:
        return spacing_s
    if "forecasts" in stamps and stamps["forecasts"].phase(period_s) is None:
        has_finer_leads = (
            evidence.lead_periods(target, period_s=period_s, can_be_longer=False) < period_s
        ).any()
        return period_s if has_finer_leads else spacing_s
    return period_s


def _offset_s(stamps: dict[str, Stamps], step_s: int, settings: Settings) -> int:
    """Steps end where a table's rows do, if it has one for each; else in time with the day's start."""
    phases = {table: phase for table, times in stamps.items() if (phase := times.phase(step_s)) is not None}
    day_starts_s = whole_seconds(settings.start_of_day) % step_s
    offset_s = next(iter(phases.values()), day_starts_s)
    overrules_user = settings.day_starts is not None and (offset_s - day_starts_s) % DAY_S
    if overrules_user and step_s % DAY_S == 0 and "observations" not in phases:
        ends, step = format_time_of_day(timedelta(seconds=offset_s % DAY_S)), timedelta(seconds=step_s)
        mend = "remove it, or give the forecasts the `timezone` in which their periods end at `time`"
        raise InputError(
            f"day_starts: the forecasts' periods of {format_duration(step)} end at {ends}; {mend}"
        )
    return offset_s


def _check_overlap(tables: Tables) -> None:
    observations, forecasts = tables.observations, tables.forecasts
    assert observations is not None and forecasts is not None
    both = f"{tables.place('observations')} and {tables.place('forecasts')}"
    seen, issued = ids_in(observations), ids_in(forecasts)
    if not set(seen) & set(issued) and not respellings(issued, seen):
        examples = f"{listed(seen, 3)} against {listed(issued, 3)}"
        raise InputError(f"{both}: no station in common ({examples}); check which column is `station`")
    spans = [(table["time"].min(), table["time"].max()) for table in (observations, forecasts)]
    if spans[0][0] > spans[1][1] or spans[1][0] > spans[0][1]:
        periods = " against ".join(f"{first} to {last}" for first, last in spans)
        raise InputError(f"{both}: no time in common ({periods}); give the same period of both")
