"""Ridge regressions for rows that come in clusters, with their settings chosen on held-out errors."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from stationgcn.tasks.examples import Examples
from stationgcn.tasks.windows import Standing

DISCOUNTS = (0, 0.7, 0.9, 0.97)
PENALTIES = (1e-4, 1e-3, 3e-3, 1e-2, 0.03, 0.1, 0.3, 1, 10)
SHARED_PENALTIES = (0, 0.003, 0.03, 0.1, 0.3, 3)
CHUNK_ROWS = 4096


@dataclass(frozen=True)
class RidgeFit:
    weights: np.ndarray  # [member, inputs and a constant, output]
    discount: float


@dataclass(frozen=True)
class _Moments:
    """[member, inputs and a constant, inputs, a constant and outputs]: sums of products."""

    trained: np.ndarray
    shared: np.ndarray  # the part of `trained` that lies in the clusters' means
    held_out: np.ndarray


def fit_ridges(
    examples: Examples, targets: list[np.ndarray], members: int, *, unseen: bool
) -> list[RidgeFit]:
    """Regress each of `targets` [sample, station, output] on the inputs, each member on its own rows.

    Stations at one time share most of their error, so they tell less than their number suggests; for
    new sites the same holds of one station's times. So the clusters' means are discounted (generalised
    least squares with a random intercept), and the inputs' shared part has a penalty of its own.
    """
    moments, size = _moments(examples, targets, members, unseen), examples.inputs.shape[-1] + 1
    columns = np.split(np.arange(size, moments.trained.shape[-1]), len(targets))
    return [_search(moments, outputs) for outputs in columns]


def _moments(examples: Examples, targets: list[np.ndarray], members: int, unseen: bool) -> _Moments:
    chosen = np.isfinite(examples.residual).any(axis=-1) & ((examples.standing == Standing.UNSEEN) == unseen)
    size = examples.inputs.shape[-1] + 1
    sums = np.zeros((3, members, size, size + sum(target.shape[-1] for target in targets)))
    member = np.arange(members)
    for time_fold, station_fold in product(member, member if unseen else [-1]):
        cell = chosen & (examples.time_fold == time_fold)[:, None]
        sample, station = np.nonzero(cell & (examples.station_fold == station_fold) if unseen else cell)
        _, cluster, counts = np.unique(station if unseen else sample, return_inverse=True, return_counts=True)
        products, totals = np.zeros(sums.shape[2:]), np.zeros((len(counts), sums.shape[-1]))
        for start in range(0, len(sample), CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            at, ones = (sample[chunk], station[chunk]), np.ones(len(sample[chunk]))
            rows = np.column_stack(
                [examples.inputs[at], ones, *(np.nan_to_num(target[at]) for target in targets)]
            )
            products += rows[:, :size].T @ rows
            totals += (
                sparse.csr_array((ones, (cluster[chunk], np.arange(len(ones)))), (len(counts), len(ones)))
                @ rows
            )
        trained = (member != time_fold) & (member != station_fold)
        sums[0, trained] += products
        sums[1, trained] += totals[:, :size].T @ (totals / counts[:, None])
        sums[2, time_fold] += products * (not unseen or station_fold == time_fold)
    return _Moments(*sums)


def _search(moments: _Moments, outputs: np.ndarray) -> RidgeFit:
    """Walk the grid of settings downhill in held-out error. If nothing beats zero weights, return those."""
    size = moments.trained.shape[1]
    count = moments.trained[:, -1, size - 1, None].clip(1)
    squares, shared = (np.diagonal(part, axis1=1, axis2=2) for part in (moments.trained, moments.shared))
    centred = moments.trained[:, -1, :size] ** 2 / count
    scatter, shared = np.maximum(squares - centred, 1e-6 * squares) + 1e-9 * count, (shared - centred).clip(0)
    grid = DISCOUNTS, PENALTIES, SHARED_PENALTIES
    fits: dict[tuple[int, ...], tuple[float, np.ndarray]] = {}

    def error(place: tuple[int, ...]) -> float:
        if place not in fits:
            discount, penalty, shared_penalty = (values[at] for values, at in zip(grid, place, strict=True))
            sums = moments.trained - discount * moments.shared
            diagonal = penalty * scatter + shared_penalty * shared
            weights = np.linalg.solve(sums[..., :size] + diagonal[:, None] * np.eye(size), sums[..., outputs])
            held = moments.held_out
            fits[place] = np.sum(weights * (held[..., :size] @ weights - 2 * held[..., outputs])), weights
        return fits[place][0]

    place: tuple[int, ...] = ()
    best: tuple[int, ...] = (1, 3, 2)
    while place != best:
        place = best
        moves = [tuple(np.clip(place + step, 0, [len(values) - 1 for values in grid])) for step in _STEPS]
        best = min([place, *moves], key=error)
    least, weights = fits[best]
    return RidgeFit((weights * (least < 0)).astype(np.float32), DISCOUNTS[best[0]])


_STEPS = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int), [[1, -1, -1], [1, 0, -1], [-1, 1, 1]]])
