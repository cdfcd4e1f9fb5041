"""Predictions as CSV, Parquet or CF NetCDF."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.model.atomic import atomic_write
from stationgcn.read.columns.cells import FORMULA

# Columns that NetCDF holds as coordinates, with their CF attributes.
_TIME_ATTRIBUTES = {
    "time": {"standard_name": "time"},
    "issue_time": {"standard_name": "forecast_reference_time"},
}
_PLACE_ATTRIBUTES = {
    "latitude": {"standard_name": "latitude", "units": "degrees_north"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east"},
    "elevation": {"standard_name": "altitude", "units": "m"},
}
_TIME_ENCODING = {"units": "seconds since 1970-01-01", "dtype": "float64"}
_TEXT_ENCODING = {"dtype": "S1"}  # arrays of characters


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
        places = stations.filter(["station", *_PLACE_ATTRIBUTES])
        frame = frame.merge(places, on="station", how="left")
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
    station_index, ids = pd.factorize(frame["station"].astype(str), sort=True)
    dataset = xr.Dataset(attrs={"Conventions": "CF-1.8", "featureType": "timeSeries", "source": "stationgcn"})
    dataset.coords["station_id"] = xr.Variable("station", ids.to_numpy(object), {"cf_role": "timeseries_id"})
    dataset["station_index"] = xr.Variable(
        "sample", station_index.astype(np.int32), {"instance_dimension": "station"}
    )
    for name, column in frame.drop(columns="station").items():
        if name in _TIME_ATTRIBUTES:
            utc = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
            dataset.coords[name] = xr.Variable("sample", utc, _TIME_ATTRIBUTES[name], _TIME_ENCODING)
        elif name in _PLACE_ATTRIBUTES:
            by_station = column.groupby(station_index).first().to_numpy(float)
            dataset.coords[name] = xr.Variable("station", by_station, _PLACE_ATTRIBUTES[name])
        elif pd.api.types.is_numeric_dtype(column):
            numbers = column.to_numpy(na_value=np.nan) if column.hasnans else column.to_numpy()
            dataset[name] = xr.Variable("sample", numbers)
        else:
            text = column.astype(str).fillna("").to_numpy(object)
            dataset[name] = xr.Variable("sample", text, encoding=_TEXT_ENCODING)
    dataset.to_netcdf(path, engine="netcdf4")


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".nc": _write_netcdf}
