"""What training settles before any weight is fitted. A model keeps it."""

from datetime import timedelta
from typing import Any, TypeVar

import numpy as np

from stationgcn.config.schema import Duration, Section
from stationgcn.config.settings import Settings
from stationgcn.data.dataset import Layout
from stationgcn.data.quality import Profile
from stationgcn.data.transform import Scale

Value = TypeVar("Value")
DAY = np.timedelta64(86400, "s")
DRIFT_STEPS = (1, 2, 3, 6, 12, 24, 48, 96)


def settled(value: Value | None) -> Value:
    if value is None:
        raise RuntimeError("a setting was used before training settled it")
    return value


def span(duration: timedelta | np.timedelta64 | None) -> np.timedelta64:
    return np.timedelta64(timedelta(0) if duration is None else duration, "s")


class Basis(Section):
    settings: Settings
    layout: Layout
    profile: Profile
    observed_scales: dict[str, Scale]
    forecast_scales: dict[str, Scale]
    leads: tuple[Duration, ...]  # of the forecasts in training
    issue_interval: Duration  # their usual spacing
    drift: tuple[float, ...]  # the target's mean absolute change over `DRIFT_STEPS` or more
    seasonal: bool  # whether training saw each season more than once

    @property
    def scale(self) -> Scale:
        """The target's."""
        return self.observed_scales[self.settings.target]

    @property
    def step(self) -> np.timedelta64:
        return span(self.layout.step)

    @property
    def cycle(self) -> np.timedelta64:
        """The unit in which memories are counted: a day, or the step if that is longer."""
        return max(self.step, DAY)

    def steps(self, duration: timedelta | np.timedelta64 | None) -> int:
        """How many steps cover the duration."""
        return int(np.ceil(span(duration) / self.step))

    def index(self, times: np.ndarray | np.datetime64) -> Any:
        """The number, counted from 1970, of the last step at or before each time."""
        return (times - np.datetime64(0, "s") - span(self.layout.offset)) // self.step

    def time(self, index: np.ndarray) -> np.ndarray:
        return np.datetime64(0, "s") + span(self.layout.offset) + index * self.step
