"""One file of any format as a table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stationgcn.config.source import Format
from stationgcn.read.columns.names import match_roles
from stationgcn.read.formats.cubes import read_cube
from stationgcn.read.formats.damage import refusing_damage
from stationgcn.read.formats.files import File
from stationgcn.read.formats.kinds import format_of, uncompressed
from stationgcn.read.formats.parquet import newest_stamp, read_parquet
from stationgcn.read.formats.records import read_json
from stationgcn.read.formats.sheets import read_excel
from stationgcn.read.formats.text import read_text
from stationgcn.read.reading import Reading


def newest_time_hint(file: File, role: str, reading: Reading) -> pd.Timestamp | None:
    """The latest `time` or `issue_time` of a file that tells it without being read."""
    with refusing_damage(file.label):
        if _format(file.path, reading) != "parquet":
            return None
        with uncompressed(file.path) as path:
            return newest_stamp(path, role, _without_fields(reading, file))


def open_table(
    file: File, reading: Reading, *, sites: pd.DataFrame | None = None, since: pd.Timestamp | None = None
) -> tuple[pd.DataFrame, Reading]:
    """A file's columns as it has them, plus the fields of its name; and the reading of that file.

    That has in `stated` what the file says of its columns.
    """
    whole, reading = reading.source, replace(_without_fields(reading, file), place=file.label, stated={})
    with refusing_damage(file.label), uncompressed(file.path) as path:
        match form := _format(path, reading):
            case "text":
                raw, reading = read_text(path, reading)
            case "excel":
                raw, reading = read_excel(path, reading)
            case "json":
                raw = read_json(path, reading)
            case "parquet":
                raw = read_parquet(path, reading, since)
            case _:
                raw = read_cube(path, form, reading, sites)
    if len(raw.columns):
        stated = match_roles(list(raw.columns), reading) if file.fields else {}
        for name, text in file.fields.items():
            if name not in raw and name not in stated:
                raw[name] = pd.Categorical.from_codes(np.zeros(len(raw), np.int8), [text])
    return raw, replace(reading, source=whole)


def _format(path: Path, reading: Reading) -> Format:
    return reading.source.format or format_of(path) or "text"


def _without_fields(reading: Reading, file: File) -> Reading:
    """The reading without the names that only the file's path holds."""
    columns = {
        ours: names for ours, names in reading.source.columns.items() if not set(names) & set(file.fields)
    }
    return replace(reading, source=reading.source.model_copy(update={"columns": columns}))
