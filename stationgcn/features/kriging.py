"""Local ordinary kriging: each station's weights on its nearest stations that have a record."""

from itertools import product

import numpy as np
from scipy import sparse

from stationgcn.graph.adjacency import neighbour_matrix
from stationgcn.graph.distance import nearest_among
from stationgcn.graph.stations import Graph

MOST_NEIGHBOURS = 20
MOST_TIMES = 4000
PRIOR_COUNT = 60  # shared values at which a pair's own record counts as much as its distance
CHUNK = 128


def kriging_weights(values: np.ndarray, graph: Graph) -> sparse.csr_array:
    """[station, station] weights, never negative and summing to one, from [time, station] with NaN.

    A pair's semivariance is that of its own record where it has one, and else follows from a power
    law in distance and height that is fitted to all pairs. A station alone has no weights.
    """
    count = min(graph.nearest.shape[1], MOST_NEIGHBOURS) * graph.has_neighbours
    nearest, real = nearest_among(graph.points, np.isfinite(values).any(axis=0), count)
    groups = np.column_stack([np.arange(len(nearest)), nearest])
    values = values[:: len(values) // MOST_TIMES + 1]
    series = np.ascontiguousarray(
        np.vstack([values.real, values.imag]).T if np.iscomplexobj(values) else values.T
    )
    chunks = np.array_split(np.arange(len(groups)), len(groups) // CHUNK + 1)

    spread_out = slice(None, None, len(groups) // (2 * CHUNK) + 1)
    shared, _, square = (part[:, 0, 1:] for part in _pair_statistics(series, groups[spread_out]))
    ground_km, height_km = (part[:, 0, 1:] for part in _separation(graph, groups[spread_out]))
    usable = real[spread_out] & (shared > 0)
    factor, power, nugget, slope = _fit_power_law(ground_km[usable], height_km[usable], square[usable])

    weights = np.zeros(nearest.shape)
    for chunk in chunks:
        shared, variance, _ = _pair_statistics(series, groups[chunk])
        ground_km, height_km = _separation(graph, groups[chunk])
        by_distance = nugget + slope * np.hypot(ground_km, factor * height_km) ** power
        trust = shared / (shared + PRIOR_COUNT) * shared[:, :1, :1] / (shared[:, :1, :1] + PRIOR_COUNT)
        semivariance = (trust * variance + (1 - trust) * by_distance) * (1 - np.eye(groups.shape[1]))
        weights[chunk] = _solve(semivariance, real[chunk])
    return neighbour_matrix(nearest, weights)


def _pair_statistics(series: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[group, station, station]: count, variance and mean square of the differences of each pair."""
    values = series[groups]
    known = np.isfinite(values)
    values[~known] = 0
    mask = known.astype(np.float32).mT
    shared, total, squares = mask.mT @ mask, values @ mask, values**2 @ mask
    square = ((squares + squares.mT - 2 * values @ values.mT) / shared.clip(1)).clip(0)
    return shared, (square - ((total - total.mT) / shared.clip(1)) ** 2).clip(0), square


def _separation(graph: Graph, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points, height_km = graph.points[groups, :3], graph.elevation[groups] / 1000
    ground_km = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)
    return ground_km, height_km[:, :, None] - height_km[:, None]


def _fit_power_law(
    ground_km: np.ndarray, height_km: np.ndarray, square: np.ndarray
) -> tuple[float, float, float, float]:
    """`square ≈ nugget + slope * hypot(ground, factor * height) ** power`, by least squares in logarithms."""
    if len(square) < 10 or not square.any():
        return 100.0, 1.0, 0.1, 1.0
    wanted = np.log(square + 0.01 * square.mean())
    fits = []
    for factor, power in product((0, 30, 100, 200, 400, 800), (0.7, 1.0, 1.4)):
        growth = np.hypot(ground_km, factor * height_km) ** power
        for nugget in (np.median(growth) + 1e-3) * np.array([0.05, 0.15, 0.4, 1, 2.5]):
            misfit = wanted - np.log(nugget + growth)
            slope = np.exp(misfit.mean())
            fits.append((misfit.var(), factor, power, slope * nugget, slope))
    return min(fits)[1:]


def _solve(semivariance: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Weights for each group's first station. Neighbours that get negative ones are dropped in turn."""
    to_first = semivariance[:, 0, 1:]
    covariance = to_first[:, :, None] + to_first[:, None, :] - semivariance[:, 1:, 1:]
    sizes, axes = np.linalg.eigh(covariance)  # pairwise records need not make a valid covariance
    floor = 0.05 * np.where(real, to_first, np.inf).min(axis=1, initial=to_first.max()) + 1e-12
    covariance = axes * np.maximum(sizes, floor[:, None])[:, None] @ axes.mT
    kept, identity = real, np.eye(real.shape[1])
    for _ in range(4):
        system = np.where(kept[:, :, None] & kept[:, None], covariance, identity)
        weights = np.linalg.solve(system, kept[..., None].astype(float))[..., 0]
        kept = weights > 0
    weights *= kept
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-30)
