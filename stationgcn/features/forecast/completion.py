"""Filling the gaps of a series from its past alone, so that a forecast can start from every station."""

import numpy as np

from stationgcn.data.missing import first_known
from stationgcn.data.series import carry_forward, moving_mean, steps_since
from stationgcn.features.record import Record

USUAL_DAYS = 7  # that make a station's usual offset from its neighbours, and its usual daily course
REMEMBERED_DAYS = 21  # for which a silent station's offset is kept
OFFSET_HALF_LIFE_DAYS = 0.25  # with which its last offset gives way to the usual one
OLDEST_OFFSET_STEPS = 400  # older offsets fade no further, which would underflow in float32


def complete_from_past(values: np.ndarray, record: Record) -> np.ndarray:
    """[time, station] of departures. A gap gets the neighbours' mean, plus the station's offset from it."""
    neighbours, axis = record.neighbours, record.timing.axis
    day = axis.steps_in(axis.day)
    has_gaps = ~np.isfinite(values).all(axis=0)
    known = np.isfinite(values[:, has_gaps])

    around = first_known(neighbours.inverse_distance_mean(values), neighbours.network_mean(values))
    around = first_known(carry_forward(around[:, has_gaps], day), 0)

    offset = values[:, has_gaps] - around
    usual_offset = np.where(known, moving_mean(offset, USUAL_DAYS * day), np.nan)
    usual_offset = first_known(carry_forward(usual_offset, REMEMBERED_DAYS * day), 0)
    last_offset = first_known(carry_forward(offset, REMEMBERED_DAYS * day), 0)

    half_life = np.float32(max(OFFSET_HALF_LIFE_DAYS * day, 1))
    freshness = np.exp2(-steps_since(known).clip(max=OLDEST_OFFSET_STEPS) / half_life)
    complete = values.copy()
    complete[:, has_gaps] = around + usual_offset + freshness * (last_offset - usual_offset)
    return complete
