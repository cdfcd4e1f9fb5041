"""The features of `correct`. Each returns [input, sample, station] unless it says otherwise."""

import numpy as np

from stationgcn.data.missing import first_known, known_mean
from stationgcn.data.series import position_in
from stationgcn.features.catalogue import (
    Catalogue,
    Inputs,
    is_not_target,
    observed_variables,
    predictors,
    stack,
)
from stationgcn.features.correct.run import Run
from stationgcn.features.correct.running_bias import QUICK, QUICKEST, SLOW, SLOWEST, USUAL
from stationgcn.features.place_and_time import PLACE_AND_TIME

# The linear stage cannot multiply inputs, so those whose worth falls with the lead are also given damped.
DAILY_DECAY = 0.7  # the share of an anomaly that is left after a day of lead
OBSERVATION_HALF_LIFE_DAYS = 1  # of what the latest observation says about the valid time

SHORT_MEMORIES = [QUICKEST, QUICK, USUAL]
LONG_MEMORIES = [SLOW, SLOWEST]

CATALOGUE = Catalogue[Run]()
feature = CATALOGUE.feature


# The latest observations


@feature("recent_errors")
def recent_errors(run: Run) -> Inputs:
    """The errors through the window that the running bias does not explain, oldest first."""
    return run.window_errors


@feature("latest_observation")
def latest_observation(run: Run) -> Inputs:
    """The latest error, and the latest observation less the first guess, here and around; also faded."""
    error, surprise = own = _latest(run)
    around = stack(run.neighbours.inverse_distance_mean(own), run.neighbours.plain_mean(own))
    age_days = (run.valid_time - run.window_times[-1]) / run.axis.day
    fading = np.exp2(-age_days / OBSERVATION_HALF_LIFE_DAYS)[:, None].astype(np.float32)
    return stack(surprise, around, error * fading, surprise * fading, around * fading)


@feature("latest_observation_by_sector")
def latest_observation_by_sector(run: Run) -> Inputs:
    """The same two to the north, east, south and west, from where errors may be moving in."""
    return stack(run.neighbours.sector_means(_latest(run)))


def _latest(run: Run) -> np.ndarray:
    return stack(run.window_errors[-1], run.transform.difference(run.window[-1], run.debiased))


@feature("observed_anomaly", for_each=observed_variables, when=is_not_target)
def observed_anomaly(run: Run, variable: str) -> Inputs:
    """Another variable's latest observation, less its mean over the window. [sample, station]"""
    window = run.record.observed_departures(variable, run.window_times)
    return window[-1] - known_mean(window)


# The errors of earlier runs


@feature("running_bias")
def running_bias(run: Run) -> Inputs:
    """How quicker and more robust estimates differ from the running bias, and that bias itself."""
    quicker = run.biases[[QUICKEST, QUICK]]
    robust = run.robust_biases[[QUICK, USUAL]]
    return stack(quicker - run.bias, robust - run.bias, run.bias)


@feature("neighbour_bias")
def neighbour_bias(run: Run) -> Inputs:
    """The recent bias of the closest neighbours, the region and the network, less the station's."""
    around = run.neighbour_bias
    biases = stack(
        around.closest[SHORT_MEMORIES],
        around.region[SHORT_MEMORIES],
        around.network[SHORT_MEMORIES],
        run.neighbours.inverse_distance_mean(run.robust_biases[QUICK]),
    )
    return biases - run.bias


@feature("long_term_bias")
def long_term_bias(run: Run) -> Inputs:
    """The bias over a season and a year, here and around, as it differs from the network's."""
    biases = stack(
        run.biases[LONG_MEMORIES],
        run.neighbour_bias.closest[LONG_MEMORIES],
        run.neighbour_bias.region[LONG_MEMORIES],
        run.robust_biases[LONG_MEMORIES],
        run.neighbours.inverse_distance_mean(run.robust_biases[SLOW]),
    )
    return run.neighbours.less_network_mean(biases)


@feature("length_of_record")
def length_of_record(run: Run) -> Inputs:
    """How many errors the biases rest on, and whether the run has a value for the station."""
    confidence = run.past_errors.confidence
    beside_network = run.neighbours.less_network_mean(confidence[USUAL])
    return stack(confidence[QUICKEST], beside_network, np.isfinite(run.raw))


