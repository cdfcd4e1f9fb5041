"""Predictive distributions. Nothing outside this folder knows their parameters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from stationgcn.data.transform import Transform

MOST_TURN = 179.9  # degrees from a direction's centre, so that its quantiles never meet at the far side

# A mean is integrated over the chance, in equal slices that are each the mean of a few finer ones.
SLICES, PARTS_PER_SLICE = 20, 10
OUTERMOST_LEVEL = 0.0025  # stands in for 0, whose quantile is one stray case
_EDGES = np.linspace(0, 1, SLICES * PARTS_PER_SLICE + 1)


class Distribution(ABC):
    """The distributions of some cases. Every result is [case], in the user's units and inside the bounds."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def mean(self) -> np.ndarray:
        """For a direction, which has no arithmetic mean, the median."""

    @abstractmethod
    def quantile(self, level: float | np.ndarray) -> np.ndarray:
        """At one level for all cases, or at [..., case] levels."""

    @abstractmethod
    def exceedance(self, threshold: float) -> np.ndarray:
        """The chance of a value above the threshold."""

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[draw, case], independent from case to case."""
        return self.quantile(rng.random((count, len(self))))


@dataclass(frozen=True)
class ErrorQuantiles:
    """Quantiles of held-out errors, in spreads, for each of a few groups of cases."""

    levels: np.ndarray  # [level]
    errors: np.ndarray  # [group, level]

    def at(self, levels: float | np.ndarray) -> np.ndarray:
        """[group, *levels]"""
        return np.array([np.interp(levels, self.levels, errors) for errors in self.errors])

    def level_of(self, errors: np.ndarray) -> np.ndarray:
        """[group, *errors]: the chance of an error of at most that."""
        return np.array([np.interp(errors, quantiles, self.levels) for quantiles in self.errors])

    def mean_size(self) -> np.ndarray:
        """[group]: the mean absolute error."""
        return np.abs(self.at(_EDGES[1:-1])).mean(axis=1)

    def slice_means(self) -> np.ndarray:
        """[slice, group]: the mean error within each of `SLICES` equally likely slices."""
        edges = self.at(_EDGES.clip(OUTERMOST_LEVEL, 1 - OUTERMOST_LEVEL))
        parts = (edges[:, :-1] + edges[:, 1:]) / 2
        return parts.reshape(len(self.errors), SLICES, PARTS_PER_SLICE).mean(axis=-1).T


@dataclass(frozen=True)
class ScaledErrors(Distribution):
    """A centre, plus a spread times an error like the held-out ones of the case's group; all transformed."""

    centre: np.ndarray  # [case]
    spread: np.ndarray  # [case]
    group: np.ndarray  # [case]
    errors: ErrorQuantiles
    transform: Transform
    centre_is_mean: bool  # it is where it was trained on squared errors with no transform

    def __len__(self) -> int:
        return len(self.centre)

    def mean(self) -> np.ndarray:
        if self.transform.is_circular:
            return self.quantile(0.5)
        if self.centre_is_mean:
            return self.transform.inverse(self.centre)
        total = np.zeros(len(self))
        for errors in self.errors.slice_means():
            total += self._value_at(errors[self.group])
        return total / SLICES

    def quantile(self, level: float | np.ndarray) -> np.ndarray:
        by_group = self.errors.at(level)
        return self._value_at(by_group[self.group] if np.isscalar(level) else np.choose(self.group, by_group))

    def exceedance(self, threshold: float) -> np.ndarray:
        low, high = self.transform.low, self.transform.high
        if low is not None and threshold < low:
            return np.ones(len(self))
        if high is not None and threshold >= high:
            return np.zeros(len(self))
        error = (self.transform.forward(np.array(threshold)) - self.centre) / self.spread
        return 1 - np.choose(self.group, self.errors.level_of(error))

    def _value_at(self, error: np.ndarray) -> np.ndarray:
        from_centre = self.spread * error
        if self.transform.is_circular:
            from_centre = from_centre.clip(-MOST_TURN, MOST_TURN)
        return self.transform.inverse(self.centre + from_centre)
