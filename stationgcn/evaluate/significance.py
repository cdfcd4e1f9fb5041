"""The one test of significance: is the mean of a daily series different from zero beyond chance?

Stations share their weather, so a whole day is one sample, however many cases it holds. Days in a row share
theirs too, so they count for fewer independent days. The test is Student's t, with the standard error of
that effective number of days.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95  # of an interval

LEAST_DAYS = 14  # with fewer, the autocorrelation cannot be told and there is no test
LEAST_OVERLAPS = 4  # nor is there unless the days last this many times as long as the forecasts overlap
LEAST_EFFECTIVE_DAYS = 2  # one goes to the mean, and at least one must be left for its standard error

# From one day to the next, in the allowance for red noise; longer memory is left to the window. At 0.9 a
# month could count as two days, and the alarms would miss errors of 5 °C.
MOST_AUTOCORRELATION = 0.7
# Autocorrelations are summed over this many times √days. With 1, intervals are too narrow where a lasting
# error lies under daily noise.
WINDOW_PER_ROOT_DAY = 2
WINDOW_PER_OVERLAP = 2  # or over this many overlaps, since the weights fall to zero at the window's end


@dataclass(frozen=True)
class MeanEstimate:
    """Arrays are [series]. Where there are too few days for a test, all but `mean` are NaN."""

    mean: np.ndarray
    standard_error: np.ndarray
    degrees_of_freedom: np.ndarray

    @property
    def margin(self) -> np.ndarray:
        """Half the width of the interval around `mean`, at `CONFIDENCE`."""
        return self.standard_error * stdtrit(self.degrees_of_freedom, (1 + CONFIDENCE) / 2)

    def sign(self, *, chance: float = (1 - CONFIDENCE) / 2) -> np.ndarray:
        """+1 or -1 where the mean is above or below zero beyond chance, 0 where not, NaN with no test.

        `chance` is how often a true mean of zero may give +1, and likewise -1. By default the sign is
        that of the interval, and 0 if the interval includes zero.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            t_statistic = np.abs(self.mean) / self.standard_error
        beyond_chance = stdtr(self.degrees_of_freedom, -t_statistic) < chance
        sign = np.where(beyond_chance, np.sign(self.mean), 0)
        return np.where(np.isnan(self.standard_error), np.nan, sign)


def estimate_mean(daily: np.ndarray, *, overlap_days: float | np.ndarray = 0) -> MeanEstimate:
    """The mean of each series in `daily` [day, series], and its uncertainty. NaN marks a missing day.

    `overlap_days`, one number or [series], is the longest lead: forecasts that are valid less than that
    apart were made without knowing the same weather, so their errors are alike.
    """
    present = np.isfinite(daily)
    days = present.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # series that are empty, or never vary
        mean = np.where(present, daily, 0).sum(axis=0) / days
        anomaly = np.where(present, daily - mean, 0)
        variance = (anomaly**2).sum(axis=0) / days
        # The first is the surer on short records; the second also sees memory that fades slowly.
        inflation = np.fmax(
            _inflation_from_lag_one(anomaly, present, variance),
            _inflation_from_window(anomaly, days, variance, overlap_days),
        )
    effective_days = np.maximum(days / inflation, LEAST_EFFECTIVE_DAYS)
    enough_days = days >= np.maximum(LEAST_DAYS, LEAST_OVERLAPS * overlap_days)
    standard_error = np.where(enough_days, np.sqrt(variance / (effective_days - 1)), np.nan)
    # Not the effective days: a month of persistent errors leaves so few that the t distribution's tails
    # would hide even gross harm from the alarms.
    degrees_of_freedom = np.where(enough_days, days - 1, np.nan)
    return MeanEstimate(mean, standard_error, degrees_of_freedom)


def _inflation_from_lag_one(anomaly: np.ndarray, present: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """[series]: the days that are worth one independent day, if the series is red noise. At least 1."""
    days = present.sum(axis=0)
    pairs = (present[1:] & present[:-1]).sum(axis=0)
    autocorrelation = _lagged_products(anomaly, 1) / pairs / variance
    autocorrelation += (1 + 3 * autocorrelation) / days  # what a sample of that length falls short by
    autocorrelation = np.nan_to_num(autocorrelation).clip(0, MOST_AUTOCORRELATION)
    return (1 + autocorrelation) / (1 - autocorrelation)


def _inflation_from_window(
    anomaly: np.ndarray, days: np.ndarray, variance: np.ndarray, overlap_days: float | np.ndarray
) -> np.ndarray:
    """[series]: the same from the autocorrelations at all lags in a window (Newey and West, 1987)."""
    window_days = np.maximum(WINDOW_PER_ROOT_DAY * np.sqrt(days), WINDOW_PER_OVERLAP * overlap_days)
    window_days = np.minimum(window_days, days / 2)
    inflation = np.ones(len(days))
    for lag in range(1, int(window_days.max(initial=0)) + 1):
        autocorrelation = _lagged_products(anomaly, lag) / days / variance
        weight = np.maximum(1 - lag / window_days, 0)
        inflation += 2 * weight * autocorrelation
    share_left_by_removing_the_mean = 1 - window_days / days
    return inflation / share_left_by_removing_the_mean


def _lagged_products(anomaly: np.ndarray, lag: int) -> np.ndarray:
    """[series]: the sum over days of each anomaly times that of `lag` days before."""
    return np.einsum("ds,ds->s", anomaly[lag:], anomaly[:-lag])
