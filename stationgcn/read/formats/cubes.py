"""NetCDF, Zarr and GRIB: arrays along stations, or on a grid, as a table."""

import warnings
from collections.abc import Hashable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.read.columns.cells import as_text
from stationgcn.read.columns.names import find, match_roles
from stationgcn.read.formats import cf, cf_times
from stationgcn.read.formats.grids import is_grid, sample_grid
from stationgcn.read.formats.sampling import names_asked_for
from stationgcn.read.reading import Reading, listed
from stationgcn.read.stated import Stated

Roles = dict[str, list[str]]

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
# What netCDF4 and xarray raise on damaged data and attributes, besides what any library may.
_DAMAGE = (RuntimeError, AttributeError, TypeError, IndexError, OverflowError)


def read_cube(path: Path, form: str, reading: Reading, sites: pd.DataFrame | None) -> pd.DataFrame:
    """One row for each combination of station, times and member. A grid is sampled at the `sites`.

    `form` is netcdf, zarr or grib. What the file says of each column is put in `reading.stated`.
    """
    if form == "grib":
        if not find_spec("cfgrib"):
            raise reading.error("GRIB needs an extra; run `pip install 'stationgcn[grib]'`")
        from stationgcn.read.formats.grib import read_grib

        return read_grib(path, reading, sites)
    try:
        with warnings.catch_warnings(action="ignore"), _open(path, form) as stored:
            return _read(stored, reading, sites)
    except _DAMAGE as error:
        raise reading.error(f"cannot be read ({error}); fetch or save it again") from error


def _open(path: Path, form: str) -> xr.Dataset:
    if form == "zarr":
        return xr.open_dataset(path, engine="zarr", decode_cf=False, chunks=None)
    import netCDF4

    with netCDF4.Dataset(path) as file:  # xarray cannot hold a scalar that has the name of a dimension
        scalars = {name for name, variable in file.variables.items() if not variable.dimensions}
        clashing = scalars & set(file.dimensions)
    return xr.open_dataset(path, engine="netcdf4", decode_cf=False, chunks=None, drop_variables=clashing)


def _read(stored: xr.Dataset, reading: Reading, sites: pd.DataFrame | None) -> pd.DataFrame:
    kind = str(stored.attrs.get("featureType", "timeSeries"))
    if kind.lower() not in ("timeseries", "point"):
        raise reading.error(f"holds a CF {kind}; only a timeSeries at fixed stations can be read")
    cube = _with_platform_ids(cf.decode(stored, reading))
    cube = _with_our_names(_unpack_ragged(cube), reading)
    if is_grid(cube, reading):
        return _to_table(sample_grid(cube, sites, reading), reading, is_masked=True)
    return _to_table(cube, reading, is_masked=False)


def _with_platform_ids(cube: xr.Dataset) -> xr.Dataset:
    """Where each run at a station is a series of its own, the platform is the station."""
    by_standard_name = {str(one.attrs.get("standard_name")): one for one in cube.variables.values()}
    platforms = by_standard_name.get("platform_id")
    if platforms is None or "forecast_reference_time" not in by_standard_name:
        return cube
    if pd.Index(platforms.values.ravel()).is_unique:
        return cube
    series = [name for name, one in cube.variables.items() if "cf_role" in one.attrs and one is not platforms]
    platforms.attrs["cf_role"] = "timeseries_id"
    return cube.drop_vars(series)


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


def _to_table(cube: xr.Dataset, reading: Reading, *, is_masked: bool) -> pd.DataFrame:
    names = [str(name) for name in cube.variables]
    roles = match_roles(names, reading)
    if {"time", "lead"} <= set(roles) and "issue_time" not in roles and "time" not in reading.source.columns:
        (time, *_), (lead,) = roles["time"], roles["lead"]
        if {time, lead} <= set(cube.dims):  # station × run × lead
            return _to_table(cube.rename({time: "issue_time"}), reading, is_masked=is_masked)
    keys = [name for columns in roles.values() for name in columns]
    keys += [found for name in reading.source.where if (found := find(name, names))]
    per_station = set(cube[roles["station"][0]].dims) if "station" in roles else set()
    chosen = [name for name in _variables(cube, keys, per_station, reading) if name not in keys]
    if reading.table == "stations":
        keys = [name for name in keys if set(cube[name].dims) <= per_station]
        chosen = [name for name in chosen if set(cube[name].dims) <= per_station]

    variables = {name: cube.variables[name].to_base_variable().load() for name in keys}
    for name in chosen:
        variables[name] = cube.variables[name] if is_masked else cf.valid_values(cube, name, reading)
        reading.stated[name] = Stated(cf_times.stated_units(cube.variables[name].attrs.get("units")))
    sizes = {axis: size for variable in variables.values() for axis, size in variable.sizes.items()}
    table = pd.DataFrame({name: _column(variable, sizes) for name, variable in variables.items()}, copy=False)
    if reading.table == "stations":
        return table
    table = _with_spans(table, cube, sizes, chosen, roles, reading)
    if reading.source.timezone and not reading.literal:
        for name in (name for name in keys if cf_times.states_offset(cube.variables[name])):
            table[name] = pd.DatetimeIndex(table[name].to_numpy(), tz="UTC")
    return table


