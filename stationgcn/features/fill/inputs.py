"""The features of `fill`. Each returns [input, sample, station]."""

import numpy as np

from stationgcn.data.missing import first_known
from stationgcn.features.catalogue import (
    Catalogue,
    Inputs,
    has_several_steps_a_day,
    is_not_target,
    observed_variables,
    stack,
)
from stationgcn.features.fill.gap import Gap
from stationgcn.features.place_and_time import PLACE_AND_TIME
from stationgcn.features.timing import logarithmic_steps

LAGS_EACH_SIDE = 6  # at which the station's own series is read, out to half a window
OWN_TREND_STEPS = (1, 3)  # outward from a gap's ends
REGION_TREND_STEPS = (1, 3, 8)
REPORTING_LAGS = (-2, 0, 2)  # steps at which the neighbours' reports are counted
LONGEST_GAP_WINDOWS = 20  # longer gaps are all alike

CATALOGUE = Catalogue[Gap]()
feature = CATALOGUE.feature


# Other estimates of the value, each less the first guess


@feature("values_either_side")
def values_either_side(gap: Gap) -> Inputs:
    """The station's completed series before and after, oldest first."""
    lags = logarithmic_steps(max(gap.timing.window_steps // 2, 1), LAGS_EACH_SIDE)
    return _less_first_guess(gap, gap.at_lags(gap.analysis.complete, np.concatenate([-lags[::-1], lags])))


@feature("interpolation_in_time")
def interpolation_in_time(gap: Gap) -> Inputs:
    """From the station's own record alone: on a straight line, and reverting to its level."""
    analysis = gap.analysis
    return _less_first_guess(gap, gap.on_line(analysis.measured), analysis.from_own_record[gap.now])


@feature("neighbour_values")
def neighbour_values(gap: Gap) -> Inputs:
    """Means of the neighbours' measurements, and of their completed series."""
    measured = gap.analysis.measured[gap.now]
    return _less_first_guess(
        gap,
        gap.neighbours.inverse_distance_mean(measured),
        gap.neighbours.plain_mean(measured),
        *(mean[gap.now] for mean in gap.field.neighbour_means),
    )


def _less_first_guess(gap: Gap, *departures: np.ndarray) -> Inputs:
    return gap.transform.difference(gap.transform.from_departure(stack(*departures)), gap.first_guess)


@feature("level")
def level(gap: Gap) -> Inputs:
    """The first guess, here and as the network's mean, for errors that depend on it."""
    here = gap.analysis.complete[gap.now]
    return stack(here, first_known(gap.neighbours.network_mean(here), here))


# The station's own record


@feature("offset_from_neighbours")
def offset_from_neighbours(gap: Gap) -> Inputs:
    """What the first guess adds to the kriged value: the quick part, a step either side too, and the slow."""
    return stack(gap.at_lags(gap.analysis.quick_offset, [-1, 0, 1]), gap.analysis.slow_offset[gap.now])


@feature("offsets_at_gap_ends")
def offsets_at_gap_ends(gap: Gap) -> Inputs:
    """The quick offset at each end; then that and its trends, fading into the gap."""
    offset = gap.analysis.quick_offset
    at_ends = gap.at_ends(offset)
    trends = [gap.at_ends(offset, further) - at_ends for further in OWN_TREND_STEPS]
    return stack(at_ends, *(part * gap.nearness_of_ends for part in (at_ends, *trends)))


@feature("trends_at_gap_ends")
def trends_at_gap_ends(gap: Gap) -> Inputs:
    """How the series was moving toward the gap at each end, fading into the gap."""
    series = gap.analysis.complete
    trends = [gap.at_ends(series) - gap.at_ends(series, further) for further in OWN_TREND_STEPS]
    return stack(*(trend * gap.nearness_of_ends for trend in trends))


@feature("place_in_gap")
def place_in_gap(gap: Gap) -> Inputs:
    """How far away each end is, whether there is a gap at all, and how far through it the time lies."""
    steps = gap.steps_to_ends.clip(max=LONGEST_GAP_WINDOWS * gap.timing.window_steps)
    nearness_of_middle = gap.progress * (1 - gap.progress)
    return stack(
        np.log1p(steps, dtype=np.float32),
        gap.nearness_of_ends,
        gap.is_measured,
        gap.progress,
        nearness_of_middle,
    )


@feature("size_of_offsets")
def size_of_offsets(gap: Gap) -> Inputs:
    """The log size of kriging's errors about this time, here and at the closest neighbours."""
    near_this_time, over_longer = gap.offset_sizes
    just_now = np.abs(gap.analysis.quick_offset[gap.now])
    around = gap.neighbours.inverse_distance_mean(stack(near_this_time, just_now))
    return gap.log_size_of(stack(near_this_time, over_longer, around))


# The neighbours during the gap


@feature("neighbours_reporting")
def neighbours_reporting(gap: Gap) -> Inputs:
    """How much of the kriged value rests on measurements, and the share of neighbours that measured."""
    reporting = gap.neighbours.plain_mean(gap.is_measured.astype(np.float32))
    return stack(gap.at_lags(gap.analysis.measured_weight, REPORTING_LAGS), reporting)


@feature("neighbour_course")
def neighbour_course(gap: Gap) -> Inputs:
    """How far the neighbours stray from a straight line across the station's gap."""
    return stack(*(gap.off_line(series) for series in (gap.analysis.kriged, *gap.field.neighbour_means)))


@feature("neighbour_trends")
def neighbour_trends(gap: Gap) -> Inputs:
    """The region's trends at the gap's ends and its change since; each sector's over a step either way."""
    region = gap.field.region_mean
    at_ends = gap.at_ends(region)
    return stack(
        *(gap.at_ends(region, further) - at_ends for further in REGION_TREND_STEPS),
        at_ends - region[gap.now],
        *(gap.at_lags(sector, [-1, 1]) - sector[gap.now] for sector in gap.field.sector_means),
    )


# Series that the target may follow, each as it is and as it strays from a line across the gap


@feature("usual_daily_course", when=has_several_steps_a_day)
def usual_daily_course(gap: Gap) -> Inputs:
    """The station's usual departure from its daily mean at this hour."""
    return _value_and_off_line(gap, gap.field.daily_course)


@feature("usual_daily_offset", when=has_several_steps_a_day)
def usual_daily_offset(gap: Gap) -> Inputs:
    """The station's usual offset from its neighbours at this hour."""
    return _value_and_off_line(gap, gap.field.daily_offset)


@feature("other_variable_offset", for_each=observed_variables, when=is_not_target)
def other_variable_offset(gap: Gap, variable: str) -> Inputs:
    """How another variable at the station differs from the closest neighbours'."""
    return _value_and_off_line(gap, gap.field.other_variables[variable])


def _value_and_off_line(gap: Gap, series: np.ndarray) -> Inputs:
    return stack(series[gap.now], gap.off_line(series))


CATALOGUE.include(PLACE_AND_TIME)
