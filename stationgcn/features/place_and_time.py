"""The features that every task uses: where a station is, whether it reports, the hour and the season."""

import numpy as np

from stationgcn.data.time_axis import DAY, EPOCH
from stationgcn.features.catalogue import Catalogue, Inputs, has_several_steps_a_day, stack
from stationgcn.features.situation import Situation, StationState
from stationgcn.read.columns.names import COORDINATES

DAYS_PER_YEAR = 365.25
# With a shorter record, the season would only tell the network the date of each training case.
LEAST_RECORD_FOR_SEASONS = 550 * DAY

PLACE_AND_TIME = Catalogue[Situation]()
feature = PLACE_AND_TIME.feature


@feature("position")
def position(situation: Situation) -> Inputs:
    """Kilometres from the network's centre, along the Earth's three axes. [axis, 1, station]"""
    graph = situation.neighbours.graph
    position_km = graph.ground_km - graph.ground_km[graph.trained].mean(axis=0)
    return position_km.T[:, None]


@feature("elevation")
def elevation(situation: Situation) -> Inputs:
    """Metres above the network's mean, the closest neighbours and the region. [3, 1, station]"""
    neighbours = situation.neighbours
    height = neighbours.graph.elevation.astype(np.float32)[None]
    return stack(
        height - height[0, neighbours.graph.trained].mean(),
        height - neighbours.inverse_distance_mean(height),
        height - neighbours.plain_mean(height),
    )


@feature("station_attributes")
def station_attributes(situation: Situation) -> Inputs:
    """The other numbers of the stations' table, less the network's mean. [attribute, 1, station]"""
    attributes = situation.record.sites[:, len(COORDINATES) :]
    of_trained = np.ma.masked_invalid(attributes[situation.neighbours.graph.trained])
    return (attributes - of_trained.mean(axis=0).filled(np.nan)).T[:, None]


@feature("station_state")
def station_state(situation: Situation) -> Inputs:
    """Whether the station is stale, and whether it is new. [2, sample, station]"""
    return stack(situation.state == StationState.STALE, situation.state == StationState.NEW)


@feature("time_of_day", when=has_several_steps_a_day)
def time_of_day(situation: Situation) -> Inputs:
    """The first two harmonics of the mean solar time. [harmonic, sample, station]"""
    longitude = situation.record.sites[:, 1]
    solar_day = (_days_since_1970(situation) % 1 + longitude / 360).astype(np.float32)
    return np.exp(2j * np.pi * stack(solar_day, 2 * solar_day))


def _has_several_seasons(situation: Situation) -> bool:
    times = situation.record.times
    return bool(times[-1] - times[0] >= LEAST_RECORD_FOR_SEASONS)


@feature("time_of_year", when=_has_several_seasons)
def time_of_year(situation: Situation) -> Inputs:
    """The annual harmonic. [sample, 1]"""
    return np.exp(2j * np.pi * _days_since_1970(situation) / DAYS_PER_YEAR)


def _days_since_1970(situation: Situation) -> np.ndarray:
    """[sample, 1]"""
    return ((situation.clock_time - EPOCH) / DAY)[:, None]
