"""`task: forecast`. A sample is every step to the horizon; the first guess is persistence."""

from typing import ClassVar, Self

import numpy as np

from stationgcn.data.time_axis import SECOND
from stationgcn.features.forecast.completion import REMEMBERED_DAYS
from stationgcn.features.forecast.inputs import CATALOGUE
from stationgcn.features.forecast.issue import Issue, lookback
from stationgcn.features.situation import Samples
from stationgcn.features.timing import Timing
from stationgcn.tasks.hiding import LOST_RUNS
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Background


class Forecast(Task[Issue]):
    catalogue = CATALOGUE
    window_feature = "recent_values"
    first_guesses: ClassVar = {"persistence": Issue}
    baselines = ("persistence", "yesterday")

    @property
    def outputs(self) -> int:
        return int(self.timing.horizon // self.axis.step)

    @staticmethod
    def lookback(timing: Timing) -> np.timedelta64:
        return lookback(timing)

    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        """An issue at every step, until the last observation is known.

        An `end` beyond that gives issues for one more window. A range that starts later still gives its
        first issue, for as long as the stations are remembered.
        """
        axis = self.axis
        first, last = axis.step_at(self.record.times[[0, -1]]) + axis.steps_in(self.timing.observation_delay)
        if start is not None:
            first = max(first, axis.step_at(start - SECOND) + 1)
        if end is not None:
            a_window_on = last + self.timing.window_steps
            last_remembered = last + axis.steps_in(REMEMBERED_DAYS * axis.day)
            late_start = min(first, last_remembered)
            last = min(axis.step_at(end), max(a_window_on, late_start))
        issues = np.arange(first, last + 1)
        return Samples(axis.time_of(issues), axis.time_of(issues[:, None] + self._steps_ahead))

    def background(self, issue: Issue) -> Background:
        silent_steps = np.maximum(issue.age, issue.run_is_lost[:, None])  # a lost run counts as one
        *_, over_the_week = issue.log_variability
        return Background(
            first_guess=self._at_every_output(issue.first_guess),
            error_floor=self.error_in_silence(silent_steps, self._steps_ahead),
            recent_error=self.network_error(over_the_week),
            state=issue.state,
            out_of_range=self._out_of_range(issue),
            wanted=np.ones(issue.shape, bool),
        )

    def baseline_values(self, issue: Issue) -> list[np.ndarray]:
        persistence = self._at_every_output(self.transform.inverse(issue.first_guess))
        yesterday = np.moveaxis(issue.target_series[issue.same_hour_last_known], 0, -1)
        return [persistence, self.transform.inverse(yesterday)]

    def for_training(self, samples: Samples, rng: np.random.Generator) -> Self:
        """Now and then the weather model's runs are hidden too."""
        task = super().for_training(samples, rng)
        if self.record.forecast and rng.random() < LOST_RUNS:
            return self.on(task.record.without_runs())
        return task

    @property
    def _steps_ahead(self) -> np.ndarray:
        """[output]"""
        return np.arange(1, self.outputs + 1)

    def _at_every_output(self, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values[..., None], (*values.shape, self.outputs))

    def _out_of_range(self, issue: Issue) -> np.ndarray:
        """Whether any latest observation, or any value of the newest run, is unlike those of training."""
        transforms, out_of_range = self.record.transforms, np.zeros(issue.shape, bool)
        for variable, transform in transforms.observed.items():
            out_of_range |= transform.is_out_of_range(self.record.observed(variable, issue.times[issue.now]))
        for predictor, transform in transforms.forecast.items():
            values = transform.unbounded_inverse(transform.from_departure(issue.newest_run[predictor]))
            out_of_range |= transform.is_out_of_range(values).any(axis=0)
        return out_of_range
