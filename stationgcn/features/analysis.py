"""A record completed by classical means: kriging in space, and interpolation of what that leaves in time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stationgcn.data.series import moving_mean, steps_since
from stationgcn.features.kriging import kriging_weights
from stationgcn.features.neighbours import Neighbours, first_known, mean_over, ratio, spread_over

ROUNDS = 3  # in which completed neighbours improve each other
NEVER = 10**6  # steps to a value that does not exist


class Gaps:
    """Where a [time, station] series is known, and how many steps away the known values lie."""

    def __init__(self, known: np.ndarray):
        self.known = known
        self.before, self.after = steps_since(known), steps_since(known[::-1])[::-1]
        for steps in (self.before, self.after):
            steps[steps > len(known)] = NEVER
        self._time, self._station = np.nonzero(~known)
        self._back, self._ahead = self.before[~known], self.after[~known]

    def mean(self, values: np.ndarray, prior: float = 0) -> np.ndarray:
        """[station]: the mean where known, and of `prior` zeros."""
        return ratio(
            np.where(self.known, values, 0).sum(axis=0), self.known.sum(axis=0, dtype=np.float32) + prior
        )

    def interpolate(self, values: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
        """The series with its gaps bridged, and its level over `reach` steps, which long gaps revert to."""
        level = self.mean(values, prior=1)
        for steps in (8 * reach, reach):  # the season, then the week
            level = level + moving_mean(values - level, steps, steps, prior=reach / 2)
        quick = values - level
        jumps = np.abs(quick[1:] - quick[:-1]) ** 2
        jump = np.nansum(jumps) / max(np.isfinite(jumps).sum(), 1)
        variance = np.nansum(np.abs(quick) ** 2) / max(self.known.sum(), 1)
        return level + self._bridge(
            quick, float(np.clip(1 - jump / (2 * variance + 1e-12), 0.05, 0.995))
        ), level

    def _bridge(self, values: np.ndarray, correlation: float) -> np.ndarray:
        """The expectation of a zero-mean autoregressive series, given each gap's two ends."""
        back, ahead = (np.exp((steps * np.log(correlation)).clip(-30)) for steps in (self._back, self._ahead))
        left = values[(self._time - self._back).clip(0), self._station]
        right = values[(self._time + self._ahead).clip(max=len(values) - 1), self._station]
        total = back * (1 - ahead**2) * first_known(left, 0) + ahead * (1 - back**2) * first_known(right, 0)
        result = values.copy()
        result[self._time, self._station] = total / (1 - (back * ahead) ** 2)
        return result


@dataclass(frozen=True)
class Analysis:
    """All are [time, station], lifted. `complete = kriged + usual + offset`."""

    values: np.ndarray  # with NaN
    gaps: Gaps
    complete: np.ndarray
    kriged: np.ndarray  # from the completed neighbours, without the station itself
    usual: np.ndarray  # the station's slowly changing departure from that
    offset: np.ndarray  # and the quick one
    in_time: np.ndarray  # from the station's own record alone
    support: np.ndarray  # the share of the kriging weight that lies on measured values


def analyse(values: np.ndarray, near: Neighbours, reach: int) -> Analysis:
    """Everything is estimated from `values` themselves, so a new station's record counts at once."""
    gaps, weights = Gaps(np.isfinite(values)), kriging_weights(values, near.graph)
    in_time, mean = gaps.interpolate(values, reach)[0], gaps.mean(values)
    measured = mean + first_known(mean_over(weights, values - mean), near.close(values - mean))
    blend = np.exp(-np.minimum(gaps.before, gaps.after).clip(max=200) / np.float32(6))
    complete = first_known(values, blend * in_time + (1 - blend) * measured, in_time)
    for _ in range(ROUNDS):
        kriged = _krige(complete, weights, gaps.known, near.graph.elevation)
        departure, usual = gaps.interpolate(values - kriged, reach)
        complete = kriged + departure
    support = spread_over(weights, gaps.known.astype(np.float32))
    return Analysis(values, gaps, complete, kriged, usual, departure - usual, in_time, support)


def _krige(
    complete: np.ndarray, weights: sparse.csr_array, known: np.ndarray, elevation: np.ndarray
) -> np.ndarray:
    """The neighbours' weighted mean, moved to the station's height along the network's slope at that time."""
    kriged = spread_over(weights, complete)
    rise = (elevation * weights.sum(axis=1) - weights @ elevation).astype(np.float32)
    leverage = known @ rise**2
    slope = (known * (complete - kriged)) @ rise / (leverage + 0.1 * leverage.max() + 300**2)
    return kriged + slope[:, None] * rise
