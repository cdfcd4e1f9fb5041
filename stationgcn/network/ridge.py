"""Ridge regressions for rows that come in clusters, with their settings chosen on held-out errors.

Stations at one time share most of their error, so they tell less than their number suggests. For new sites
the same holds of one station's times. So the clusters' means are discounted (generalised least squares with
a random intercept), and the part of the inputs that a cluster shares has a penalty of its own.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import sparse

from stationgcn.network.training_set import TrainingSet

# The grid of settings. A place on it is an index into each.
DISCOUNTS = (0, 0.7, 0.9, 0.97)  # share of the clusters' means that is left out of account
PENALTIES = (1e-4, 1e-3, 3e-3, 1e-2, 0.03, 0.1, 0.3, 1, 10)  # as a share of each input's variance
SHARED_PENALTIES = (0, 0.003, 0.03, 0.1, 0.3, 3)  # as a share of its variance between clusters
START = (DISCOUNTS.index(0.7), PENALTIES.index(1e-2), SHARED_PENALTIES.index(0.03))  # moderate on all
# One step along each axis, and diagonal steps, since more discount calls for less penalty.
MOVES = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int), [[1, -1, -1], [1, 0, -1], [-1, 1, 1]]])

CHUNK_ROWS = 4096  # multiplied at once, in float64
# An input that never varies is given this variance, so that the equations can be solved:
LEAST_VARIANCE_SHARE = 1e-6  # of its mean square
LEAST_VARIANCE = 1e-9

Place = tuple[int, ...]


@dataclass(frozen=True)
class RidgeFit:
    weights: np.ndarray  # [fold, inputs and a constant, output]
    discount: float


@dataclass(frozen=True)
class _Moments:
    """Sums of products: [fold, regressor, regressors and then outputs]. The last regressor is a constant."""

    trained: np.ndarray
    shared: np.ndarray  # the part of `trained` that lies in the clusters' means
    held_out: np.ndarray


def fit_ridges(training: TrainingSet, targets: list[np.ndarray], *, new_sites: bool) -> list[RidgeFit]:
    """Regress each of `targets` [sample, station, output] on the inputs, each fold on its own rows."""
    moments = _moments(training, targets, new_sites)
    regressors, columns = moments.trained.shape[1:]
    return [_search(moments, outputs) for outputs in np.split(np.arange(regressors, columns), len(targets))]


def _moments(training: TrainingSet, targets: list[np.ndarray], new_sites: bool) -> _Moments:
    """Rows are summed once, in cells that every fold either trains on or does not."""
    usable = np.isfinite(training.residual).any(axis=-1) & (training.is_new == new_sites)
    regressors = training.inputs.shape[-1] + 1
    columns = regressors + sum(target.shape[-1] for target in targets)
    trained, shared, held_out = np.zeros((3, training.folds, regressors, columns))
    folds = np.arange(training.folds)
    for time_fold, station_fold in product(folds, folds if new_sites else [None]):
        cell = usable & (training.time_fold == time_fold)[:, None]
        if new_sites:
            cell &= training.station_fold == station_fold
        sample, station = np.nonzero(cell)
        products, between = _products(training, targets, sample, station, station if new_sites else sample)

        trains = (folds != time_fold) & (folds != station_fold)
        trained[trains] += products
        shared[trains] += between
        if station_fold in (None, time_fold):
            held_out[time_fold] += products
    return _Moments(trained, shared, held_out)


def _products(
    training: TrainingSet,
    targets: list[np.ndarray],
    sample: np.ndarray,
    station: np.ndarray,
    cluster: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """[regressor, column] twice: the rows' sums of products, and the part in the clusters' means."""
    _, cluster, counts = np.unique(cluster, return_inverse=True, return_counts=True)
    regressors = training.inputs.shape[-1] + 1
    columns = regressors + sum(target.shape[-1] for target in targets)
    products, cluster_sums = np.zeros((regressors, columns)), np.zeros((len(counts), columns))
    for start in range(0, len(sample), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        at, count = (sample[chunk], station[chunk]), len(sample[chunk])
        outputs = [np.nan_to_num(target[at]) for target in targets]
        rows = np.column_stack([training.inputs[at], np.ones(count), *outputs])
        products += rows[:, :regressors].T @ rows
        in_cluster = sparse.csr_array(
            (np.ones(count), (cluster[chunk], np.arange(count))), (len(counts), count)
        )
        cluster_sums += in_cluster @ rows
    return products, cluster_sums[:, :regressors].T @ (cluster_sums / counts[:, None])


def _search(moments: _Moments, outputs: np.ndarray) -> RidgeFit:
    """Walk the grid downhill in held-out error. If nothing beats zero weights, return those."""
    regressors = moments.trained.shape[1]
    variance, shared_variance = _variances(moments)
    grid = DISCOUNTS, PENALTIES, SHARED_PENALTIES

    @cache
    def weights_at(place: Place) -> np.ndarray:
        discount, penalty, shared_penalty = (values[at] for values, at in zip(grid, place, strict=True))
        sums = moments.trained - discount * moments.shared
        ridge = (penalty * variance + shared_penalty * shared_variance)[:, None] * np.eye(regressors)
        return np.linalg.solve(sums[..., :regressors] + ridge, sums[..., outputs])

    @cache
    def error_at(place: Place) -> float:
        """The held-out squared error, less that of zero weights."""
        weights, held_out = weights_at(place), moments.held_out
        return np.sum(weights * (held_out[..., :regressors] @ weights - 2 * held_out[..., outputs]))

    last_place = [len(values) - 1 for values in grid]
    place: Place = START
    while True:
        nearby = [tuple(np.clip(place + move, 0, last_place)) for move in MOVES]
        if (best := min([place, *nearby], key=error_at)) == place:
            break
        place = best
    weights = weights_at(place) * (error_at(place) < 0)
    return RidgeFit(weights.astype(np.float32), DISCOUNTS[place[0]])


def _variances(moments: _Moments) -> tuple[np.ndarray, np.ndarray]:
    """[fold, regressor] twice, each times the count of rows: the variance, and that between clusters."""
    regressors = moments.trained.shape[1]
    sums = moments.trained[:, -1, :regressors]  # the products with the constant
    count = sums[:, -1:].clip(1)
    from_mean = sums**2 / count
    squares = np.diagonal(moments.trained, axis1=1, axis2=2)
    shared_squares = np.diagonal(moments.shared, axis1=1, axis2=2)
    variance = np.maximum(squares - from_mean, LEAST_VARIANCE_SHARE * squares) + LEAST_VARIANCE * count
    return variance, (shared_squares - from_mean).clip(0)
