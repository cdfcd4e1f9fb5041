"""Finding a lasting step in a daily series, such as a forecast's bias.

This is Box and Tiao's intervention analysis. Each day is predicted from the two before it, by a regression
that is fitted up to the supposed step. A step shows in what that prediction misses, the innovations.
"""

import numpy as np
from scipy.special import stdtr

from stationgcn.evaluate.significance import LEAST_DAYS

LAGS = 2  # days before, from which a day is predicted
COEFFICIENTS = 1 + LAGS  # a constant, and one for each lag

# These tell a step from a spell of bad forecasts, as the spell starts and as it ends.
LEAST_LASTING_SHARE = 1 / 3  # of the step, that every day since must show
ORDINARY_DAYS = 3  # just before the step, whose innovations must be ordinary
MOST_ORDINARY_INNOVATION = 4  # standard deviations


def lasting_step(daily: np.ndarray, age_days: int) -> tuple[np.ndarray, np.ndarray]:
    """[series] twice: the size of a step `age_days` before the end, and the chance of one so large.

    `daily` is [day, series], with NaN for a missing day. The chance is 1 if the step has not lasted, if a day
    since is missing, or if too few days came before it.
    """
    before, since = slice(None, -age_days), slice(-age_days, None)
    predictors = np.stack([np.ones_like(daily[LAGS:]), daily[1:-1], daily[:-2]], axis=-1)
    usable = np.isfinite(predictors).all(axis=-1) & np.isfinite(daily[LAGS:])  # [day, series]
    predictors = np.where(usable[..., None], predictors, 0)  # [day, series, coefficient]
    predictand = np.where(usable, daily[LAGS:], 0)

    coefficients = _least_squares(predictors[before], predictand[before])
    innovation = predictand - (predictors * coefficients).sum(axis=-1)
    fitted_days = usable[before].sum(axis=0)
    degrees_of_freedom = fitted_days - COEFFICIENTS

    with np.errstate(all="ignore"):  # series with too few days
        innovation_variance = (innovation[before] ** 2).sum(axis=0) / degrees_of_freedom
        response = _response_to_unit_step(coefficients, age_days) * usable[since]
        response_squares = (response**2).sum(axis=0)
        size = (response * innovation[since]).sum(axis=0) / response_squares

        variance_from_noise = innovation_variance / response_squares
        variance_from_constant = (
            innovation_variance / fitted_days * (response.sum(axis=0) / response_squares) ** 2
        )
        t_statistic = size / np.sqrt(variance_from_noise + variance_from_constant)
        chance = 2 * stdtr(degrees_of_freedom, -np.abs(t_statistic))

        departure = daily[since] - _continuation(daily[before], coefficients, age_days)
        lasted = (departure / size > LEAST_LASTING_SHARE).all(axis=0)
        just_before = innovation[before][-ORDINARY_DAYS:]
        was_ordinary = (just_before**2 < MOST_ORDINARY_INNOVATION**2 * innovation_variance).all(axis=0)

    is_step = lasted & was_ordinary & (fitted_days >= LEAST_DAYS) & np.isfinite(chance)
    return size, np.where(is_step, chance, 1)


def _least_squares(predictors: np.ndarray, predictand: np.ndarray) -> np.ndarray:
    """[series, coefficient] from [day, series, coefficient] and [day, series]."""
    normal_matrix = np.einsum("dsi,dsj->sij", predictors, predictors)
    right_side = np.einsum("dsi,ds->si", predictors, predictand)
    return np.einsum("sij,sj->si", np.linalg.pinv(normal_matrix), right_side)


def _response_to_unit_step(coefficients: np.ndarray, days: int) -> np.ndarray:
    """[day, series]: what a step of 1 adds to the innovations. They shrink as the lags take the step in."""
    _, lag_one, lag_two = coefficients.T
    response = np.ones((days, len(coefficients)))
    response[1:] -= lag_one
    response[2:] -= lag_two
    return response


def _continuation(past: np.ndarray, coefficients: np.ndarray, days: int) -> np.ndarray:
    """[day, series]: how the `past` would have gone on with no step."""
    constant, lag_one, lag_two = coefficients.T
    course = list(past[-LAGS:])
    for _ in range(days):
        course.append(constant + lag_one * course[-1] + lag_two * course[-2])
    return np.array(course[LAGS:])
