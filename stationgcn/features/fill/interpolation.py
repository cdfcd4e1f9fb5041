"""Interpolation in time across the gaps of a [time, station] series."""

import numpy as np

from stationgcn.data.missing import first_known, ratio
from stationgcn.data.series import moving_mean, steps_since, steps_until

NEVER = 10**6  # steps to a value that does not exist
SEASON_SPANS = 8  # the slowest level that is followed reaches so many times as far as the slow one
LEVEL_PRIOR_SHARE = 0.5  # of the slow level's reach: so many zeros draw a level of few values to the slower
LEAST_CORRELATION, MOST_CORRELATION = 0.05, 0.995  # from one step to the next; 1 would divide by zero
LEAST_LOG_CORRELATION = -30  # across a long gap; less would underflow


class Gaps:
    """Where a series is known, and how many steps away the known values lie."""

    def __init__(self, known: np.ndarray):
        self.known = known
        self.since_known, self.until_known = steps_since(known), steps_until(known)
        for steps in (self.since_known, self.until_known):
            steps[steps > len(known)] = NEVER
        # [missing value] each
        self._time, self._station = np.nonzero(~known)
        self._back, self._ahead = self.since_known[~known], self.until_known[~known]

    def mean(self, values: np.ndarray, prior: float = 0) -> np.ndarray:
        """[station]: the mean where known, and of `prior` zeros."""
        total = np.where(self.known, values, 0).sum(axis=0)
        return ratio(total, self.known.sum(axis=0, dtype=np.float32) + prior)

    def interpolate(self, values: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
        """The series with its gaps bridged, and its slow level, which long gaps revert to.

        That level is the mean over `reach` steps either side.
        """
        level = self.mean(values, prior=1)
        for steps in (SEASON_SPANS * reach, reach):
            level = level + moving_mean(values - level, steps, steps, prior=LEVEL_PRIOR_SHARE * reach)
        quick_part = values - level
        return level + self._bridge(quick_part, self._correlation(quick_part)), level

    def _correlation(self, values: np.ndarray) -> float:
        """Of a zero-mean series from one step to the next, pooled over the stations."""
        squared_changes = np.abs(values[1:] - values[:-1]) ** 2
        mean_change = np.nansum(squared_changes) / max(np.isfinite(squared_changes).sum(), 1)
        variance = np.nansum(np.abs(values) ** 2) / max(self.known.sum(), 1)
        return float(np.clip(1 - mean_change / (2 * variance + 1e-12), LEAST_CORRELATION, MOST_CORRELATION))

    def _bridge(self, values: np.ndarray, correlation: float) -> np.ndarray:
        """The expectation of a zero-mean autoregressive series, given each gap's two ends."""
        with_start, with_end = (
            np.exp((steps * np.log(correlation)).clip(LEAST_LOG_CORRELATION))
            for steps in (self._back, self._ahead)
        )
        start = first_known(values[(self._time - self._back).clip(0), self._station], 0)
        end = first_known(values[(self._time + self._ahead).clip(max=len(values) - 1), self._station], 0)
        total = with_start * (1 - with_end**2) * start + with_end * (1 - with_start**2) * end
        bridged = values.copy()
        bridged[self._time, self._station] = total / (1 - (with_start * with_end) ** 2)
        return bridged
