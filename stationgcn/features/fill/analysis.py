"""A record completed by classical means: kriging in space, and interpolation of what that leaves in time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stationgcn.data.missing import first_known
from stationgcn.features.fill.interpolation import Gaps
from stationgcn.features.fill.kriging import kriging_weights
from stationgcn.features.neighbours import Neighbours, weighted_mean, weighted_sum

ROUNDS = 3  # in which completed neighbours improve each other
# To start with, a gap trusts its own station over its neighbours, less by a factor of e every so many steps.
OWN_RECORD_STEPS = 6
MOST_FADING_STEPS = 200  # further into a gap, a weight that fades would underflow in float32

# The lapse rate is drawn toward zero as if these had been added to the stations' squared height differences:
LAPSE_PRIOR_SHARE = 0.1  # of what the best-observed time has
LAPSE_PRIOR_M = 300  # and one station so much higher than its neighbours


@dataclass(frozen=True)
class Analysis:
    """All are [time, station], as departures. `complete = kriged + slow_offset + quick_offset`."""

    measured: np.ndarray  # with NaN
    gaps: Gaps
    complete: np.ndarray
    kriged: np.ndarray  # from the completed neighbours, without the station itself
    slow_offset: np.ndarray  # how the station usually differs from that, about then
    quick_offset: np.ndarray  # and how it differs beyond that
    from_own_record: np.ndarray  # interpolated in time alone
    measured_weight: np.ndarray  # the share of the kriging weight that lies on measured values


def analyse(measured: np.ndarray, neighbours: Neighbours, slow_steps: int) -> Analysis:
    """Everything is estimated from `measured` itself, so a new station's record counts at once.

    The slow offset is a mean over `slow_steps` either side.
    """
    gaps = Gaps(np.isfinite(measured))
    weights = kriging_weights(measured, neighbours.graph)

    from_own_record, _ = gaps.interpolate(measured, slow_steps)
    station_mean = gaps.mean(measured)
    anomaly = measured - station_mean
    around = first_known(weighted_mean(weights, anomaly), neighbours.inverse_distance_mean(anomaly))
    to_known = np.minimum(gaps.since_known, gaps.until_known).clip(max=MOST_FADING_STEPS)
    own_share = np.exp(-to_known / np.float32(OWN_RECORD_STEPS))
    blend = own_share * from_own_record + (1 - own_share) * (station_mean + around)
    complete = first_known(measured, blend, from_own_record)

    for _ in range(ROUNDS):
        kriged = _krige(complete, weights, gaps.known, neighbours.graph.elevation)
        offset, slow_offset = gaps.interpolate(measured - kriged, slow_steps)
        complete = kriged + offset
    return Analysis(
        measured=measured,
        gaps=gaps,
        complete=complete,
        kriged=kriged,
        slow_offset=slow_offset,
        quick_offset=offset - slow_offset,
        from_own_record=from_own_record,
        measured_weight=weighted_sum(weights, gaps.known.astype(np.float32)),
    )


def _krige(
    complete: np.ndarray, weights: sparse.csr_array, known: np.ndarray, elevation: np.ndarray
) -> np.ndarray:
    """The neighbours' weighted mean, moved to the station's height by the lapse rate at that time."""
    kriged = weighted_sum(weights, complete)
    above_neighbours_m = (elevation * weights.sum(axis=1) - weights @ elevation).astype(np.float32)
    squares = known @ above_neighbours_m**2  # [time]
    products = (known * (complete - kriged)) @ above_neighbours_m
    lapse_rate = products / (squares + LAPSE_PRIOR_SHARE * squares.max() + LAPSE_PRIOR_M**2)
    return kriged + lapse_rate[:, None] * above_neighbours_m
