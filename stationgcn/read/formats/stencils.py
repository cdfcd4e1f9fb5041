"""Which points of a grid give a station its value, and with what weights."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from stationgcn.graph.distance import cartesian_km

Kind = Literal["amount", "direction", "code"]

CORNERS = 4  # of a cell; as many points are weighed where a grid has no rows and columns
NEARBY_POINTS = 20  # are tried, the nearest first, where no corner has a value
NEARBY_SPACINGS = 2.0  # a point further away than this many grid spacings does not speak for a station
SAME_PLACE_KM = 0.005  # coordinates in single precision are off by up to 3 m
SEAM_SPACINGS = 1.5  # a grid whose last column is this close to its first goes round the earth
NEWTON_STEPS = 6  # cells are nearly parallelograms, so that two or three would usually do
FULL_CIRCLE = 360.0

# Along one axis: the indices on either side of each station, and their weights. Both are [station, 2].
Sides = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Stencil:
    inside: np.ndarray  # [station], whether the grid covers it
    points: np.ndarray  # the flat indices of all grid points that are needed; the others index these
    corners: np.ndarray  # [station, corner]
    weights: np.ndarray  # [station, corner]
    nearby: np.ndarray  # [station, point], the nearest first

    def sample(self, values: np.ndarray, kind: Kind) -> np.ndarray:
        """[..., point] → [..., station]. NaN outside the grid, and where no point nearby has a value."""
        at_stations = values[..., self.nearby[:, 0]].astype(np.result_type(values, np.float32))
        if kind != "code" and self.corners.shape[1] > 1:
            at_stations[...] = self._between_corners(values[..., self.corners], kind)
        for rank in range(self.nearby.shape[1]):
            missing = np.isnan(at_stations) & self.inside
            if not missing.any():
                break
            at_stations[missing] = values[..., self.nearby[:, rank]][missing]
        at_stations[..., ~self.inside] = np.nan
        return at_stations

    def _between_corners(self, corners: np.ndarray, kind: Kind) -> np.ndarray:
        weights = np.where(np.isfinite(corners), self.weights, 0)
        known = np.where(weights > 0, corners, 0).astype(float)
        with np.errstate(invalid="ignore"):
            weights = weights / weights.sum(axis=-1, keepdims=True)
        mean = (weights * known).sum(axis=-1)
        if kind != "direction":
            return mean
        vector = (weights * np.exp(1j * np.radians(known))).sum(axis=-1)
        has_one_corner = (weights == 1).any(axis=-1)
        return np.where(has_one_corner, mean, np.angle(vector, deg=True) % FULL_CIRCLE)


def stencil_of(
    latitude: np.ndarray, longitude: np.ndarray, positions: np.ndarray, *, nearest_only: bool = False
) -> Stencil:
    """For grid coordinates [row, column] or [point], and positions [station, (latitude, longitude)]."""
    places = cartesian_km(np.column_stack([latitude.ravel(), longitude.ravel()]).astype(float))
    stations = cartesian_km(positions)
    tree = KDTree(places, balanced_tree=False)
    if nearest_only:
        distance_km, nearest = tree.query(stations)
        inside = distance_km <= _spacing_km(places, latitude.shape, nearest)
        return _compact(inside, nearest[:, None], np.ones((len(nearest), 1)), nearest[:, None])

    distance_km, nearby = tree.query(stations, np.arange(min(NEARBY_POINTS, len(places))) + 1)
    nearest = nearby[:, 0]
    if latitude.ndim == 2:
        spacing_km = _spacing_km(places, latitude.shape, nearest)
        if (sides := _sides_on_axes(latitude, longitude, positions)) is None:
            sides = _sides_on_mesh(places.reshape(*latitude.shape, 3), stations, nearest)
        corners, weights = _bilinear(*sides, width=latitude.shape[1])
    else:
        spacing_km = tree.query(places[nearest], [min(CORNERS + 1, len(places))])[0][:, 0]
        corners = nearby[:, :CORNERS].copy()
        weights = np.maximum(distance_km[:, :CORNERS], SAME_PLACE_KM) ** -2

    on_point = distance_km[:, 0] < SAME_PLACE_KM
    corners[on_point] = nearest[on_point, None]
    weights[on_point] = np.arange(corners.shape[1]) == 0
    is_near = distance_km <= NEARBY_SPACINGS * spacing_km[:, None]
    inside = on_point | (distance_km[:, 0] <= spacing_km)
    return _compact(inside, corners, weights, np.where(is_near, nearby, nearest[:, None]))


def _compact(inside: np.ndarray, corners: np.ndarray, weights: np.ndarray, nearby: np.ndarray) -> Stencil:
    """Number the points that are needed. A station outside the grid needs none of its own."""
    points = np.unique(np.hstack([corners, nearby])[inside]) if inside.any() else np.zeros(1, int)
    corners, nearby = (np.searchsorted(points, flat) * inside[:, None] for flat in (corners, nearby))
    return Stencil(inside, points, corners, weights, nearby)


def _spacing_km(places: np.ndarray, shape: tuple[int, ...], points: np.ndarray) -> np.ndarray:
    """How far the next point is, along the axis where that is furthest."""
    at = np.unravel_index(points, shape)
    spacing_km = np.zeros(len(points))
    for axis, size in enumerate(shape):
        adjacent = np.abs(at[axis] - 1) % size  # the index before, or at the edge the one after
        beside = np.ravel_multi_index((*at[:axis], adjacent, *at[axis + 1 :]), shape)
        spacing_km = np.maximum(spacing_km, np.linalg.norm(places[beside] - places[points], axis=1))
    return spacing_km


def _bilinear(rows: Sides, columns: Sides, width: int) -> tuple[np.ndarray, np.ndarray]:
    (row, row_weight), (column, column_weight) = rows, columns
    corners = row[:, :, None] * width + column[:, None, :]
    weights = row_weight[:, :, None] * column_weight[:, None, :]
    return corners.reshape(-1, CORNERS), weights.reshape(-1, CORNERS)


def _sides(index: np.ndarray, order: np.ndarray) -> Sides:
    """Of a fractional index into `order`. Beyond its ends the last point holds."""
    index = index.clip(0, len(order) - 1)
    before = np.floor(index).astype(int).clip(0, max(len(order) - 2, 0))
    after = np.minimum(before + 1, len(order) - 1)
    share = index - before
    return order[np.column_stack([before, after])], np.column_stack([1 - share, share])


def _sides_on_axes(
    latitude: np.ndarray, longitude: np.ndarray, positions: np.ndarray
) -> tuple[Sides, Sides] | None:
    """Rows and columns of a grid that runs along parallels and meridians; `None` for any other."""
    for turned in (False, True):
        north, east = (latitude.T, longitude.T) if turned else (latitude, longitude)
        if (north == north[:, :1]).all() and (east == east[:1]).all():
            order = np.argsort(north[:, 0])
            rows = _sides(np.interp(positions[:, 0], north[order, 0], np.arange(len(order))), order)
            columns = _sides_in_longitude(east[0], positions[:, 1])
            return (columns, rows) if turned else (rows, columns)
    return None


def _sides_in_longitude(meridians: np.ndarray, longitude: np.ndarray) -> Sides:
    meridians = np.unwrap(meridians.astype(float), period=FULL_CIRCLE)
    order = np.argsort(meridians)
    meridians = meridians[order]
    seam = meridians[0] + FULL_CIRCLE - meridians[-1]
    if 0 < seam <= SEAM_SPACINGS * np.diff(meridians).max(initial=0):
        order = np.append(order, order[0])
        meridians = np.append(meridians, meridians[0] + FULL_CIRCLE)
    west = (meridians[0] + meridians[-1] - FULL_CIRCLE) / 2
    longitude = west + (longitude - west) % FULL_CIRCLE
    return _sides(np.interp(longitude, meridians, np.arange(len(order))), order)


def _sides_on_mesh(mesh: np.ndarray, stations: np.ndarray, nearest: np.ndarray) -> tuple[Sides, Sides]:
    """Rows and columns of a curved grid [row, column, (x, y, z)], by Newton's method from the nearest."""
    index = np.column_stack(np.unravel_index(nearest, mesh.shape[:2])).astype(float)
    orders = [_order_along(mesh), _order_along(mesh.swapaxes(0, 1))]
    last = np.array([len(order) - 1 for order in orders])
    is_ring = last == mesh.shape[:2]
    rise = np.tile([-1.0, 1.0], (len(stations), 1))  # how the two weights change with the index
    for _ in range(NEWTON_STEPS):
        (row, down), (column, across) = map(_sides, index.T, orders)
        cell = mesh[row[:, :, None], column[:, None, :]]
        here, per_row, per_column = (
            np.einsum("sr,sc,srcx->sx", *weights, cell)
            for weights in [(down, across), (rise, across), (down, rise)]
        )
        inverse = np.linalg.pinv(np.stack([per_row, per_column], axis=-1))
        index += np.einsum("sax,sx->sa", inverse, stations - here)
        index = np.where(is_ring, index % mesh.shape[:2], index.clip(0, last))
    return _sides(index[:, 0], orders[0]), _sides(index[:, 1], orders[1])


def _order_along(mesh: np.ndarray) -> np.ndarray:
    """The indices of the first axis, with the first one again at the end if the axis closes a ring."""
    order = np.arange(len(mesh))
    if len(mesh) < CORNERS:
        return order
    seam_km, step_km = (np.linalg.norm(mesh[0] - mesh[other], axis=-1).mean() for other in (-1, 1))
    return np.append(order, 0) if SAME_PLACE_KM < seam_km <= SEAM_SPACINGS * step_km else order
