"""From a project's sources to checked tables."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES, Project
from stationgcn.config.source import Source
from stationgcn.read.clock import DATED_BY, until_now
from stationgcn.read.columns.intervals import apply_intervals
from stationgcn.read.columns.layouts import arrange
from stationgcn.read.columns.names import USUAL, find, fits
from stationgcn.read.columns.rows import Rows, joined_rows
from stationgcn.read.formats.files import is_url, label, locate
from stationgcn.read.formats.opening import newest_time_hint, open_table
from stationgcn.read.formats.sampling import GridWithoutStationsError
from stationgcn.read.reading import Reading, listed
from stationgcn.read.tables import Tables, add_table, variables_in

_MARGIN = pd.Timedelta(days=2)  # covers a zone's offset and the report before the first one wanted


def read_tables(
    project: Project,
    *,
    since: pd.Timestamp | None = None,
    literal: bool = False,
    restarts: Mapping[str, timedelta] | None = None,
) -> Tables:
    """Read all sources. Rows from before `since` may be left out.

    `literal` and `restarts` are for reading as a trained model does; see `Reading`.
    """
    tables = Tables()
    for table in SOURCES:
        readings = [
            replace(reading, literal=literal, restarts=restarts) for reading in readings_of(project, table)
        ]
        if readings:
            parts = [read_rows(one, project.folder, sites=tables.stations, since=since) for one in readings]
            tables = add_table(tables, parts)
    return tables


def latest_time(project: Project, table: str) -> pd.Timestamp:
    """The newest issue time of `forecasts`, or the newest time of `observations`. UTC, no zone."""
    role = DATED_BY[table]
    readings = readings_of(project, table)
    newest = [time for reading in readings if (time := _latest_time(project, reading, role)) is not None]
    if not newest:
        notes = [note for reading in readings for note in reading.notes]
        raise readings[0].error(f"no row has a value; {listed(notes) or 'check the file and its options'}")
    return max(newest)


def _latest_time(project: Project, reading: Reading, role: str) -> pd.Timestamp | None:
    hints = []
    if not is_url(reading.source.path):
        with locate(reading.source.path, project.folder, reading.other_paths) as files:
            hints = [newest_time_hint(file, role, reading) for file in files]
    newest_hint = max(filter(None, hints), default=None)
    for since in dict.fromkeys([newest_hint, None]):  # the newest rows may have no values; then read all
        try:
            rows = read_rows(reading, project.folder, since=since).frame
        except GridWithoutStationsError:
            rows = getattr(read_tables(project), reading.table)
        has_values = rows[variables_in(rows)].notna().any(axis=1)
        if has_values.any():
            return rows[role][has_values].max()
    return None


def readings_of(project: Project, table: str) -> list[Reading]:
    return [_reading_of(project, table, source) for source in project.sources(table)]


def _reading_of(project: Project, table: str, source: Source) -> Reading:
    """Of a file that serves several tables, each reads only the columns that it names."""
    all_sources = [(name, other) for name in SOURCES for other in project.sources(name)]
    sharers = [(name, other) for name, other in all_sources if name != table and _same_table(source, other)]
    if source.keep is None and any(name != "stations" for name, _ in sharers):
        source = source.model_copy(update={"keep": ()})

    truth = [*project.targets, *(project.variable(target).made_from or target for target in project.targets)]
    withheld = [
        _column_of(variable, other)
        for name, other in sharers
        if name == "observations"
        for variable in dict.fromkeys([*truth, *other.columns])
    ]
    for target in project.targets:
        if table == "forecasts" and _column_of(target, source) in withheld:
            mend = f"give each its own with `columns: {{{target}: NAME}}`, `where` or `sheet`"
            raise InputError(f"{label(source.path)}: observations and forecasts read the same column; {mend}")

    wanted = () if table == "stations" else tuple(dict.fromkeys([*project.targets, *project.named_variables]))
    other_paths = tuple(other.path for _, other in all_sources)
    units = {name: variable.units for name, variable in project.variables.items() if variable.units}
    return Reading(
        table, source, label(source.path), wanted, tuple(withheld), other_paths, declared_units=units
    )


def _same_table(one: Source, other: Source) -> bool:
    return (Path(one.path), one.sheet, one.where) == (Path(other.path), other.sheet, other.where)


def _column_of(variable: str, source: Source) -> str:
    """What the source's file calls a variable."""
    return source.columns.get(variable, [variable])[0]


def read_rows(
    reading: Reading, folder: Path, *, sites: pd.DataFrame | None = None, since: pd.Timestamp | None = None
) -> Rows:
    """All files of one source as one arranged table, in which keys may still repeat."""
    source = reading.source
    if since is not None:
        since = None if reading.table == "stations" else since - _MARGIN - pd.Timedelta(source.interval or 0)
    parts: list[Rows] = []
    headers: set[str] = set()
    with locate(source.path, folder, reading.other_paths) as files:
        for file in files:
            raw, of_file = open_table(file, reading, sites=sites, since=since)
            headers |= set(raw.columns)
            if len(raw) or (len(raw.columns) and not parts):
                parts.append(_without_needless_coordinates(arrange(raw, of_file), sites))
    has_rows = any(len(part.frame) for part in parts)
    if not has_rows and (since is None or not parts):
        raise reading.error(f"no rows to read; {listed(reading.notes) or 'check that the export worked'}")
    rows = joined_rows(parts, reading)
    if has_rows:
        _check_named(rows.frame, headers, reading)
    if "height_difference" in rows.frame and len(parts) > 1 and not reading.literal:
        by_station = rows.frame.groupby("station", observed=True)["height_difference"]
        rows.frame["height_difference"] = by_station.ffill().fillna(
            by_station.bfill()
        )  # one file may have it
    return until_now(apply_intervals(rows))


def _without_needless_coordinates(rows: Rows, sites: pd.DataFrame | None) -> Rows:
    """`keep` also leaves out the coordinates in rows, if the stations' table places all of them."""
    source = rows.reading.source
    if source.keep is None or sites is None:
        return rows
    position = ["latitude", "longitude"]
    placed = sites["station"][sites[position].notna().all(axis=1)]
    if "latitude" not in rows.frame or not rows.frame["station"].isin(placed).all():
        return rows
    return replace(rows, frame=rows.frame.drop(columns=position, errors="ignore"))


def _check_named(rows: pd.DataFrame, headers: set[str], reading: Reading) -> None:
    """Refuse options that name a variable which no file has."""
    source, there = reading.source, f"there are {listed(sorted(headers), 30)}"
    for name in [*source.columns, *source.named_variables]:
        if find(name, rows.columns) is None and name not in USUAL:
            raise reading.error(f"no column {_column_of(name, source)!r}, as the options say; {there}")
    for pattern in source.keep or ():
        if not any(fits(name, pattern) for name in (*headers, *rows.columns)):
            raise reading.error(f"`keep` names {pattern!r}, which no column fits; {there}")
