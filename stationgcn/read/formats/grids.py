"""A NetCDF or Zarr grid, read at the stations."""

import itertools
import math
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import xarray as xr
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from stationgcn.read.columns.names import find, match_roles, plain
from stationgcn.read.formats.cf import flags_of, valid_values
from stationgcn.read.formats.sampling import (
    GRAVITY,
    check_coverage,
    is_orography,
    kind_of,
    names_asked_for,
    note_empty_stations,
    placed_sites,
)
from stationgcn.read.formats.stencils import CORNERS, Stencil, stencil_of
from stationgcn.read.reading import Reading

SLAB_VALUES = 4_000_000  # of the grid are in memory at a time, or one field if that is more
SPARSE_SHARE = 0.25  # rows are read one by one if fewer than this share of those between is needed
STEADY_M = 1.0  # ground varies less than this with time, by packing; a pressure level varies far more
_PROJECTED = {
    "x": ("projection_x_coordinate", "grid_longitude"),
    "y": ("projection_y_coordinate", "grid_latitude"),
}
_LEVELS = ("level", "lev", "plev", "pressure", "pressurelevel", "isobaricinhpa", "isobaricinpa")


def is_grid(cube: xr.Dataset, reading: Reading) -> bool:
    """Places along two axes are a grid. So are places along one that are neither stations nor times."""
    places = [name for name in cube.variables if plain(str(name)) in ("latitude", "lat", "longitude", "lon")]
    if not places:
        return bool(_axes(cube))
    axes = {axis for name in places for axis in cube[name].dims}
    if len(axes) != 1:
        return bool(axes)
    source = reading.source
    if source.station or source.wide or "{station}" in source.path or "featureType" in cube.attrs:
        return False
    roles = match_roles([str(name) for name in cube.variables], reading)
    times = [name for role in ("time", "issue_time") for name in roles.get(role, [])]
    has_own_axis = bool(times) and not any(axes & set(cube[name].dims) for name in times)
    return has_own_axis and "station" not in roles and cube[places[0]].size >= CORNERS


def sample_grid(cube: xr.Dataset, sites: pd.DataFrame | None, reading: Reading) -> xr.Dataset:
    """The grid's valid values along `station`. Stations beyond its edge are left out.

    `height_difference` is the station's elevation less the grid's orography, where it has one.
    """
    sites = placed_sites(sites, reading)
    roles = match_roles([str(name) for name in cube.variables], reading)
    places = [name for role in ("latitude", "longitude") for name in roles.get(role, [])]
    if len(places) > 1:
        latitude, longitude = xr.broadcast(*(cube[name] for name in places))
    else:
        latitude, longitude = _unproject(cube, reading)
    if latitude.ndim > 2:  # as where the coordinates are repeated for each time
        first = dict.fromkeys(latitude.dims[:-2], 0)
        latitude, longitude = latitude.isel(first), longitude.isel(first)
    positions = sites[["latitude", "longitude"]].to_numpy(float)
    stencil = stencil_of(latitude.values, longitude.values, positions, nearest_only=reading.literal)
    check_coverage(sites, stencil.inside, reading)
    sites = sites[stencil.inside]

    grid = dict(latitude.sizes)
    sampled = cube.drop_dims(grid).assign_coords(station=sites["station"].to_numpy(object))
    for name, variable in cube.variables.items():
        is_field = set(grid) <= set(variable.dims) and variable.dtype.kind in "biuf"
        if is_field and name not in places and (name in cube.data_vars or is_orography(str(name))):
            sampled[name] = _at_stations(cube, str(name), grid, stencil, reading)
            note_empty_stations(str(name), sampled[name].values, sites["station"].to_numpy(), reading)
    return _with_height_difference(sampled, sites["elevation"].to_numpy(), reading)


def _at_stations(
    cube: xr.Dataset, name: str, grid: dict[Hashable, int], stencil: Stencil, reading: Reading
) -> xr.Variable:
    variable = cube.variables[name]
    said = variable.attrs
    description = " ".join(str(said.get(key, "")) for key in ("standard_name", "long_name"))
    is_code = "flag_values" in said or "flag_masks" in said
    kind = "code" if is_code else kind_of(name, description, str(said.get("units", "")), reading)

    window, picks = _window(stencil.points, grid)
    with_flags = xr.Dataset({one: cube.variables[one] for one in [name, *flags_of(cube, name)]})
    others = {axis: size for axis, size in variable.sizes.items() if axis not in grid}
    values = np.empty((*others.values(), stencil.inside.sum()), np.result_type(variable.dtype, np.float32))
    for slab in _slabs(others, field_size=max(math.prod(grid.values()), stencil.corners.size)):
        at_points = with_flags.isel(window | slab).load().isel(picks)
        valid = valid_values(at_points, name, reading).transpose(*others, "point")
        values[tuple(slab.values())] = stencil.sample(valid.values, kind)[..., stencil.inside]
    return xr.Variable(
        (*others, "station"), values, said, {"coordinates": variable.encoding.get("coordinates")}
    )


