"""Running means over earlier runs of a weather model, from what was known at each issue time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stationgcn.data.missing import first_known, ratio
from stationgcn.data.time_axis import DAY, NO_TIME
from stationgcn.features.neighbours import Neighbours
from stationgcn.features.timing import Timing

# Errors are averaged with five memories, named by their index. USUAL is that of the running bias itself.
HALF_LIVES_DAYS = np.array([1.5, 4, 12, 40, 400])
QUICKEST, QUICK, USUAL, SLOW, SLOWEST = range(len(HALF_LIVES_DAYS))
ANOMALY_MEMORIES = [QUICKEST, QUICK]  # of the means that a predictor's anomalies depart from

# How far back runs are read: enough for the longest memory where runs are daily, and less where they are
# more frequent, which bounds the work.
REMEMBERED_RUNS = 400
LEAST_REMEMBERED_DAYS, MOST_REMEMBERED_DAYS = 60, 400

# Bias depends on the time of day, so a run issued 12 hours apart in the day has its weight halved so often.
OPPOSITE_HOUR_HALVINGS = 6
MOST_HALVINGS = 40  # smaller weights would underflow in float32

# A mean of few errors is drawn toward a prior, which counts as so many fresh errors:
PRIOR_WEIGHT = 1  # the station's long-term bias, for each memory; zero, for an anomaly
NEIGHBOURS_PRIOR_WEIGHT = 0.5  # the neighbours' bias, for the station's long-term bias
NETWORK_PRIOR_WEIGHT = 0.02  # the network's bias, for the neighbours'; zero, for the network's
NEXT_TO_NO_WEIGHT = 1e-3  # zero, for the size in the robust bias; it only keeps 0 / 0 at zero
UNKNOWN_ERROR_SIZE = 6  # in negligible sizes; it stands in until any station has an error


def remembered(timing: Timing) -> np.timedelta64:
    """How long before an issue time the oldest run lies that it reads."""
    day = timing.axis.day
    span = REMEMBERED_RUNS * timing.run_interval
    return np.clip(span, LEAST_REMEMBERED_DAYS * day, MOST_REMEMBERED_DAYS * day)


def run_weights(now: np.ndarray, runs: np.ndarray, lead: np.timedelta64, timing: Timing) -> np.ndarray:
    """[memory, sample, run], from the issue times of the samples and of earlier runs.

    A run counts once its observation is known, and counts more if it is recent and of the same hour.
    """
    age = now[:, None] - runs
    since_verified = age - lead - timing.observation_delay
    counts = (since_verified >= NO_TIME) & (age > NO_TIME) & (age <= remembered(timing))

    halvings = (since_verified / timing.axis.day).clip(0) / HALF_LIVES_DAYS[:, None, None]
    other_hour = (1 - np.cos(2 * np.pi * (age / DAY))) / 2  # 0 at the same hour, 1 at the opposite one
    halvings += OPPOSITE_HOUR_HALVINGS * other_hour
    return np.exp2(-halvings.clip(max=MOST_HALVINGS)).astype(np.float32) * counts


def error_sums(weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """[field of `ErrorSums`, memory, sample, station], from errors [run, station] with NaN."""
    known = np.isfinite(errors)
    errors = np.where(known, errors, 0)
    sizes = np.abs(errors)
    signed_roots = np.copysign(np.sqrt(sizes), errors)
    terms = known.astype(np.float32), errors, sizes, signed_roots
    return np.stack([_sum_over_runs(weights, term) for term in terms])


def anomalies(weights: np.ndarray, earlier: np.ndarray, current: np.ndarray) -> np.ndarray:
    """[memory, sample, station]: `current` less the running means of `earlier`, [run, station] with NaN."""
    weights, known = weights[ANOMALY_MEMORIES], np.isfinite(earlier)
    if known.all():
        total = _sum_over_runs(weights, earlier)
        weight = weights.sum(axis=-1, keepdims=True)
    else:
        total = _sum_over_runs(weights, np.where(known, earlier, 0))
        weight = _sum_over_runs(weights, known.astype(np.float32))
    return (weight * current - total) / (weight + PRIOR_WEIGHT)


def _sum_over_runs(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[memory, sample, run] and [run, station] → [memory, sample, station]"""
    memories, samples, runs = weights.shape
    return (weights.reshape(-1, runs) @ values).reshape(memories, samples, -1)


@dataclass(frozen=True)
class NeighbourBias:
    """[memory, sample, station] each: other stations' bias, where a longer record counts more."""

    closest: np.ndarray  # by inverse distance
    region: np.ndarray  # all neighbours alike
    network: np.ndarray


@dataclass(frozen=True)
class ErrorSums:
    """[memory, sample, station] each: weighted sums of a lead's past errors, observed less forecast."""

    weight: np.ndarray
    error: np.ndarray
    size: np.ndarray
    signed_root: np.ndarray

    @property
    def has_record(self) -> np.ndarray:
        """[sample, station]"""
        return self.weight[SLOWEST] > 0

    @property
    def long_term_size(self) -> np.ndarray:
        """[sample, station]: the raw forecast's mean absolute error; NaN with no record."""
        return ratio(self.size[SLOWEST], self.weight[SLOWEST])

    @cached_property
    def confidence(self) -> np.ndarray:
        """From 0 with no record toward 1 with a long one."""
        return self.weight / (self.weight + PRIOR_WEIGHT)

    def neighbour_bias(self, neighbours: Neighbours) -> NeighbourBias:
        confidence = np.where(self.has_record, self.confidence, np.nan)
        own = ratio(self.error, self.weight)
        total = neighbours.network_mean(own * confidence)
        network = first_known(total / (neighbours.network_mean(confidence) + NETWORK_PRIOR_WEIGHT), 0)

        local_part = (own - network) * confidence
        closest, region = (
            network + first_known(mean(local_part) / (mean(confidence) + NETWORK_PRIOR_WEIGHT), 0)
            for mean in (neighbours.inverse_distance_mean, neighbours.plain_mean)
        )
        return NeighbourBias(closest, region, np.broadcast_to(network, closest.shape))

    def bias(self, prior: np.ndarray) -> np.ndarray:
        """Each memory's mean error. With few errors it leans on the long-term one, and that on `prior`."""
        total = self.error[SLOWEST] + NEIGHBOURS_PRIOR_WEIGHT * prior
        long_term = total / (self.weight[SLOWEST] + NEIGHBOURS_PRIOR_WEIGHT)
        return (self.error + PRIOR_WEIGHT * long_term) / (self.weight + PRIOR_WEIGHT)

    def robust_bias(self) -> np.ndarray:
        """A bias that a few gross errors barely move: the mean signed root, times the root of the size."""
        mean_root = self.signed_root / (self.weight + PRIOR_WEIGHT)
        mean_size = self.size / (self.weight + NEXT_TO_NO_WEIGHT)
        return mean_root * np.sqrt(mean_size)

    def mean_size(self, neighbours: Neighbours, negligible: float) -> np.ndarray:
        """Each memory's mean absolute error. With few errors it leans on the long-term one."""
        own = self.long_term_size
        elsewhere = neighbours.plain_mean(own), neighbours.network_mean(own)
        long_term = first_known(own, *elsewhere, UNKNOWN_ERROR_SIZE * negligible)
        return (self.size + PRIOR_WEIGHT * long_term) / (self.weight + PRIOR_WEIGHT)
