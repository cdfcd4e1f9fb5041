"""Running means over earlier runs of a weather model, from what was known at each issue time."""

from dataclasses import dataclass

import numpy as np

from stationgcn.features.neighbours import Neighbours, first_known, ratio
from stationgcn.tasks.basis import DAY, Basis, span

HALF_LIVES = np.array([1.5, 4, 12, 40, 400])  # in cycles
QUICK, USUAL, LASTING = 0, 2, -1  # USUAL is that of the running bias
CLIMATE = [0, 1]  # those of the means that predictors depart from


def memory(basis: Basis) -> np.timedelta64:
    """400 runs, but from 60 to 400 cycles."""
    return np.clip(400 * span(basis.issue_interval), 60 * basis.cycle, 400 * basis.cycle)


def run_weights(now: np.ndarray, runs: np.ndarray, lead: np.timedelta64, basis: Basis) -> np.ndarray:
    """[half-life, sample, run]: zero unless verified by now; larger if recent and issued at the same hour."""
    before, never = now[:, None] - runs, np.timedelta64(0, "s")
    waited = before - lead - span(basis.settings.delay)
    known = (waited >= never) & (before > never) & (before <= memory(basis))
    halvings = (waited / basis.cycle).clip(0) / HALF_LIVES[:, None, None]
    halvings += 3 * (1 - np.cos(2 * np.pi * (before / DAY)))
    return np.exp2(-halvings.clip(max=40)).astype(np.float32) * known


def error_sums(weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """[field of `ErrorSums`, half-life, sample, station], from errors [run, station] with NaN."""
    known = np.isfinite(errors)
    errors = np.where(known, errors, 0)
    size = np.abs(errors)
    parts = known.astype(np.float32), errors, size, np.copysign(np.sqrt(size), errors)
    return np.stack([_weigh(weights, part) for part in parts])


def anomalies(weights: np.ndarray, values: np.ndarray, current: np.ndarray) -> np.ndarray:
    """[half-life, sample, station]: `current` less running means of `values` [run, station] with NaN."""
    weights, known = weights[CLIMATE], np.isfinite(values)
    if known.all():
        total, weight = _weigh(weights, values), weights.sum(axis=-1, keepdims=True)
    else:
        total, weight = _weigh(weights, np.where(known, values, 0)), _weigh(weights, known.astype(np.float32))
    return (weight * current - total) / (weight + 1)


def _weigh(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (weights.reshape(-1, weights.shape[-1]) @ values).reshape(*weights.shape[:2], -1)


@dataclass(frozen=True)
class ErrorSums:
    """Exponentially weighted sums of a lead's past errors: [half-life, sample, station]."""

    weight: np.ndarray
    error: np.ndarray
    size: np.ndarray
    root: np.ndarray  # of signed square roots, which a few gross errors barely move

    @property
    def seen(self) -> np.ndarray:
        return self.weight[LASTING] > 0

    @property
    def trust(self) -> np.ndarray:
        return self.weight / (self.weight + 1)

    def around(self, near: Neighbours) -> np.ndarray:
        """[(close, wide, whole), half-life, sample, station]: other stations' bias, by length of record."""
        trust = np.where(self.seen, self.trust, np.nan)
        own = ratio(self.error, self.weight)
        whole = first_known(near.whole(own * trust) / (near.whole(trust) + 0.02), 0)
        close, wide = (
            whole + first_known(mean((own - whole) * trust) / (mean(trust) + 0.02), 0)
            for mean in (near.close, near.wide)
        )
        return np.stack(np.broadcast_arrays(close, wide, whole))

    def biases(self, prior: np.ndarray) -> np.ndarray:
        """Each half-life's mean error. With few errors it leans on the lasting one, and that on `prior`."""
        lasting = (self.error[LASTING] + 0.5 * prior) / (self.weight[LASTING] + 0.5)
        return (self.error + lasting) / (self.weight + 1)

    def robust_biases(self) -> np.ndarray:
        return self.root[1:] / (self.weight[1:] + 1) * np.sqrt(self.size[1:] / (self.weight[1:] + 1e-3))

    def log_sizes(self, near: Neighbours, grain: float) -> np.ndarray:
        """Logarithms of the mean absolute error, of the station and of its neighbours."""
        lasting = ratio(self.size[LASTING], self.weight[LASTING])
        lasting = first_known(lasting, near.wide(lasting), near.whole(lasting), 6 * grain)
        chosen = [QUICK, USUAL, LASTING]
        own = (self.size[chosen] + lasting) / (self.weight[chosen] + 1)
        recent = np.log(np.concatenate([own[:2], first_known(near.wide(own[:2]), own[:2])]) + grain)
        return np.concatenate([recent, near.apart(np.log(own[2:] + grain))])
