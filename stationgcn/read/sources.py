"""From a project's sources to checked tables."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES, Project
from stationgcn.config.source import Source
from stationgcn.read.columns.intervals import apply_intervals
from stationgcn.read.columns.layouts import arrange
from stationgcn.read.columns.names import USUAL, find, fits, match_roles
from stationgcn.read.formats.cubes import read_cube
from stationgcn.read.formats.files import CUBES, EXCEL, PARQUET, File, is_url, label, locate
from stationgcn.read.formats.parquet import newest_stamp, read_parquet
from stationgcn.read.formats.sheets import read_excel, read_text
from stationgcn.read.reading import Reading, listed
from stationgcn.read.tables import Tables, add_table, variables_in

_MARGIN = pd.Timedelta(days=2)  # covers a zone's offset and the report before the first one wanted
_DAMAGE = (ValueError, EOFError, KeyError, OSError, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_tables(project: Project, *, since: pd.Timestamp | None = None) -> Tables:
    """Read all sources. Rows whose `time` lies before `since` may be left out."""
    tables = Tables()
    for name in SOURCES:
        if getattr(project, name):
            reading = reading_of(project, name)
            rows = read_rows(reading, project.folder, sites=tables.stations, since=since)
            tables = add_table(tables, rows, reading)
    return tables


def latest_time(project: Project, name: str) -> pd.Timestamp:
    """The newest issue time of `forecasts`, or the newest time of `observations`. UTC, no zone."""
    role = "issue_time" if name == "forecasts" else "time"
    reading = reading_of(project, name)
    hints, gridded = [], False
    if not is_url(reading.source.path):
        with locate(reading.source.path, project.folder, reading.other_paths) as files:
            gridded = any(file.suffix in CUBES for file in files)
            for file in (file for file in files if file.suffix in PARQUET):
                with _refusing_damage(replace(reading, place=file.label)):
                    hints.append(newest_stamp(file.path, role, _without_fields(reading, file)))
    newest_hint = max(filter(None, hints), default=None)
    for since in dict.fromkeys([newest_hint, None]):  # the newest rows may have no values; then read all
        if gridded or is_url(reading.source.path):  # a grid needs the stations
            rows = getattr(read_tables(project), name)
        else:
            rows = read_rows(reading, project.folder, since=since)
        has_values = rows[variables_in(rows)].notna().any(axis=1)
        if has_values.any():
            return rows[role][has_values].max()
    raise reading.error("no row has a value; check the file and its options")


def reading_of(project: Project, name: str) -> Reading:
    """A source's reading. Of a table that serves several sources, each reads only the columns it names."""
    sources = {key: source for key in SOURCES if (source := getattr(project, key))}
    source = sources[name]
    sharers = {key for key, other in sources.items() if key != name and _same_table(source, other)}
    shares_variables = bool(sharers if name == "stations" else sharers - {"stations"})
    if source.keep is None and shares_variables:
        source = source.model_copy(update={"keep": ()})

    withheld = []
    if name != "observations" and "observations" in sharers:
        observed = dict.fromkeys([*project.targets, *project.observations.columns])
        withheld = [_column_of(variable, project.observations) for variable in observed]
    for target in project.targets:
        if name == "forecasts" and _column_of(target, source) in withheld:
            mend = f"give each its own with `columns: {{{target}: NAME}}`, `where` or `sheet`"
            raise InputError(f"{label(source.path)}: observations and forecasts read the same column; {mend}")

    wanted = () if name == "stations" else (*project.targets, *project.variables)
    other_paths = tuple(other.path for other in sources.values())
    return Reading(name, source, label(source.path), wanted, tuple(withheld), other_paths)


def _same_table(one: Source, other: Source) -> bool:
    return (Path(one.path), one.sheet, one.where) == (Path(other.path), other.sheet, other.where)


def _column_of(variable: str, source: Source) -> str:
    """What the source's file calls a variable."""
    return source.columns.get(variable, [variable])[0]


def read_rows(
    reading: Reading, folder: Path, *, sites: pd.DataFrame | None = None, since: pd.Timestamp | None = None
) -> pd.DataFrame:
    """All files of one source as one arranged table, in which keys may still repeat."""
    source = reading.source
    if since is not None:
        since = None if reading.table == "stations" else since - _MARGIN - pd.Timedelta(source.interval or 0)
    parts: list[pd.DataFrame] = []
    headers: set[str] = set()
    with locate(source.path, folder, reading.other_paths) as files:
        for file in files:
            raw, of_file = open_table(file, reading, sites=sites, since=since)
            headers |= set(raw.columns)
            if len(raw) or (len(raw.columns) and not parts):
                part = arrange(raw, of_file)
                if parts:  # columns take the first file's spelling
                    part = part.rename(columns=lambda name: find(name, parts[0].columns) or name)
                parts.append(part)
    rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    if len(rows):
        _check_named(rows, headers, reading)
    elif since is None or not parts:
        raise reading.error(f"no rows to read; {listed(reading.notes) or 'check that the export worked'}")
    return apply_intervals(rows, reading)


def _check_named(rows: pd.DataFrame, headers: set[str], reading: Reading) -> None:
    """Refuse options that name a variable which no file has."""
    source, there = reading.source, f"there are {listed(sorted(headers), 30)}"
    for name in [*source.columns, *sorted(source.converted), *source.replace]:
        if name not in rows and name not in USUAL:
            raise reading.error(f"no column {_column_of(name, source)!r}, as the options say; {there}")
    for pattern in source.keep or ():
        if not any(fits(name, pattern) for name in (*headers, *rows.columns)):
            raise reading.error(f"`keep` names {pattern!r}, which no column fits; {there}")


def open_table(
    file: File, reading: Reading, *, sites: pd.DataFrame | None = None, since: pd.Timestamp | None = None
) -> tuple[pd.DataFrame, Reading]:
    """A file's columns as it has them, plus the fields of its name; and the reading of that file."""
    whole, reading = reading.source, replace(_without_fields(reading, file), place=file.label)
    with _refusing_damage(reading):
        if file.suffix in PARQUET:
            raw = read_parquet(file.path, reading, since)
        elif file.suffix in CUBES:
            raw = read_cube(file, reading, sites)
        else:
            raw, reading = (read_excel if file.suffix in EXCEL else read_text)(file.path, reading)
    if len(raw.columns):
        stated = match_roles(list(raw.columns), reading) if file.fields else {}
        for name, text in file.fields.items():
            if name not in raw and name not in stated:
                raw[name] = pd.Categorical.from_codes(np.zeros(len(raw), np.int8), [text])
    return raw, replace(reading, source=whole)


def _without_fields(reading: Reading, file: File) -> Reading:
    """The reading without the names that only the file's path holds."""
    columns = {
        ours: names for ours, names in reading.source.columns.items() if not set(names) & set(file.fields)
    }
    return replace(reading, source=reading.source.model_copy(update={"columns": columns}))


@contextmanager
def _refusing_damage(reading: Reading) -> Iterator[None]:
    """Turn what a library says of a damaged file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        if isinstance(error, OSError) and (error.errno or 0) > 0 and not isinstance(error, PermissionError):
            raise  # the disk or the network, not the file
        said = re.sub(r"in line (\d+)", r"in row \1 below the header", str(error).strip())
        raise reading.error(
            f"cannot be read ({said}); save it again, or check its extension and options"
        ) from None