def _column(variable: xr.Variable, sizes: dict[Hashable, int]) -> np.ndarray:
    return variable.set_dims(sizes).values.ravel()


def _variables(cube: xr.Dataset, keys: list[str], per_station: set[Hashable], reading: Reading) -> list[str]:
    """Those with one value for each key. Bounds are none, nor are flags that no option names."""
    source = reading.source
    axes = {axis for name in keys for axis in cube[name].dims}
    axes |= {axis for axis, size in cube.sizes.items() if size == 1}
    asked = [*names_asked_for(reading), *(flags for by_flag in source.mask.values() for flags in by_flag)]
    ancillary = set(cf.bounds_in(cube).values())
    if not reading.literal:
        ancillary |= {flags for name in cube.data_vars for flags in cf.flags_of(cube, str(name))}
    chosen = []
    for name in map(str, cube.data_vars):
        dimensions = set(cube.variables[name].dims)
        if name in ancillary and not find(name, [*asked, *(source.keep or ())]):
            continue
        if extra := dimensions - axes:
            axis = min(map(str, extra))
            if name in asked:
                choices = listed(map(as_text, cube[axis].values))
                mend = f"choose with `where: {{{axis}: VALUE}}` among {choices}, or name it in `columns`"
                raise reading.error(f"{name} has the further dimension {axis}; {mend}")
            reading.doubt(f"{name} was left out; choose along its dimension {axis} with `where`")
        elif dimensions and per_station <= dimensions:
            chosen.append(name)
    return chosen


def _with_spans(
    table: pd.DataFrame,
    cube: xr.Dataset,
    sizes: dict[Hashable, int],
    chosen: list[str],
    roles: Roles,
    reading: Reading,
) -> pd.DataFrame:
    """State each variable's statistic and period, and stamp those that cover a period at its end."""
    clocks = [name for role in ("time", "lead") for name in roles.get(role, [])]
    clocks = [name for name in clocks if table[name].dtype.kind in "mM"]
    time_axes = {str(axis) for name in clocks for axis in (name, *cube.variables[name].dims)}
    methods = {name: cf_times.time_method(cube.variables[name], time_axes) for name in chosen}
    for name, method in methods.items():
        reading.stated[name] = Stated(reading.stated[name].units, cf_times.STATISTICS.get(method or ""))
    cells = cf_times.cells_of(cube, clocks)
    if cells is None:
        return table

    # Bounds in a file that gives no method are about all that varies with time.
    has_methods = any(methods.values())
    timed = [name for name in chosen if set(cells.period.dims) <= set(cube.variables[name].dims)]
    spanning = [name for name in timed if methods[name] not in (None, "point") or not has_methods]
    to_end = _column(cells.to_end, sizes)
    is_moved = bool(spanning) and to_end.any() and not reading.literal and reading.source.stamp != "start"
    at_end = table.assign(**{name: table[name] + to_end for name in clocks}) if is_moved else table
    periods, leads = _column(cells.period, sizes), _leads(at_end, roles, reading)
    for name in spanning:
        reading.stated[name] = cf_times.stated_span(name, reading.stated[name], periods, leads, reading)
    if not is_moved:
        return table
    reading.note(f"values were stamped at the end of their time bounds: {listed(spanning)}")
    instants = [name for name in timed if name not in spanning]
    if not instants:
        return at_end
    return pd.concat([table.drop(columns=spanning), at_end.drop(columns=instants)], ignore_index=True)


def _leads(table: pd.DataFrame, roles: Roles, reading: Reading) -> np.ndarray | None:
    """Of each row, if the file or the options tell."""
    columns = {role: table[names[0]].to_numpy() for role, names in roles.items()}
    decoded = {role: column for role, column in columns.items() if column.dtype.kind in "mM"}
    if {"time", "issue_time"} <= set(decoded):
        return decoded["time"] - decoded["issue_time"]
    if reading.source.lead is not None:
        return np.full(len(table), np.timedelta64(reading.source.lead))
    return decoded.get("lead")
