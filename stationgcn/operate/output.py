"""Predictions as CSV, Parquet or CF NetCDF."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.model.atomic import atomic_write
from stationgcn.operate.netcdf import Meaning, time_series
from stationgcn.read.columns.cells import FORMULA

SUFFIXES = (".csv", ".parquet", ".nc")


def check_output(path: str | Path) -> None:
    """Refuse a path that `write_predictions` could not write, before any long work."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: unknown format; end the name with one of {', '.join(SUFFIXES)}")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: cannot write in the folder {path.parent}; create it, or choose another")


def write_predictions(
    frame: pd.DataFrame,
    path: str | Path,
    stations: pd.DataFrame | None = None,
    *,
    target: str = "value",
    units: str | None = None,
    statistic: str | None = None,
    periods: np.ndarray | None = None,
) -> None:
    """Write in the format of the extension. The file appears whole or not at all.

    The other arguments are for NetCDF: `stations` has the coordinates, and the rest say what the values
    are. `periods` has a timedelta64 for each row, which ends at its `time`.
    """
    path = Path(path)
    check_output(path)
    with atomic_write(path) as draft:
        match path.suffix.lower():
            case ".csv":
                _write_csv(frame, draft)
            case ".parquet":
                frame.to_parquet(draft, index=False)
            case ".nc":
                dataset = time_series(frame, stations, Meaning(target, units, statistic), periods)
                dataset.to_netcdf(draft, engine="netcdf4")


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    """An apostrophe keeps a spreadsheet from running an id such as `=1+1`. Our reader takes it off."""
    ids = frame["station"].astype(str)
    quoted = frame.assign(station=ids.mask(ids.str.match(FORMULA), "'" + ids))
    quoted.to_csv(path, index=False, date_format="%Y-%m-%d %H:%M:%S", encoding="utf-8")