def _window(points: np.ndarray, grid: dict[Hashable, int]) -> tuple[dict, dict]:
    """The rows and the stretch of columns that hold the points, and where the points are in those."""
    window: dict[Hashable, slice | np.ndarray] = {}
    picks = {}
    indices = np.unravel_index(points, tuple(grid.values()))
    for order, (axis, index) in enumerate(zip(grid, indices, strict=True)):
        needed = np.unique(index)
        between = np.arange(needed[0], needed[-1] + 1)
        one_by_one = order < len(grid) - 1 and len(needed) < SPARSE_SHARE * len(between)
        window[axis] = needed if one_by_one else slice(needed[0], needed[-1] + 1)
        picks[axis] = xr.Variable("point", np.searchsorted(needed if one_by_one else between, index))
    return window, picks


def _slabs(sizes: dict[Hashable, int], field_size: int) -> Iterator[dict[Hashable, slice]]:
    """Slices that cover the axes, with as many whole fields in each as fit."""
    room = SLAB_VALUES // field_size
    cuts: list[list[slice]] = []
    for size in reversed(sizes.values()):
        length = max(1, min(size, room))
        cuts.insert(0, [slice(start, start + length) for start in range(0, size, length)])
        room //= max(1, size)
    return (dict(zip(sizes, slab, strict=True)) for slab in itertools.product(*cuts))


def _with_height_difference(sampled: xr.Dataset, elevation: np.ndarray, reading: Reading) -> xr.Dataset:
    names = [str(name) for name, variable in sampled.variables.items() if "station" in variable.dims]
    asked = names_asked_for(reading)
    heights = {
        name: sampled.variables[name] / GRAVITY
        for name in names
        if not reading.literal and not find(name, asked) and _is_surface_geopotential(sampled, name)
    }
    heights |= {name: sampled.variables[name] for name in names if is_orography(name)}
    if not heights:
        return sampled
    *_, orography = heights.values()
    difference = xr.Variable("station", elevation) - orography
    difference.attrs = {"units": "m"}
    return sampled.drop_vars(heights).assign(height_difference=difference)


def _is_surface_geopotential(sampled: xr.Dataset, name: str) -> bool:
    variable = sampled.variables[name]
    standard_name = variable.attrs.get("standard_name")
    if standard_name == "surface_geopotential":
        return True
    is_geopotential = standard_name == "geopotential" or plain(str(variable.attrs.get("units"))) == "m2s2"
    if not is_geopotential or (name.lower() != "z" and standard_name is None):
        return False
    if level_type := variable.attrs.get("GRIB_typeOfLevel"):
        return bool(level_type == "surface")
    coordinates = [*map(str, variable.dims), *(variable.encoding.get("coordinates") or "").split()]
    if any(_is_level(sampled, coordinate) for coordinate in coordinates):
        return False
    change_m = (variable.max(variable.dims[:-1]) - variable.min(variable.dims[:-1])) / GRAVITY
    return not (change_m > STEADY_M).any()


def _is_level(cube: xr.Dataset, name: str) -> bool:
    units = cube.variables[name].attrs.get("units") if name in cube.variables else None
    return plain(name) in _LEVELS or units in ("Pa", "hPa", "mbar", "millibar", "millibars")


def _axes(cube: xr.Dataset) -> list[xr.DataArray]:
    """The x and y of a projected or rotated grid; empty if there are none."""
    found = [
        cube[name]
        for letter, standard in _PROJECTED.items()
        for name in cube.dims
        if name == letter or cube[name].attrs.get("standard_name") in standard
    ]
    return found if len(found) == 2 else []


def _unproject(cube: xr.Dataset, reading: Reading) -> tuple[xr.DataArray, xr.DataArray]:
    mappings = [v.attrs for v in cube.variables.values() if {"grid_mapping_name", "crs_wkt"} & set(v.attrs)]
    try:
        crs = CRS.from_cf(mappings[0])
        x, y = xr.broadcast(
            *(axis * (1000.0 if axis.attrs.get("units") == "km" else 1.0) for axis in _axes(cube))
        )
    except (IndexError, KeyError, ValueError, CRSError):
        raise reading.error("the grid has neither latitudes and longitudes nor a CF `grid_mapping`") from None
    longitude, latitude = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x.values, y.values)
    return x.copy(data=latitude), x.copy(data=longitude)
