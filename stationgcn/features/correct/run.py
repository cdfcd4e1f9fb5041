"""One lead of a weather model's run, with what was known of its errors at its issue time."""

from dataclasses import fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stationgcn.data.missing import first_known
from stationgcn.data.series import position_in, rows_at
from stationgcn.features.correct import running_bias
from stationgcn.features.correct.running_bias import SLOWEST, USUAL, ErrorSums, NeighbourBias
from stationgcn.features.situation import Situation, station_state


class EarlierRuns(NamedTuple):
    """What the samples of one lead read."""

    rows: np.ndarray  # those samples
    lead: int  # on the record's axis of leads
    runs: slice  # on its axis of runs
    weights: np.ndarray  # [memory, row, run]


class Run(Situation):
    """Each sample is one lead of one run. The first guess is the raw forecast plus the running bias."""

    @property
    def valid_time(self) -> np.ndarray:
        """[sample]"""
        return self.samples.valid_time[:, 0]

    @property
    def clock_time(self) -> np.ndarray:
        return self.valid_time

    @cached_property
    def lead(self) -> np.ndarray:
        """[sample]"""
        return self.valid_time - self.samples.issue_time

    @cached_property
    def lead_days(self) -> np.ndarray:
        """[sample, 1]"""
        return (self.lead / self.axis.day)[:, None].astype(np.float32)

    @cached_property
    def run_index(self) -> np.ndarray:
        """[sample]: on the record's axis of runs."""
        return position_in(self.record.issue_times, self.samples.issue_time)

    @cached_property
    def lead_index(self) -> np.ndarray:
        """[sample]: on the record's axis of leads."""
        return position_in(self.record.leads, self.lead)

    # The run itself

    def forecast(self, predictor: str) -> np.ndarray:
        """A variable of the run, in the user's units."""
        return self.record.forecast[predictor][self.run_index, self.lead_index]

    @cached_property
    def raw(self) -> np.ndarray:
        """The run's forecast of the target."""
        return self.transform.forward(self.forecast(self.target))

    # Earlier runs at the same lead

    @cached_property
    def past_errors(self) -> ErrorSums:
        sums = np.zeros((len(fields(ErrorSums)), len(running_bias.HALF_LIVES_DAYS), *self.shape), np.float32)
        for rows, lead, runs, weights in self._earlier_runs:
            valid_times = self.record.issue_times[runs] + self.record.leads[lead]
            observed = self.record.verifying(self.target, valid_times, self.record.leads[lead])
            observed = self.transform.forward(observed)
            forecast = self.transform.forward(self.record.forecast[self.target][runs, lead])
            sums[:, :, rows] = running_bias.error_sums(weights, self.transform.difference(observed, forecast))
        return ErrorSums(*sums)

    @cached_property
    def neighbour_bias(self) -> NeighbourBias:
        return self.past_errors.neighbour_bias(self.neighbours)

    @cached_property
    def biases(self) -> np.ndarray:
        """[memory, sample, station]. A station with no record takes its closest neighbours'."""
        return self.past_errors.bias(prior=self.neighbour_bias.closest[SLOWEST])

    @cached_property
    def robust_biases(self) -> np.ndarray:
        """[memory, sample, station]"""
        return self.past_errors.robust_bias()

    @property
    def bias(self) -> np.ndarray:
        """The running bias: what has lately had to be added to the raw forecast."""
        return self.biases[USUAL]

    @cached_property
    def debiased(self) -> np.ndarray:
        """The raw forecast plus the running bias."""
        return self.raw + self.bias

    @property
    def first_guess(self) -> np.ndarray:
        return first_known(self.debiased, self.transform.usual)

    def anomaly(self, predictor: str) -> np.ndarray:
        """[memory, sample, station]: a variable of the run less its running means, as departures."""
        transform = self.record.transforms.forecast[predictor]
        number_type = np.complex64 if transform.is_circular else np.float32
        anomaly = np.zeros((len(running_bias.ANOMALY_MEMORIES), *self.shape), number_type)
        for rows, lead, runs, weights in self._earlier_runs:
            earlier = transform.to_departure(transform.forward(self.record.forecast[predictor][runs, lead]))
            current = earlier[self.run_index[rows] - runs.start]
            anomaly[:, rows] = running_bias.anomalies(weights, earlier, current)
        return anomaly

    @cached_property
    def target_anomaly(self) -> np.ndarray:
        return self.anomaly(self.target)

    @cached_property
    def _earlier_runs(self) -> list[EarlierRuns]:
        issue_times, groups = self.record.issue_times, []
        for lead in np.unique(self.lead_index):
            rows = np.flatnonzero(self.lead_index == lead)
            now = self.samples.issue_time[rows]
            oldest = np.searchsorted(issue_times, now.min() - running_bias.remembered(self.timing))
            runs = slice(oldest, self.run_index[rows].max() + 1)
            weights = running_bias.run_weights(now, issue_times[runs], self.record.leads[lead], self.timing)
            groups.append(EarlierRuns(rows, lead, runs, weights))
        return groups

    # The window of the latest observations

    @cached_property
    def window_times(self) -> np.ndarray:
        """[lag, sample], oldest first. At lead zero it stops short of the observation being predicted."""
        latest = self.timing.latest_known_step(self.samples.issue_time)
        latest -= self.axis.time_of(latest) == self.valid_time
        return self.axis.time_of(latest - self.timing.window_lags[:, None])

    @cached_property
    def window(self) -> np.ndarray:
        """[lag, sample, station]: the target's observations."""
        return self.transform.forward(self.record.observed(self.target, self.window_times))

    @cached_property
    def window_errors(self) -> np.ndarray:
        """[lag, sample, station]: the errors of the shortest-lead forecasts, beyond the running bias."""
        errors = self.window - self._shortest_lead_forecast(self.window_times)
        return self.transform.difference(errors, self.bias)

    @cached_property
    def reported_lately(self) -> np.ndarray:
        return np.isfinite(self.window).any(axis=0)

    @cached_property
    def state(self) -> np.ndarray:
        return station_state(reported_lately=self.reported_lately, reported_ever=self.past_errors.has_record)

    def _shortest_lead_forecast(self, times: np.ndarray) -> np.ndarray:
        """[*times, station]"""
        distinct, place = np.unique(times, return_inverse=True)
        forecast = np.full((len(distinct), self.record.station_count), np.nan, np.float32)
        longer_leads = self.record.longer_leads(self.target)  # they cannot be compared with one observation
        for index, lead in enumerate(self.record.leads):
            if lead in longer_leads:
                continue
            runs = position_in(self.record.issue_times, distinct - lead)
            forecast = first_known(forecast, rows_at(self.record.forecast[self.target][:, index], runs))
        return self.transform.forward(forecast)[place]
