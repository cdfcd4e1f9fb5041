"""One time of the record, and the gap that each station is in then."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from stationgcn.data.missing import first_known
from stationgcn.features.fill.analysis import MOST_FADING_STEPS
from stationgcn.features.fill.field import Field
from stationgcn.features.fill.interpolation import NEVER
from stationgcn.features.situation import Samples, Situation, StationState, station_state

END_HALF_LIFE_STEPS = 4  # of what a gap's end says about a value inside


class Gap(Situation):
    """Each sample is one time. The first guess is the classical analysis.

    A measurement is a gap of no length. A `series` is [time, station], over the whole record.
    """

    def __init__(self, field: Field, samples: Samples):
        super().__init__(field.record, field.target, samples)
        self.field, self.analysis = field, field.analysis
        self.now = np.searchsorted(field.record.times, samples.issue_time)  # [sample], on the time axis
        self._end_cells: dict[int, np.ndarray] = {}

    @property
    def clock_time(self) -> np.ndarray:
        return self.samples.issue_time

    @cached_property
    def first_guess(self) -> np.ndarray:
        return self.transform.from_departure(self.analysis.complete[self.now])

    @cached_property
    def is_measured(self) -> np.ndarray:
        return self.analysis.gaps.known[self.now]

    @cached_property
    def steps_to_ends(self) -> np.ndarray:
        """[(start, end), sample, station]: to the measurements before and after the gap."""
        gaps = self.analysis.gaps
        return np.stack([gaps.since_known[self.now], gaps.until_known[self.now]])

    @cached_property
    def steps_to_measurement(self) -> np.ndarray:
        return self.steps_to_ends.min(axis=0)

    @cached_property
    def progress(self) -> np.ndarray:
        """From 0 at the gap's start to 1 at its end."""
        return (self.steps_to_ends[0] / self.steps_to_ends.sum(axis=0).clip(1)).astype(np.float32)

    @cached_property
    def nearness_of_ends(self) -> np.ndarray:
        """[(start, end), sample, station]: 1 at that end, and fading into the gap."""
        steps = self.steps_to_ends.clip(max=MOST_FADING_STEPS).astype(np.float32)
        return np.exp2(-steps / END_HALF_LIFE_STEPS)

    @cached_property
    def state(self) -> np.ndarray:
        return station_state(
            reported_lately=self.steps_to_measurement <= self.timing.window_steps,
            reported_ever=self.steps_to_measurement < NEVER,
        )

    @cached_property
    def offset_sizes(self) -> list[np.ndarray]:
        """The mean size of kriging's errors at the station near this time, and over longer."""
        return [sizes[self.now] for sizes in self.field.offset_sizes]

    def log_size_of(self, sizes: np.ndarray) -> np.ndarray:
        """Of sizes that may be missing, or a little below zero from shrinking."""
        return self.log_size(first_known(sizes, 0).clip(0))

    def at_lags(self, series: np.ndarray, lags: Sequence[int] | np.ndarray) -> np.ndarray:
        """[lag, sample, station]: so many steps later. Beyond the record, its nearest end."""
        return series[(self.now + np.array(lags)[:, None]).clip(0, len(series) - 1)]

    def at_ends(self, series: np.ndarray, further: int = 0) -> np.ndarray:
        """[(start, end), sample, station]: at the gap's ends, or `further` steps out from them."""
        if further not in self._end_cells:
            time_count, station_count = series.shape
            outward = np.array([-1, 1])[:, None, None]
            times = (self.now[:, None] + (self.steps_to_ends + further) * outward).clip(0, time_count - 1)
            self._end_cells[further] = times * station_count + np.arange(station_count)
        return series.take(self._end_cells[further])

    def on_line(self, series: np.ndarray) -> np.ndarray:
        """The value on the straight line between the gap's ends. With one end, that end's."""
        start, end = self.at_ends(series)
        start, end = first_known(start, end), first_known(end, start)
        return start + self.progress * (end - start)

    def off_line(self, series: np.ndarray) -> np.ndarray:
        """How far a series strays from that line. Zero where the ends are too far away to matter."""
        return (series[self.now] - self.on_line(series)) * (self.state == StationState.REPORTING)
