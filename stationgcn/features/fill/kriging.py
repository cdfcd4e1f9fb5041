"""Local ordinary kriging: each station's weights on its nearest stations that have a record.

A group is a station followed by those neighbours, and pairs are [group, station of it, station of it].
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from stationgcn.graph.adjacency import neighbour_matrix
from stationgcn.graph.distance import nearest_among
from stationgcn.graph.stations import Graph

# Bounds on the work.
MOST_NEIGHBOURS = 20
MOST_TIMES = 4000  # a longer record is thinned evenly
GROUPS_AT_ONCE = 128
MOST_FITTED_GROUPS = 256  # that the variogram is fitted to

# The variogram is the best of these combinations.
HEIGHT_FACTORS = (0, 30, 100, 200, 400, 800)  # km of ground that 1 km of height counts as
POWERS = (0.7, 1.0, 1.4)
NUGGET_SHARES = np.array([0.05, 0.15, 0.4, 1, 2.5])  # of the median pair's growth with distance
LEAST_FITTED_PAIRS = 10
IDENTICAL_PAIR_SHARE = 0.01  # of the mean squared difference; added so that equal records have a logarithm

PRIOR_COUNT = 60  # shared values at which a pair's own record counts as much as its distance
LEAST_EIGENVALUE_SHARE = 0.05  # of the semivariance to the most similar neighbour
DROPPING_ROUNDS = 4  # in which neighbours with negative weights are dropped


@dataclass(frozen=True, order=True)
class Variogram:
    """A power law for the mean squared difference of two stations."""

    height_factor: float
    power: float
    nugget: float
    slope: float

    def __call__(self, ground_km: np.ndarray, height_km: np.ndarray) -> np.ndarray:
        return self.nugget + self.slope * np.hypot(ground_km, self.height_factor * height_km) ** self.power


UNFITTED_VARIOGRAM = Variogram(height_factor=100.0, power=1.0, nugget=0.1, slope=1.0)


@dataclass(frozen=True)
class _Pairs:
    """What each pair's shared times say of its difference."""

    count: np.ndarray
    variance: np.ndarray
    mean_square: np.ndarray


def kriging_weights(values: np.ndarray, graph: Graph) -> sparse.csr_array:
    """[station, station] weights, never negative and summing to one, from [time, station] with NaN.

    A pair's semivariance is that of its own record where it has one, and else follows from a variogram that
    is fitted to all pairs. A station alone has no weights.
    """
    count = min(graph.nearest.shape[1], MOST_NEIGHBOURS) if graph.has_neighbours else 0
    nearest, exists = nearest_among(graph.points, np.isfinite(values).any(axis=0), count)
    groups = np.column_stack([np.arange(len(nearest)), nearest])
    series = _by_station(values[:: len(values) // MOST_TIMES + 1])

    fitted = slice(None, None, len(groups) // MOST_FITTED_GROUPS + 1)
    variogram = _fit_to_groups(series, graph, groups[fitted], exists[fitted])

    weights = np.zeros(nearest.shape)
    for chunk in np.array_split(np.arange(len(groups)), len(groups) // GROUPS_AT_ONCE + 1):
        pairs = _pairs(series, groups[chunk])
        own_count = pairs.count[:, :1, :1]  # a station with no record must do with distances alone
        confidence = pairs.count / (pairs.count + PRIOR_COUNT) * own_count / (own_count + PRIOR_COUNT)
        by_distance = variogram(*_separation_km(graph, groups[chunk]))
        semivariance = confidence * pairs.variance + (1 - confidence) * by_distance
        weights[chunk] = _solve(semivariance * (1 - np.eye(groups.shape[1])), exists[chunk])
    return neighbour_matrix(nearest, weights)


def _by_station(values: np.ndarray) -> np.ndarray:
    """[station, time]. The two components of a direction count as further times."""
    if np.iscomplexobj(values):
        values = np.vstack([values.real, values.imag])
    return np.ascontiguousarray(values.T)


def _pairs(series: np.ndarray, groups: np.ndarray) -> _Pairs:
    values = series[groups]  # [group, station, time]
    known = np.isfinite(values)
    values[~known] = 0
    other_is_known = known.astype(np.float32).mT
    count = other_is_known.mT @ other_is_known
    sums, squares = values @ other_is_known, values**2 @ other_is_known

    mean_square = ((squares + squares.mT - 2 * values @ values.mT) / count.clip(1)).clip(0)
    mean = (sums - sums.mT) / count.clip(1)
    return _Pairs(count, (mean_square - mean**2).clip(0), mean_square)


def _separation_km(graph: Graph, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's distance over the ground, and its difference in height."""
    points, height_km = graph.ground_km[groups], graph.elevation[groups] / 1000
    ground_km = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)
    return ground_km, height_km[:, :, None] - height_km[:, None]


def _fit_to_groups(series: np.ndarray, graph: Graph, groups: np.ndarray, exists: np.ndarray) -> Variogram:
    """From the pairs of each group's first station with its neighbours."""
    pairs, with_first = _pairs(series, groups), np.s_[:, 0, 1:]
    usable = exists & (pairs.count[with_first] > 0)
    ground_km, height_km = (part[with_first][usable] for part in _separation_km(graph, groups))
    return _fit_variogram(ground_km, height_km, pairs.mean_square[with_first][usable])


def _fit_variogram(ground_km: np.ndarray, height_km: np.ndarray, mean_square: np.ndarray) -> Variogram:
    """By least squares in logarithms, so that near pairs count as much as far ones."""
    if len(mean_square) < LEAST_FITTED_PAIRS or not mean_square.any():
        return UNFITTED_VARIOGRAM
    observed = np.log(mean_square + IDENTICAL_PAIR_SHARE * mean_square.mean())
    fits = []
    for height_factor, power in product(HEIGHT_FACTORS, POWERS):
        growth = np.hypot(ground_km, height_factor * height_km) ** power
        for nugget in (np.median(growth) + 1e-3) * NUGGET_SHARES:
            misfit = observed - np.log(nugget + growth)
            slope = np.exp(misfit.mean())
            fits.append((misfit.var(), Variogram(height_factor, power, slope * nugget, slope)))
    return min(fits)[1]


def _solve(semivariance: np.ndarray, exists: np.ndarray) -> np.ndarray:
    """[group, neighbour]: the weights for each group's first station."""
    to_first = semivariance[:, 0, 1:]
    # The covariance of the neighbours' differences from the first station.
    covariance = to_first[:, :, None] + to_first[:, None, :] - semivariance[:, 1:, 1:]

    # Pairs with records of their own need not make a valid covariance, so small eigenvalues are raised.
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    most_similar = np.where(exists, to_first, np.inf).min(axis=1, initial=to_first.max())
    eigenvalues = np.maximum(eigenvalues, LEAST_EIGENVALUE_SHARE * most_similar[:, None] + 1e-12)
    covariance = eigenvectors * eigenvalues[:, None] @ eigenvectors.mT

    kept, identity = exists, np.eye(exists.shape[1])
    for _ in range(DROPPING_ROUNDS):
        system = np.where(kept[:, :, None] & kept[:, None], covariance, identity)
        weights = np.linalg.solve(system, kept[..., None].astype(float))[..., 0]
        kept = weights > 0
    weights *= kept
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-30)