@feature("size_of_errors")
def size_of_errors(run: Run) -> Inputs:
    """The raw forecast's log mean absolute error: lately, here and in the region, and in the long term."""
    sizes = run.past_errors.mean_size(run.neighbours, run.transform.negligible)
    recent = sizes[[QUICKEST, USUAL]]
    in_region = first_known(run.neighbours.plain_mean(recent), recent)
    long_term = run.neighbours.less_network_mean(run.log_size(sizes[SLOWEST]))
    return stack(run.log_size(recent), run.log_size(in_region), long_term)


# The run itself


@feature("raw_forecast")
def raw_forecast(run: Run) -> Inputs:
    """The forecast of the target, for errors that depend on its level. [sample, station]"""
    return run.transform.to_departure(run.raw)


@feature("forecast_anomaly")
def forecast_anomaly(run: Run) -> Inputs:
    """The raw forecast less its running means, as it is and damped with lead."""
    return stack(run.target_anomaly, _damped(run, run.target_anomaly))


@feature("neighbour_forecast_anomaly")
def neighbour_forecast_anomaly(run: Run) -> Inputs:
    """That anomaly in the region, and its gradient toward each sector, which shows a front."""
    quickest = run.target_anomaly[0]
    gradients = run.neighbours.sector_means(quickest) - quickest
    return stack(run.neighbours.plain_mean(run.target_anomaly), gradients)


@feature("neighbour_first_guess")
def neighbour_first_guess(run: Run) -> Inputs:
    """How the first guess differs at the closest neighbours and in the region, as it is and damped."""
    own = run.transform.to_departure(run.debiased)
    around = stack(run.neighbours.inverse_distance_mean(own), run.neighbours.plain_mean(own))
    difference = run.transform.difference(run.transform.from_departure(around), run.debiased)
    return stack(difference, _damped(run, difference))


@feature("lead_time")
def lead_time(run: Run) -> Inputs:
    """The root of the lead in days, which errors roughly grow with. [sample, 1]"""
    return np.sqrt(run.lead_days)


@feature("predictor", for_each=predictors, when=is_not_target)
def predictor(run: Run, variable: str) -> Inputs:
    """Another variable of the run: its anomalies, and its value."""
    transform = run.record.transforms.forecast[variable]
    return stack(run.anomaly(variable), transform.to_departure(transform.forward(run.forecast(variable))))


CATALOGUE.include(PLACE_AND_TIME)


def _has_several_leads(run: Run) -> bool:
    return len(run.timing.trained_leads) > 1


@feature("other_runs_and_leads", when=_has_several_leads)
def other_runs_and_leads(run: Run) -> Inputs:
    """How the two runs before, and this run's adjacent leads, differ from the raw forecast; here and around.

    The earlier runs make a lagged ensemble, and the adjacent leads show an error of timing.
    """
    lead_spacing = np.diff(run.timing.trained_leads).min()
    last_run = _other_forecast(run, runs_back=1, valid_time=run.valid_time)
    run_before = _other_forecast(run, runs_back=2, valid_time=run.valid_time)
    earlier_lead = _other_forecast(run, runs_back=0, valid_time=run.valid_time - lead_spacing)
    later_lead = _other_forecast(run, runs_back=0, valid_time=run.valid_time + lead_spacing)
    differences = stack(last_run, run_before, earlier_lead, later_lead)
    return stack(
        differences,
        _damped(run, differences),
        run.neighbours.inverse_distance_mean(differences),
        run.neighbours.plain_mean(differences),
        run.neighbours.sector_means(stack(last_run, earlier_lead)),
    )


def _other_forecast(run: Run, *, runs_back: int, valid_time: np.ndarray) -> np.ndarray:
    """[sample, station]: what that run gave for that time, less the raw forecast."""
    other_run = run.run_index - runs_back
    lead = position_in(run.record.leads, valid_time - run.record.issue_times[other_run.clip(0)])
    forecast = run.transform.forward(run.record.forecast_at(run.target, other_run, lead))
    return run.transform.difference(forecast, run.raw)


@feature("bias_by_lead", when=_has_several_leads)
def bias_by_lead(run: Run) -> Inputs:
    """The running bias and its latest change, damped with lead."""
    return _damped(run, stack(run.bias, run.biases[QUICKEST] - run.bias))


@feature("ensemble_spread")
def ensemble_spread(run: Run) -> Inputs:
    """The root of the ensemble members' standard deviation. [sample, station]"""
    return np.sqrt(run.record.ensemble_spread[run.target][run.run_index, run.lead_index])


def _damped(run: Run, values: np.ndarray) -> np.ndarray:
    return values * DAILY_DECAY**run.lead_days
