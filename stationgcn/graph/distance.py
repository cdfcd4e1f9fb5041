"""Distances on the WGS-84 ellipsoid, and each station's nearest neighbours."""

import numpy as np
from pyproj import Geod
from scipy.spatial import KDTree

WGS84 = Geod(ellps="WGS84")
ELEVATION_NEIGHBOURS = 3  # whose median stands in for an unknown elevation; the fewest that outvote a summit


def geodesic(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distance in km and bearing in radians clockwise from north, between [..., (latitude, longitude)]."""
    start, end = np.broadcast_arrays(start, end)
    bearing, _, metres = WGS84.inv(start[..., 1], start[..., 0], end[..., 1], end[..., 0])
    return np.asarray(metres) / 1000, np.radians(bearing)


def cartesian_km(position: np.ndarray) -> np.ndarray:
    """[station, (latitude, longitude)] → [station, (x, y, z)] on the ellipsoid."""
    latitude, longitude = np.radians(position).T
    radius = WGS84.a / 1000 / np.sqrt(1 - WGS84.es * np.sin(latitude) ** 2)
    ring = radius * np.cos(latitude)
    return np.column_stack(
        [ring * np.cos(longitude), ring * np.sin(longitude), radius * (1 - WGS84.es) * np.sin(latitude)]
    )


def nearest_among(points: np.ndarray, candidates: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each point, its nearest `count` other points where `candidates` is true.

    Returns their indices, [point, neighbour], and whether each exists: rows with too few are padded.
    """
    own, pool = np.arange(len(points))[:, None], np.flatnonzero(candidates)
    count = min(count, len(pool))
    if not count:
        return own, np.zeros(own.shape, bool)
    ranks = list(range(1, min(count + 1, len(pool)) + 1))
    found = pool[KDTree(points[pool]).query(points, ranks)[1]]
    itself_last = np.argsort(found == own, axis=1, kind="stable")[:, :count]
    found = np.take_along_axis(found, itself_last, axis=1)
    return found, found != own


def complete_elevation(points: np.ndarray, elevation: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Give stations without elevation the median of the nearest `sources` that have one."""
    sources = sources & np.isfinite(elevation)
    if not sources.any():
        return np.zeros(len(points))
    if np.isfinite(elevation).all():
        return elevation
    found, _ = nearest_among(points, sources, ELEVATION_NEIGHBOURS)
    return np.where(np.isfinite(elevation), elevation, np.median(elevation[found], axis=1))
