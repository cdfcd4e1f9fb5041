"""The regular time axis of the observations. Times and durations are NumPy's, in whole seconds."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

NO_TIME = np.timedelta64(0, "s")
SECOND = np.timedelta64(1, "s")
DAY = np.timedelta64(86400, "s")
EPOCH = np.datetime64(0, "s")


def in_seconds(duration: timedelta | None) -> np.timedelta64:
    """A setting's duration as NumPy's; zero if it is not set."""
    return NO_TIME if duration is None else np.timedelta64(duration, "s")


def between(times: np.ndarray, start: np.datetime64 | None, end: np.datetime64 | None) -> np.ndarray:
    """Which times lie from `start` to `end`, ends included. `None` leaves a side open."""
    inside = ~np.isnat(times)
    if start is not None:
        inside &= times >= start
    if end is not None:
        inside &= times <= end
    return inside


@dataclass(frozen=True)
class TimeAxis:
    """Steps are numbered from 1970, so that a step has the same number in every Dataset."""

    step: np.timedelta64
    offset: np.timedelta64  # of step 0 from 1970-01-01 00:00

    @property
    def resolves_the_day(self) -> bool:
        return bool(self.step < DAY)

    @property
    def day(self) -> np.timedelta64:
        """The unit of memories and lead times. Where a step is longer than a day, it counts as the day."""
        return max(self.step, DAY)

    @property
    def steps_per_day(self) -> int:
        return round(self.day / self.step)

    def steps_in(self, duration: np.timedelta64) -> int:
        """How many steps it takes to cover the duration."""
        return int(np.ceil(duration / self.step))

    def step_at(self, times: np.ndarray | np.datetime64) -> Any:
        """The number of the last step at or before each time."""
        return (times - EPOCH - self.offset) // self.step

    def time_of(self, steps: np.ndarray) -> np.ndarray:
        return EPOCH + self.offset + steps * self.step
