"""The weather as it was known at an issue time: each variable's series, and a weather model's newest run."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from stationgcn.data.series import moving_mean, position_in, steps_since
from stationgcn.data.time_axis import EPOCH
from stationgcn.features.forecast.completion import REMEMBERED_DAYS, USUAL_DAYS, complete_from_past
from stationgcn.features.situation import Situation, station_state
from stationgcn.features.timing import SPARE_STEPS, Timing

LONGEST_CHANGE_STEPS = 18  # the furthest that a feature reads back, where it counts in steps
SHORTEST_MEAN_STEPS = 5  # before the latest, in the quickest mean of changes
PREDICTOR_OUTPUTS = 4  # valid times at which the run's other variables are read; the target's, at all


def lookback(timing: Timing) -> np.timedelta64:
    """How far before its issue time a sample reads: what features read, and what completing that needs."""
    axis = timing.axis
    for_features = max(timing.window, (USUAL_DAYS + 1) * axis.day, LONGEST_CHANGE_STEPS * axis.step)
    for_completion = (REMEMBERED_DAYS + USUAL_DAYS + 1) * axis.day
    return for_features + for_completion + timing.observation_delay + SPARE_STEPS * axis.step


def thinned(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` entries of the first axis, evenly spaced and ending with the last."""
    spacing = int(np.ceil(len(values) / count))
    return values[(len(values) - 1) % spacing :: spacing]


class Issue(Situation):
    """Each sample is one issue time, with every step to the horizon. The first guess is persistence.

    A series is [time, station] over `times`. `now` and other steps are indices on that axis.
    """

    @property
    def clock_time(self) -> np.ndarray:
        return self.samples.issue_time

    @cached_property
    def _first_step(self) -> int:
        return self.axis.step_at(self.samples.issue_time.min() - lookback(self.timing))

    @cached_property
    def now(self) -> np.ndarray:
        """[sample]: the step of the latest observation that is known."""
        return self.timing.latest_known_step(self.samples.issue_time) - self._first_step

    @cached_property
    def times(self) -> np.ndarray:
        """[time]: all that any of the samples reads."""
        return self.axis.time_of(self._first_step + np.arange(self.now.max() + 1))

    @cached_property
    def same_hour_last_known(self) -> np.ndarray:
        """[output, sample]: the latest step known that has the hour of each valid time."""
        valid_step = self.axis.step_at(self.samples.valid_time).T - self._first_step
        days_back = np.ceil((valid_step - self.now) / self.axis.steps_per_day).astype(int)
        return valid_step - days_back * self.axis.steps_per_day

    # Observations

    @cached_property
    def series(self) -> dict[str, np.ndarray]:
        """Each observed variable as departures, with its gaps filled."""
        return {
            variable: complete_from_past(self.record.observed_departures(variable, self.times), self.record)
            for variable in self.record.transforms.observed
        }

    @cached_property
    def target_series(self) -> np.ndarray:
        """The target, transformed, with its gaps filled."""
        return self.transform.from_departure(self.series[self.target])

    @cached_property
    def first_guess(self) -> np.ndarray:
        return self.target_series[self.now]

    def latest(self, variable: str) -> np.ndarray:
        """A variable's latest departure."""
        return self.series[variable][self.now]

    def changes(self, variable: str, steps: Sequence[int]) -> np.ndarray:
        """[span, sample, station]: how much a variable has changed over each of the last so many steps."""
        return self.latest(variable) - self.series[variable][self.now - np.array(steps)[:, None]]

    @cached_property
    def log_variability(self) -> np.ndarray:
        """[(steps, day, week), sample, station]: the log mean absolute change from step to step."""
        series, day = self.target_series, self.axis.steps_per_day
        step_before = np.concatenate([series[:1], series[:-1]])
        sizes = np.abs(self.transform.difference(series, step_before))
        spans = SHORTEST_MEAN_STEPS, max(day, SHORTEST_MEAN_STEPS + 1), USUAL_DAYS * day
        return self.log_size(np.stack([moving_mean(sizes, steps)[self.now] for steps in spans]))

    @cached_property
    def age(self) -> np.ndarray:
        """Steps since the station's last measurement of the target; one more than is remembered, at most."""
        measured = np.isfinite(self.record.observed(self.target, self.times))
        return steps_since(measured)[self.now].clip(max=self._remembered_steps + 1)

    @cached_property
    def state(self) -> np.ndarray:
        return station_state(
            reported_lately=self.age < self.timing.window_steps,
            reported_ever=self.age <= self._remembered_steps,
        )

    @property
    def _remembered_steps(self) -> int:
        return self.axis.steps_in(REMEMBERED_DAYS * self.axis.day)

    # The weather model's newest run

    @cached_property
    def newest_run(self) -> dict[str, np.ndarray]:
        """Each predictor's departures, [time, sample, station]: at `now`, and then at valid times."""
        outputs = np.arange(1, len(self._run_leads))
        some_times = np.append(0, thinned(outputs, PREDICTOR_OUTPUTS))
        return {
            predictor: self._interpolated(predictor, slice(None) if predictor == self.target else some_times)
            for predictor in self.record.transforms.forecast
        }

    @cached_property
    def run_is_lost(self) -> np.ndarray:
        """[sample]: whether the project has a weather model, but no run that reaches the first valid time."""
        if not self.record.forecast:
            return np.zeros(len(self.samples), bool)
        return ~self._run_reaches[1]

    @cached_property
    def _run_index(self) -> np.ndarray:
        """[sample]: the newest run that is known; -1 where there is none."""
        known_by = self.samples.issue_time - self.timing.forecast_delay
        return np.searchsorted(self.record.issue_times, known_by, "right") - 1

    @cached_property
    def _run_leads(self) -> np.ndarray:
        """[time, sample]: that run's lead at `now`, and at each valid time."""
        times = np.vstack([self.times[self.now], self.samples.valid_time.T])
        return times - np.append(self.record.issue_times, EPOCH)[self._run_index]

    @cached_property
    def _run_reaches(self) -> np.ndarray:
        """[time, sample]"""
        return (self._run_index >= 0) & (self._run_leads <= self.timing.trained_leads[-1])

    def _interpolated(self, predictor: str, times: slice | np.ndarray) -> np.ndarray:
        """Linear in time between the leads of training. Before the first lead, that lead's value holds."""
        transform, leads = self.record.transforms.forecast[predictor], self.timing.trained_leads
        run = np.where(self._run_reaches[times], self._run_index, -1)
        place = np.interp(self._run_leads[times].astype(float), leads.astype(float), np.arange(len(leads)))

        def at(trained_lead: np.ndarray) -> np.ndarray:
            lead = position_in(self.record.leads, leads[trained_lead.astype(int)])
            return transform.to_departure(transform.forward(self.record.forecast_at(predictor, run, lead)))

        before, after = at(np.floor(place)), at(np.ceil(place))
        return before + (place % 1).astype(np.float32)[..., None] * (after - before)
