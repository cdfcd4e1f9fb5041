"""The linear stage: ridge regressions in closed form, which the network then improves on."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from stationgcn.tasks.examples import Examples
from stationgcn.tasks.windows import Standing

PENALTIES = (1e-4, 1e-3, 1e-2, 0.1, 1, 10)
SHARED_PENALTIES = (0, 0.03, 0.3, 3)
CHUNK_ROWS = 20_000


@dataclass(frozen=True)
class _Cells:
    """Rows that have a target, in cells that each member either trains on, holds out or ignores."""

    rows: list[np.ndarray]
    trained: np.ndarray  # [member, cell]
    held_out: np.ndarray  # [member, cell]


class Ridge:
    """Regressions on the examples' inputs for one kind of row, each member on its own training rows.

    Stations at one time share most of their error, so the inputs' shared part gets a penalty of its own.
    Both penalties are chosen on held-out errors.
    """

    def __init__(self, examples: Examples, members: int, *, unseen: bool):
        self._inputs = examples.inputs.reshape(-1, examples.inputs.shape[-1])
        chosen = np.isfinite(examples.residual).any(axis=-1) & (
            (examples.standing == Standing.UNSEEN) == unseen
        )
        self._cells = _cells(examples, chosen, members, unseen)
        self._gram = self._products(None)
        weights = chosen.astype(np.float32)
        counts = weights.sum(axis=1)
        means = (weights[:, None] @ examples.inputs)[:, 0] / counts.clip(1)[:, None]
        self._shared = np.stack(
            [_variance(means, counts * (examples.time_fold != member)) for member in range(members)]
        )

    def fit(self, targets: np.ndarray) -> np.ndarray:
        """[sample, station, output] with NaN → [member, inputs and a constant, output]."""
        cross = self._products(targets.reshape(len(self._inputs), -1))
        gram, moment, held_gram, held_moment = (
            np.tensordot(cells, sums, 1)
            for cells in (self._cells.trained, self._cells.held_out)
            for sums in (self._gram, cross)
        )
        count = gram[:, -1, -1:].clip(1)
        variance = (np.diagonal(gram, axis1=1, axis2=2) / count - (gram[:, -1] / count) ** 2)[:, :-1]
        variance = variance.clip(1e-6 * np.diagonal(gram, axis1=1, axis2=2)[:, :-1] / count) + 1e-9
        best, least = np.zeros(moment.shape), 0.0
        for penalty, shared_penalty in product(PENALTIES, SHARED_PENALTIES):
            diagonal = np.column_stack(
                [count * (penalty * variance + shared_penalty * self._shared), count * 0 + 1e-3]
            )
            weights = np.linalg.solve(gram + diagonal[:, None] * np.eye(gram.shape[1]), moment)
            error = np.sum(weights * (held_gram @ weights - 2 * held_moment))
            if error < least:
                best, least = weights, error
        return best.astype(np.float32)

    def _products(self, targets: np.ndarray | None) -> np.ndarray:
        """[cell, inputs and a constant, ...]: their products with the targets, or with themselves."""
        size = self._inputs.shape[1] + 1
        sums = np.zeros((len(self._cells.rows), size, size if targets is None else targets.shape[1]))
        for total, rows in zip(sums, self._cells.rows, strict=True):
            for chunk in np.array_split(rows, len(rows) // CHUNK_ROWS + 1):
                inputs = np.ones((len(chunk), size))
                inputs[:, :-1] = self._inputs[chunk]
                total += inputs.T @ (inputs if targets is None else np.nan_to_num(targets[chunk]))
        return sums


def _cells(examples: Examples, chosen: np.ndarray, members: int, unseen: bool) -> _Cells:
    folds = list(product(range(members), range(members) if unseen else [-1]))
    rows = [
        np.flatnonzero(
            chosen
            & (examples.time_fold == time)[:, None]
            & ((examples.station_fold == station) | (not unseen))
        )
        for time, station in folds
    ]
    time, station = np.array(folds).T
    member = np.arange(members)[:, None]
    return _Cells(
        rows, (time != member) & (station != member), (time == member) & ((station == member) | (not unseen))
    )


def _variance(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weights = weights / max(weights.sum(), 1)
    return weights @ (values - weights @ values) ** 2
