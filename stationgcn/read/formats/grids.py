"""Values at the stations from a weather model's grid: those of the nearest grid point."""

import numpy as np
import pandas as pd
import xarray as xr
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError
from scipy.spatial import KDTree

from stationgcn.config.errors import InputError
from stationgcn.graph.distance import cartesian_km
from stationgcn.read.columns.names import match_roles, plain
from stationgcn.read.reading import Reading, listed

_OROGRAPHY = ("elevation", "altitude", "orog", "orography", "hsurf", "surfacealtitude")
_PROJECTED = {
    "x": ("projection_x_coordinate", "grid_longitude"),
    "y": ("projection_y_coordinate", "grid_latitude"),
}


class GridWithoutStationsError(InputError):
    """The file is a grid, and no station has coordinates at which to read it."""


def is_grid(cube: xr.Dataset) -> bool:
    places = [
        cube[name] for name in cube.variables if plain(str(name)) in ("latitude", "lat", "longitude", "lon")
    ]
    if not places:
        return bool(_axes(cube))
    return len({axis for place in places for axis in place.dims}) > 1


def sample_grid(cube: xr.Dataset, sites: pd.DataFrame | None, reading: Reading) -> xr.Dataset:
    """The grid along `station`. Stations beyond its edge are left out.

    `height_difference` is the station's elevation less the grid's orography, where it has one.
    """
    if sites is None or not len(sites := sites.dropna(subset=["latitude", "longitude"])):
        mend = "add `stations: FILE` with their coordinates"
        raise GridWithoutStationsError(f"{reading.place}: a grid is read at the stations; {mend}")
    roles = match_roles([str(name) for name in cube.variables], reading)
    places = [name for role in ("latitude", "longitude") for name in roles.get(role, [])]
    if len(places) > 1:
        latitude, longitude = xr.broadcast(*(cube[name] for name in places))
    else:
        latitude, longitude = _unproject(cube, reading)
    at, inside = _nearest(latitude.values, longitude.values, sites[["latitude", "longitude"]].to_numpy())
    if not inside.any():
        raise reading.error("every station lies outside the grid; check the stations' coordinates")
    if not inside.all():
        reading.note(
            f"stations left out because they lie outside the grid: {listed(sites['station'][~inside])}"
        )
    picks = {
        axis: xr.Variable("station", index[inside]) for axis, index in zip(latitude.dims, at, strict=True)
    }
    sampled = cube.isel(picks).drop_vars([*places, *picks], errors="ignore")
    sampled = sampled.assign_coords(station=sites["station"].to_numpy(object)[inside])
    for name in [name for name in sampled.variables if plain(str(name)) in _OROGRAPHY]:
        elevation = xr.Variable("station", sites["elevation"].to_numpy()[inside])
        sampled = sampled.assign(height_difference=elevation - sampled.variables[name]).drop_vars([name])
    return sampled


def _nearest(
    latitude: np.ndarray, longitude: np.ndarray, positions: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Each position's nearest grid point, and whether that is nearer than the next points are to it."""
    points = cartesian_km(np.column_stack([latitude.ravel(), longitude.ravel()]).astype(float))
    distance_km, nearest = KDTree(points, balanced_tree=False).query(cartesian_km(positions))
    at = np.unravel_index(nearest, latitude.shape)
    spacing_km = np.zeros(len(positions))
    for axis, size in enumerate(latitude.shape):
        adjacent = np.abs(at[axis] - 1) % size  # the index before, or at the edge the one after
        beside = np.ravel_multi_index((*at[:axis], adjacent, *at[axis + 1 :]), latitude.shape)
        gap_km = np.linalg.norm(points[beside] - points[nearest], axis=1)
        spacing_km = np.maximum(spacing_km, gap_km)
    return at, distance_km <= spacing_km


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
