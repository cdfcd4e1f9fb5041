"""One file of any format as a table."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.read.columns.names import match_roles
from stationgcn.read.formats.cubes import read_cube
from stationgcn.read.formats.files import CUBES, EXCEL, GRIB, PARQUET, File
from stationgcn.read.formats.parquet import newest_stamp, read_parquet
from stationgcn.read.formats.sheets import read_excel, read_text
from stationgcn.read.reading import Reading

_DAMAGE = (ValueError, EOFError, KeyError, OSError, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def newest_time_hint(file: File, role: str, reading: Reading) -> pd.Timestamp | None:
    """The latest `time` or `issue_time` of a file that tells it without being read."""
    if file.suffix not in PARQUET:
        return None
    with _refusing_damage(replace(reading, place=file.label)):
        return newest_stamp(file.path, role, _without_fields(reading, file))


def open_table(
    file: File, reading: Reading, *, sites: pd.DataFrame | None = None, since: pd.Timestamp | None = None
) -> tuple[pd.DataFrame, Reading]:
    """A file's columns as it has them, plus the fields of its name; and the reading of that file.

    That has in `stated` what the file says of its columns.
    """
    whole, reading = reading.source, replace(_without_fields(reading, file), place=file.label, stated={})
    with _refusing_damage(reading):
        if file.suffix in PARQUET:
            raw = read_parquet(file.path, reading, since)
        elif file.suffix in CUBES:
            form = "grib" if file.suffix in GRIB else "zarr" if file.suffix == ".zarr" else "netcdf"
            raw = read_cube(file.path, form, reading, sites)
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
