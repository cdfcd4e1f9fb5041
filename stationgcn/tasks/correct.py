"""`task: correct`. A sample is one lead of one run; the first guess adds the station's running bias."""

from typing import ClassVar

import numpy as np

from stationgcn.data.missing import first_known, known_mean
from stationgcn.data.time_axis import between
from stationgcn.features.correct.inputs import CATALOGUE
from stationgcn.features.correct.run import Run
from stationgcn.features.correct.running_bias import remembered
from stationgcn.features.situation import Samples
from stationgcn.features.timing import SPARE_STEPS, Timing
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Background


class Correct(Task[Run]):
    catalogue = CATALOGUE
    window_feature = "recent_errors"
    first_guesses: ClassVar = {"running_bias": Run}
    baselines = ("raw", "running_bias")
    shown_baselines = ("raw",)
    main_table = "forecasts"
    delay_steps = 1  # a day's maximum is not known that morning

    @staticmethod
    def lookback(timing: Timing) -> np.timedelta64:
        window = timing.window + timing.observation_delay + SPARE_STEPS * timing.axis.step
        return max(remembered(timing), window)

    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        """Every lead that has a value of the target at some station."""
        runs = np.flatnonzero(between(self.record.issue_times, start, end))
        run, lead = np.nonzero(np.isfinite(self._raw[runs]).any(axis=-1))
        issue_time = self.record.issue_times[runs[run]]
        return Samples(issue_time, (issue_time + self.record.leads[lead])[:, None])

    def passed_samples(self) -> Samples:
        return self.samples()

    def covered(self, samples: Samples) -> np.ndarray:
        return np.isfinite(self.situation(samples).forecast(self.target.name))

    def verifiable_issues(self, stations: np.ndarray) -> np.ndarray:
        has_forecast = np.isfinite(self._raw[..., stations]).any(axis=-1)  # [run, lead]
        valid_times = self.record.issue_times[:, None] + self.record.leads
        has_observation = np.isin(valid_times, self.observed_times(stations))
        return self.record.issue_times[(has_forecast & has_observation).any(axis=1)]

    def background(self, run: Run) -> Background:
        # With no report here or nearby, the correction may be no better than the raw forecast.
        all_silent = run.neighbours.least_nearby(~run.reported_lately)
        error_floor = all_silent * first_known(run.past_errors.long_term_size, 0)
        return Background(
            first_guess=run.first_guess[..., None],
            error_floor=error_floor[..., None],
            recent_error=self.network_error(run.log_size(known_mean(np.abs(run.window_errors)))),
            state=run.state,
            out_of_range=self._out_of_range(run),
            wanted=np.isfinite(run.raw),
        )

    def baseline_values(self, run: Run) -> list[np.ndarray]:
        return [run.forecast(self.target.name)[..., None], self.transform.inverse(run.debiased)[..., None]]

    def _out_of_range(self, run: Run) -> np.ndarray:
        """Whether the lead, the latest observation or any predictor is unlike those of training."""
        untrained_lead = ~np.isin(run.lead, self.timing.trained_leads)[:, None]
        latest_observation = self.transform.unbounded_inverse(run.window[-1])
        out_of_range = untrained_lead | self.transform.is_out_of_range(latest_observation)
        for predictor, transform in self.record.transforms.forecast.items():
            out_of_range |= transform.is_out_of_range(run.forecast(predictor))
        return out_of_range

    @property
    def _raw(self) -> np.ndarray:
        """[run, lead, station]"""
        return self.record.forecast[self.target.name]
