"""Predictions as CSV, Parquet or CF NetCDF."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.model.atomic import atomic_write
from stationgcn.read.columns.cells import FORMULA


def check_output(path: str | Path) -> None:
    """Refuse a path that `write_predictions` could not write, before any long work."""
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: unknown format; end the name with one of {', '.join(_WRITERS)}")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: cannot write in the folder {path.parent}; create it, or choose another")


def write_predictions(frame: pd.DataFrame, path: str | Path, stations: pd.DataFrame | None = None) -> None:
    """Write in the format of the extension. The file appears whole or not at all.

    NetCDF takes its coordinates from the `stations` table.
    """
    path = Path(path)
    check_output(path)
    if stations is not None and path.suffix.lower() == ".nc":
        frame = frame.merge(stations.filter(["station", *_PLACE_UNITS]), on="station", how="left")
    with atomic_write(path) as draft:
        _WRITERS[path.suffix.lower()](frame, draft)


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    """An apostrophe keeps a spreadsheet from running an id such as `=1+1`. Our reader takes it off."""
    ids = frame["station"].astype(str)
    quoted = frame.assign(station=ids.mask(ids.str.match(FORMULA), "'" + ids))
    quoted.to_csv(path, index=False, date_format="%Y-%m-%d %H:%M:%S", encoding="utf-8")


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    frame.to_parquet(path, index=False)


def _write_netcdf(frame: pd.DataFrame, path: Path) -> None:
    """A `timeSeries` as an indexed ragged array (CF appendix H.2.5): one sample for each row."""
    owner, ids = pd.factorize(frame["station"].astype(str), sort=True)
    cube = xr.Dataset(attrs={"Conventions": "CF-1.8", "featureType": "timeSeries", "source": "stationgcn"})
    cube.coords["station_id"] = "station", ids.to_numpy(object), {"cf_role": "timeseries_id"}
    cube["station_index"] = "sample", owner.astype(np.int32), {"instance_dimension": "station"}
    for name, column in frame.drop(columns="station").items():
        if name in ("time", "issue_time"):
            stamps = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
            standard = {"standard_name": "time" if name == "time" else "forecast_reference_time"}
            cube.coords[name] = (
                "sample",
                stamps,
                standard,
                {"units": "seconds since 1970-01-01", "dtype": "float64"},
            )
        elif name in _PLACE_UNITS:
            places = column.groupby(owner).first().to_numpy(float)
            standard = {"standard_name": "altitude" if name == "elevation" else name}
            cube.coords[name] = "station", places, standard | {"units": _PLACE_UNITS[name]}
        elif pd.api.types.is_numeric_dtype(column):
            cube[name] = "sample", column.to_numpy(na_value=np.nan) if column.hasnans else column.to_numpy()
        else:
            cube[name] = "sample", column.astype(str).fillna("").to_numpy(object), {}, {"dtype": "S1"}
    cube.to_netcdf(path, engine="netcdf4")


_PLACE_UNITS = {"latitude": "degrees_north", "longitude": "degrees_east", "elevation": "m"}
_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".nc": _write_netcdf}
