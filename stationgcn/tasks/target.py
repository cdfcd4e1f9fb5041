"""What training settles about one target before any weight is fitted."""

import numpy as np

from stationgcn.config.rules import PredictionRules
from stationgcn.config.schema import Section
from stationgcn.data.missing import known_mean
from stationgcn.features.record import Record

PERSISTENCE_STEPS = (1, 2, 3, 6, 12, 24, 48, 96)  # ages at which the error of persistence is measured
MOST_STATIONS = 100  # that it is measured at


class PersistenceError(Section):
    """The mean absolute error of a value that is so many steps old, transformed."""

    steps: tuple[int, ...]
    errors: tuple[float, ...]

    def after(self, steps: np.ndarray) -> np.ndarray:
        return np.interp(steps, self.steps, self.errors)


class Target(Section):
    name: str
    first_guess: str  # a key of the task's `first_guesses`
    window_feature: str  # the feature that is the station's own series, for FuNet to convolve
    rules: PredictionRules
    persistence_error: PersistenceError


def persistence_error(record: Record, name: str) -> PersistenceError:
    transform = record.transforms.observed[name]
    some_stations = slice(None, None, record.station_count // MOST_STATIONS + 1)
    series = transform.forward(record.observed(name, record.times)[:, some_stations])
    mean_changes = [
        known_mean(np.abs(transform.difference(series[steps:], series[:-steps])).ravel())
        for steps in PERSISTENCE_STEPS
    ]
    # Each is at most that of any greater age, so that a daily cycle does not count as error.
    errors = np.fmin.accumulate(mean_changes[::-1])[::-1]
    # Ages beyond a short record take the last that was measured.
    errors = np.maximum.accumulate(np.nan_to_num(errors))
    return PersistenceError(steps=PERSISTENCE_STEPS, errors=tuple(errors.tolist()))
