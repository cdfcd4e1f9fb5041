"""When things are known, and how far a sample looks back and ahead."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stationgcn.config.schema import Duration, Section
from stationgcn.config.settings import Settings
from stationgcn.data.time_axis import TimeAxis, in_seconds

MOST_WINDOW_INPUTS = 32  # a longer window is thinned out with age
SPARE_STEPS = 2  # in a lookback, for issue times and delays that fall between steps


class RunSchedule(Section):
    """The weather model's runs as training met them."""

    leads: tuple[Duration, ...]
    interval: Duration  # the usual time between runs


@dataclass(frozen=True)
class Timing:
    axis: TimeAxis
    window: np.timedelta64  # the recent past that the network sees
    horizon: np.timedelta64
    observation_delay: np.timedelta64  # from an observation's time until it is known
    forecast_delay: np.timedelta64  # from a run's issue time until it is known
    run_interval: np.timedelta64
    trained_leads: np.ndarray  # [lead] of the runs in training

    @classmethod
    def of(cls, axis: TimeAxis, runs: RunSchedule, settings: Settings) -> Self:
        return cls(
            axis,
            window=in_seconds(settings.window),
            horizon=in_seconds(settings.horizon),
            observation_delay=in_seconds(settings.delay),
            forecast_delay=in_seconds(settings.forecast_delay),
            run_interval=in_seconds(runs.interval),
            trained_leads=np.array(runs.leads, "timedelta64[s]"),
        )

    @property
    def window_steps(self) -> int:
        return self.axis.steps_in(self.window)

    @property
    def window_lags(self) -> np.ndarray:
        """Steps back through the window, oldest first and ending with 0."""
        if self.window_steps <= MOST_WINDOW_INPUTS:
            return np.arange(self.window_steps)[::-1]
        return (logarithmic_steps(self.window_steps, MOST_WINDOW_INPUTS) - 1)[::-1]

    def latest_known_step(self, issue_times: np.ndarray) -> np.ndarray:
        """The step of the newest observation that can be known at each issue time."""
        return self.axis.step_at(issue_times - self.observation_delay)


def logarithmic_steps(last: int, count: int) -> np.ndarray:
    """At most `count` whole numbers from 1 to `last`, dense at first and then ever sparser."""
    return np.unique(np.geomspace(1, last, count).round().astype(int))
