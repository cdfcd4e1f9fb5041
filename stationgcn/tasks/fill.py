"""`task: fill`. A sample is one time; the first guess is kriging, with interpolation in time."""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from stationgcn.data.missing import first_known
from stationgcn.data.series import position_in
from stationgcn.data.time_axis import between
from stationgcn.features.fill.field import Field
from stationgcn.features.fill.gap import Gap
from stationgcn.features.fill.inputs import CATALOGUE
from stationgcn.features.situation import Samples, StationState
from stationgcn.features.timing import Timing
from stationgcn.read.columns.names import find
from stationgcn.tasks.hiding import hide_gaps
from stationgcn.tasks.task import SampleDraw, Task
from stationgcn.tasks.windows import Background, Measurements

CARRIED_STEPS = 10_000  # of history in a model, from which new rows get their kriging weights

# Only hidden values teach, so the record is cut often, with other gaps each time, to give about so many rows.
WANTED_ROWS = 2_000_000
LEAST_PASSES, MOST_PASSES = 4, 32
TEST_DRAWS = 3  # of gaps for a test; a station that one draw hides whole takes the next


class Fill(Task[Gap]):
    catalogue = CATALOGUE
    window_feature = "values_either_side"
    first_guesses: ClassVar = {"kriging": Gap}
    baselines = ("interpolation", "inverse_distance")
    tables = ("stations", "observations")
    keys = ("station", "time")
    clock = "time"
    looks_ahead = True
    scored_states = (StationState.REPORTING, StationState.STALE)  # long gaps are part of the job

    @staticmethod
    def lookback(timing: Timing) -> np.timedelta64:
        return CARRIED_STEPS * timing.axis.step

    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        times = self.record.times[between(self.record.times, start, end)]
        return Samples(times, times[:, None])

    def current_samples(self) -> Samples:
        return self.samples()

    def situation(self, samples: Samples) -> Gap:
        return self.first_guesses[self.target.first_guess](self._field, samples)

    def background(self, gap: Gap) -> Background:
        measured = self.record.observed(self.target.name, gap.samples.issue_time)
        is_extreme = self.transform.is_out_of_range(measured).astype(np.float32)
        extreme_neighbours = gap.neighbours.inverse_distance_mean(is_extreme)
        _, over_longer = gap.offset_sizes
        return Background(
            first_guess=gap.first_guess[..., None],
            error_floor=self.error_in_silence(gap.steps_to_measurement, steps_ahead=np.zeros(1)),
            recent_error=self.network_error(gap.log_size_of(over_longer)),
            state=gap.state,
            out_of_range=extreme_neighbours > self.target.rules.out_of_range_neighbours,
            wanted=~gap.is_measured,
        )

    def baseline_values(self, gap: Gap) -> list[np.ndarray]:
        """Each falls back on the other where it has nothing to go by."""
        analysis = gap.analysis
        inverse_distance = gap.neighbours.inverse_distance_mean(analysis.measured[gap.now])
        inverse_distance = first_known(inverse_distance, analysis.from_own_record[gap.now])
        interpolation = first_known(gap.on_line(analysis.measured), inverse_distance)
        return [
            self.transform.inverse(self.transform.from_departure(departures))[..., None]
            for departures in (interpolation, inverse_distance)
        ]

    def has_reported(self, first_report: np.ndarray, issue_time: np.ndarray) -> np.ndarray:
        return ~np.isnat(first_report)

    def measurements(self, samples: Samples, observations: pd.DataFrame | None) -> Measurements:
        """The record holds float32, so a value that was not resampled is taken from the table as given."""
        name, times, data = self.target.name, samples.issue_time, self.record.data
        stored = self.record.observed(name, times)
        values = self.transform.rounded(stored)
        if observations is not None and (header := find(name, observations.columns)):
            time = position_in(times, observations["time"].to_numpy())
            station = data.indexes["station"].get_indexer(observations["station"])
            given = observations[header].to_numpy(float)
            unchanged = (time >= 0) & (station >= 0) & (given.astype(np.float32) == stored[time, station])
            values[time[unchanged], station[unchanged]] = given[unchanged]
        return Measurements(values, data["rejected"].sel(variable=name, time=times).values)

    def passes(self, rows: int) -> int:
        return int(np.clip(WANTED_ROWS // rows, LEAST_PASSES, MOST_PASSES))

    def hiding_groups(self, passes: int, draw: SampleDraw, rng: np.random.Generator) -> list[np.ndarray]:
        """Each hiding costs an analysis of the whole record, so it serves a whole pass."""
        return [draw(rng) for _ in range(passes)]

    def for_training(self, samples: Samples, rng: np.random.Generator) -> Self:
        """The task with more gaps, like the record's own, and some stations hidden whole."""
        return self.on(self.record.hiding(self._draw_gaps(self.record.missing, rng)))

    def hidden_for_testing(self, rng: np.random.Generator) -> np.ndarray:
        """Gaps like those of training, but no station whole: testing new sites is the user's choice."""
        missing = np.isnan(self.record.data["observed"].values)
        target = self.record.variable_index(self.target.name)
        hidden = np.zeros(missing.shape, bool)
        for _ in range(TEST_DRAWS):
            gaps = self._draw_gaps(missing, rng)
            hides_whole, has_gaps = gaps[target].all(axis=0), hidden[target].any(axis=0)
            hidden |= gaps & ~hides_whole & ~has_gaps
        return hidden

    def _draw_gaps(self, missing: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return hide_gaps(missing, self.record.variable_index(self.target.name), self.timing.window_steps, rng)

    @cached_property
    def _field(self) -> Field:
        return Field(self.record, self.target.name)
