"""The features of `forecast`. Each returns [input, sample, station] unless it says otherwise."""

import numpy as np

from stationgcn.data.missing import first_known
from stationgcn.data.time_axis import DAY, EPOCH
from stationgcn.features.catalogue import (
    Catalogue,
    Inputs,
    has_several_steps_a_day,
    is_target,
    observed_variables,
    predictors,
    stack,
)
from stationgcn.features.forecast.completion import USUAL_DAYS
from stationgcn.features.forecast.issue import LONGEST_CHANGE_STEPS, Issue, thinned
from stationgcn.features.neighbours import SECTOR_BEARINGS
from stationgcn.features.place_and_time import PLACE_AND_TIME

# Spans over which changes are taken, in steps.
TENDENCY_STEPS = 3  # as the pressure tendency of hourly reports
CHANGE_STEPS = (1, TENDENCY_STEPS, 6, 12)  # of every variable, besides a day
SECTOR_CHANGE_STEPS = (1, 6)  # of the target, in each sector
FURTHER_CHANGE_STEPS = (2, 4, 9, LONGEST_CHANGE_STEPS)  # of the target, in the region, besides two days

# Long horizons are described at so many valid times, which bounds the count of inputs.
DAILY_COURSE_OUTPUTS = 12
SUN_OUTPUTS = 6

EARTH_TILT = 0.409  # radians
DAYS_FROM_SOLSTICE_TO_NEW_YEAR = 10
TROPICAL_YEAR_DAYS = 365.2422

CATALOGUE = Catalogue[Issue]()
feature = CATALOGUE.feature


# The station's own record of the target


@feature("recent_values")
def recent_values(issue: Issue) -> Inputs:
    """The window before the latest value, less that value, oldest first."""
    steps = issue.now - 1 - issue.timing.window_lags[:, None]
    return issue.transform.difference(issue.target_series[steps], issue.first_guess)


@feature("age_of_latest_value")
def age_of_latest_value(issue: Issue) -> Inputs:
    """The logarithm of the steps since the last measurement. [sample, station]"""
    return np.log1p(issue.age)


@feature("daily_course")
def daily_course(issue: Issue) -> Inputs:
    """What the coming hours brought yesterday and over the week, and the week's level less today's."""
    series, day = issue.target_series, issue.axis.steps_per_day
    coming_hours = thinned(issue.same_hour_last_known[:day], DAILY_COURSE_OUTPUTS)
    courses, levels = [], []
    for days_back in range(USUAL_DAYS):
        at_this_hour = series[issue.now - (days_back + 1) * day]
        courses.append(issue.transform.difference(series[coming_hours - days_back * day], at_this_hour))
        levels.append(issue.transform.difference(at_this_hour, issue.first_guess))
    return stack(courses[0], np.mean(courses, axis=0), np.mean(levels, axis=0))


@feature("variability")
def variability(issue: Issue) -> Inputs:
    """How much the series has moved from step to step: just now, over the day and over the week."""
    return issue.log_variability


# Every observed variable, here and around


@feature("variability_among_neighbours", for_each=observed_variables, when=is_target)
def variability_among_neighbours(issue: Issue, variable: str) -> Inputs:
    """How much the region's stations differ in level and tendency, as they do near a front or in showers."""
    own = _level_and_tendency(issue, variable)
    from_region = own - first_known(issue.neighbours.plain_mean(own), 0)
    return issue.log_size(issue.neighbours.plain_mean(np.abs(from_region)))


@feature("level_and_changes", for_each=observed_variables)
def level_and_changes(issue: Issue, variable: str) -> Inputs:
    """The latest value, and its changes over a few steps and over a day."""
    return stack(issue.latest(variable), issue.changes(variable, [*CHANGE_STEPS, issue.axis.steps_per_day]))


@feature("neighbour_weather", for_each=observed_variables)
def neighbour_weather(issue: Issue, variable: str) -> Inputs:
    """How level and tendency differ in each sector, in the region and upwind: the weather on its way."""
    neighbours = issue.neighbours
    own = _level_and_tendency(issue, variable)
    gradients = first_known(neighbours.sector_means(own) - own, 0)
    with_daily_change = stack(own, issue.changes(variable, [issue.axis.steps_per_day]))
    parts = [
        gradients,
        neighbours.plain_mean(with_daily_change) - with_daily_change,
        neighbours.inverse_distance_mean(issue.changes(variable, [1])),
    ]
    if (upwind := _upwind(issue)) is not None:
        parts.append((upwind[:, None] * gradients).sum(axis=0))
    if variable == issue.target:
        parts += _further_afield(issue, variable)
    return stack(*parts)


def _level_and_tendency(issue: Issue, variable: str) -> np.ndarray:
    return stack(issue.latest(variable), issue.changes(variable, [TENDENCY_STEPS]))


def _upwind(issue: Issue) -> np.ndarray | None:
    """[sector, sample, station]: 1 where the wind comes from, -1 where it goes to.

    The first observed direction is taken for the wind's. With none, there is no upwind.
    """
    for variable, transform in issue.record.transforms.observed.items():
        if transform.is_circular:
            direction = np.angle(issue.latest(variable))
            return np.cos(direction - SECTOR_BEARINGS[:, None, None]).astype(np.float32)
    return None


def _further_afield(issue: Issue, variable: str) -> list[np.ndarray]:
    """Gradients toward distant stations, and the neighbours' changes over more spans."""
    neighbours, day = issue.neighbours, issue.axis.steps_per_day
    own = _level_and_tendency(issue, variable)
    spans = [*CHANGE_STEPS, day, *FURTHER_CHANGE_STEPS, 2 * day]
    return [
        first_known(neighbours.sector_means(own, far=True) - own, 0),
        neighbours.sector_means(issue.changes(variable, SECTOR_CHANGE_STEPS)),
        neighbours.plain_mean(issue.changes(variable, spans)),
    ]


# The weather model, the place and the time


@feature("newest_run", for_each=predictors)
def newest_run(issue: Issue, variable: str) -> Inputs:
    """What the weather model gives for now and for the valid times.

    For the target that is less the first guess, and with whether the run covers the first and last of them.
    """
    departures = issue.newest_run[variable]
    if variable != issue.target:
        return departures
    values = issue.record.transforms.forecast[variable].from_departure(departures)
    covers_first, covers_last = np.isfinite(departures[[1, -1]])
    return stack(issue.transform.difference(values, issue.first_guess), covers_first, covers_last)


CATALOGUE.include(PLACE_AND_TIME)


@feature("sun_height", when=has_several_steps_a_day)
def sun_height(issue: Issue) -> Inputs:
    """The sine of the sun's elevation, now and at the valid times; zero at night."""
    times = np.vstack([issue.times[issue.now], thinned(issue.samples.valid_time.T, SUN_OUTPUTS)])
    days = ((times - EPOCH) / DAY)[..., None]
    latitude, longitude = np.radians(issue.record.sites[:, :2].T).astype(np.float32)

    since_solstice = 2 * np.pi * (days + DAYS_FROM_SOLSTICE_TO_NEW_YEAR) / TROPICAL_YEAR_DAYS
    declination = (-EARTH_TILT * np.cos(since_solstice)).astype(np.float32)
    hour_angle = (2 * np.pi * (days % 1 - 0.5)).astype(np.float32) + longitude
    seasonal_part = np.sin(latitude) * np.sin(declination)
    daily_part = np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)
    return (seasonal_part + daily_part).clip(0)
