"""The data as a model sees them, in the three long tables that a project could be read from."""

import re
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES, Project
from stationgcn.model.atomic import atomic_write
from stationgcn.model.predictions import TIME_TYPE


def check_folder(folder: Path, project: Project) -> None:
    """Refuse a folder in which the tables would replace, or be taken for, the project's own files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--output {folder}: is a file; name a folder")
    files = [(folder / f"{name}.parquet").resolve() for name in SOURCES]
    for table in SOURCES:
        for source in project.sources(table):
            path = (project.folder / Path(source.path).expanduser()).resolve()
            pattern = re.sub(r"\{\w+\}", "*", str(path))
            if any(file.is_relative_to(path) or fnmatch(str(file), pattern) for file in files):
                raise InputError(f"--output {folder}: the project's {table} lie there; name another folder")


def write_tables(data: xr.Dataset, folder: Path) -> None:
    """A project with no forecasts gets a table of them with no rows."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in zip(SOURCES, (_stations(data), _observations(data), _forecasts(data)), strict=True):
        with atomic_write(folder / f"{name}.parquet") as draft:
            table.to_parquet(draft, index=False)


def _stations(data: xr.Dataset) -> pd.DataFrame:
    sites = dict(zip(data["attribute"].values.tolist(), data["site"].values.T, strict=True))
    return pd.DataFrame({"station": _ids(data), **sites})


def _observations(data: xr.Dataset) -> pd.DataFrame:
    """Every step from a station's first report to its last. What quality control rejected is empty."""
    reported = np.isfinite(data["observed"].values).any(axis=0).T  # [station, time]
    begun = np.logical_or.accumulate(reported, axis=1)
    not_ended = np.logical_or.accumulate(reported[:, ::-1], axis=1)[:, ::-1]
    station, time = np.nonzero(begun & not_ended)
    accepted = data["observed"].where(~data["rejected"]).values[:, time, station]
    keys = {"station": _ids(data).take(station), "time": data["time"].values.astype(TIME_TYPE)[time]}
    return pd.DataFrame(keys | dict(zip(data["variable"].values.tolist(), accepted, strict=True)))


def _forecasts(data: xr.Dataset) -> pd.DataFrame:
    """Of an ensemble, the members' mean."""
    forecast = data["forecast"].values
    run, lead, station = np.nonzero(np.isfinite(forecast).any(axis=0))
    issue_time = data["issue_time"].values.astype(TIME_TYPE)[run]
    keys = {
        "station": _ids(data).take(station),
        "issue_time": issue_time,
        "time": issue_time + data["lead"].values[lead],
    }
    values = forecast[:, run, lead, station]
    return pd.DataFrame(keys | dict(zip(data["predictor"].values.tolist(), values, strict=True)))


def _ids(data: xr.Dataset) -> pd.api.extensions.ExtensionArray:
    return pd.array(data["station"].values, dtype="str")
