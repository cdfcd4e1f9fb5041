"""NetCDF, Zarr and GRIB: arrays along stations, or on a grid, as a table."""

import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.read.columns.cells import as_text
from stationgcn.read.columns.names import find, match_roles
from stationgcn.read.formats.grids import is_grid, sample_grid
from stationgcn.read.reading import Reading, listed

_CF_ROLES = {
    "timeseries_id": "station",
    "time": "time",
    "forecast_reference_time": "issue_time",
    "forecast_period": "lead",
    "realization": "member",
    "latitude": "latitude",
    "longitude": "longitude",
    "altitude": "elevation",
    "surface_altitude": "elevation",
}


def read_cube(path: Path, form: str, reading: Reading, sites: pd.DataFrame | None) -> pd.DataFrame:
    """One row for each combination of station, times and member. A grid is sampled at the `sites`."""
    with warnings.catch_warnings(action="ignore"), _open(path, form, reading) as stored:
        kind = str(stored.attrs.get("featureType", "timeSeries"))
        if kind.lower() not in ("timeseries", "point"):
            raise reading.error(f"holds a CF {kind}; only a timeSeries at fixed stations can be read")
        cube = _with_our_names(_unpack_ragged(_decode(stored)), reading)
        if is_grid(cube) or form == "grib":
            cube = sample_grid(cube, sites, reading)
        return _to_table(cube, reading)


def _open(path: Path, form: str, reading: Reading) -> xr.Dataset:
    if form != "grib":
        engine = "zarr" if form == "zarr" else "netcdf4"
        return xr.open_dataset(path, engine=engine, decode_cf=False, chunks=None)
    if not find_spec("cfgrib"):
        raise reading.error("GRIB needs an extra; run `pip install 'stationgcn[grib]'`")
    import cfgrib

    parts = cfgrib.open_datasets(str(path), backend_kwargs={"indexpath": "", "errors": "raise"})
    return xr.merge(parts, compat="override", join="outer", combine_attrs="override")


def _decode(stored: xr.Dataset) -> xr.Dataset:
    """Apply the CF conventions. Packed values that were never written hold the lowest integer but one."""
    for variable in stored.variables.values():
        if "scale_factor" in variable.attrs and variable.dtype.kind == "i" and variable.dtype.itemsize > 1:
            variable.attrs.setdefault("_FillValue", np.iinfo(variable.dtype).min + 1)
    leads = {
        str(name): variable.attrs.get("standard_name") == "forecast_period"
        or str(name).lower().startswith(("lead", "step", "forecast_period"))
        for name, variable in stored.variables.items()
    }
    return xr.decode_cf(stored, decode_timedelta=leads)


def _unpack_ragged(cube: xr.Dataset) -> xr.Dataset:
    """Repeat what a ragged array says once per station for each of the station's samples."""
    for name, variable in cube.variables.items():
        if samples := variable.attrs.get("sample_dimension"):
            owners = np.repeat(np.arange(variable.size), variable.values.astype(int))
            return cube.drop_vars([name]).isel({variable.dims[0]: xr.Variable(samples, owners)})
        if stations := variable.attrs.get("instance_dimension"):
            return cube.drop_vars([name]).isel({stations: variable.astype(int)})
    return cube


def _with_our_names(cube: xr.Dataset, reading: Reading) -> xr.Dataset:
    """Rename what CF attributes identify, unless the source names it itself."""
    named = {name for ours, theirs in reading.source.columns.items() for name in (ours, *theirs)}
    roles = {
        role: name
        for name, variable in cube.variables.items()
        if (role := _CF_ROLES.get(variable.attrs.get("cf_role") or variable.attrs.get("standard_name", "")))
        if not {role, name} & named
    }
    names = {name: role for role, name in roles.items() if name != role}
    in_the_way = [role for role in names.values() if role in (*cube.variables, *cube.dims)]
    return cube.rename({role: f"{role}_index" for role in in_the_way} | names)


def _to_table(cube: xr.Dataset, reading: Reading) -> pd.DataFrame:
    names = [str(name) for name in cube.variables]
    roles = match_roles(names, reading)
    if {"time", "lead"} <= set(roles) and "issue_time" not in roles and "time" not in reading.source.columns:
        (time, *_), (lead,) = roles["time"], roles["lead"]
        if {time, lead} <= set(cube.dims):  # station × run × lead
            return _to_table(cube.rename({time: "issue_time"}), reading)
    keys = [name for columns in roles.values() for name in columns]
    keys += [found for name in reading.source.where if (found := find(name, names))]
    axes = {axis for name in keys for axis in cube[name].dims}
    axes |= {axis for axis, size in cube.sizes.items() if size == 1}
    per_station = set(cube[roles["station"][0]].dims) if "station" in roles else set()
    named = {*reading.wanted, *(name for names in reading.source.columns.values() for name in names)}
    chosen = []
    for name, variable in cube.data_vars.items():
        if extra := set(variable.dims) - axes:
            axis = min(map(str, extra))
            if name in named:
                choices = listed(map(as_text, cube[axis].values))
                mend = f"choose with `where: {{{axis}: VALUE}}` among {choices}, or name it in `columns`"
                raise reading.error(f"{name} has the further dimension {axis}; {mend}")
            reading.doubt(f"{name} was left out; choose along its dimension {axis} with `where`")
        elif variable.dims and per_station <= set(variable.dims):
            chosen.append(name)
    if reading.table == "stations":
        keys = [name for name in keys if set(cube[name].dims) <= per_station]
        chosen = [name for name in chosen if set(cube[name].dims) <= per_station]
    variables = {name: cube.variables[name].to_base_variable().load() for name in [*keys, *chosen]}
    sizes = {axis: size for variable in variables.values() for axis, size in variable.sizes.items()}
    columns = {name: variable.set_dims(sizes).values.ravel() for name, variable in variables.items()}
    return pd.DataFrame(columns, copy=False)
