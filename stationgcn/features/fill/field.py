"""Series over the whole record that the samples of `fill` read. Each is computed once, when first needed."""

from functools import cached_property

import numpy as np

from stationgcn.data.missing import first_known
from stationgcn.data.series import moving_mean
from stationgcn.features.fill.analysis import Analysis, analyse
from stationgcn.features.record import Record

SLOW_DAYS = 5  # either side, that make a station's usual offset from its neighbours
DAILY_COURSE_DAYS = 14  # either side, that make the usual value at a time of day
PRIOR_COUNT = 2  # zeros that draw a moving mean of few values toward the slower one
# The size of a station's offsets is taken over a third of a window either side, and over four windows.
NEAR_WINDOW_PARTS = 3
FAR_WINDOWS = 4


class Field:
    """One target at all times and stations. Every series is [time, station], as departures."""

    def __init__(self, record: Record, target: str):
        self.record, self.target = record, target
        self._neighbours, self._axis = record.neighbours, record.timing.axis

    @cached_property
    def analysis(self) -> Analysis:
        measured = self.record.observed_departures(self.target, self.record.times)
        return analyse(measured, self._neighbours, self._axis.steps_in(SLOW_DAYS * self._axis.day))

    @cached_property
    def closest_mean(self) -> np.ndarray:
        """Of the completed neighbours, by inverse distance."""
        return np.ascontiguousarray(self._neighbours.inverse_distance_mean(self.analysis.complete))

    @cached_property
    def region_mean(self) -> np.ndarray:
        """Of the completed neighbours, all alike."""
        return np.ascontiguousarray(self._neighbours.plain_mean(self.analysis.complete))

    @cached_property
    def sector_means(self) -> list[np.ndarray]:
        """Of the completed neighbours to the north, east, south and west."""
        return [np.ascontiguousarray(mean) for mean in self._neighbours.sector_means(self.analysis.complete)]

    @property
    def neighbour_means(self) -> list[np.ndarray]:
        return [self.closest_mean, self.region_mean, *self.sector_means]

    @cached_property
    def measured_offset(self) -> np.ndarray:
        """The quick offset from the kriged value, which is kriging's error; NaN in gaps."""
        return np.where(self.analysis.gaps.known, self.analysis.quick_offset, np.nan)

    @cached_property
    def offset_sizes(self) -> list[np.ndarray]:
        """The mean size of that offset near each time, and over a longer span."""
        sizes, window = np.abs(self.measured_offset), self.record.timing.window_steps
        long_term = self.analysis.gaps.mean(sizes)
        long_term = first_known(long_term, self._neighbours.inverse_distance_mean(long_term), 0)
        spans = window // NEAR_WINDOW_PARTS + 1, FAR_WINDOWS * window
        return [long_term + moving_mean(sizes - long_term, span, span, prior=PRIOR_COUNT) for span in spans]

    @cached_property
    def daily_course(self) -> np.ndarray:
        """How the station usually differs from its daily mean at each time of day."""
        day = self._axis.steps_per_day
        daily_mean = moving_mean(self.analysis.complete, day // 2, (day - 1) // 2)
        return self._mean_at_the_same_hour(self.analysis.measured - daily_mean)

    @cached_property
    def daily_offset(self) -> np.ndarray:
        """How the station usually differs from its neighbours at each time of day."""
        return self._mean_at_the_same_hour(self.measured_offset)

    @cached_property
    def other_variables(self) -> dict[str, np.ndarray]:
        """Each other variable, less its value at the closest neighbours."""
        offsets = {}
        for variable in self.record.transforms.observed.keys() - {self.target}:
            values = self.record.observed_departures(variable, self.record.times)
            offsets[variable] = values - first_known(self._neighbours.inverse_distance_mean(values), 0)
        return offsets

    def _mean_at_the_same_hour(self, values: np.ndarray) -> np.ndarray:
        day = self._axis.steps_per_day
        whole_days = np.pad(values, ((0, -len(values) % day), (0, 0)), constant_values=np.nan)
        by_day = whole_days.reshape(-1, day * values.shape[1])
        means = moving_mean(by_day, DAILY_COURSE_DAYS, DAILY_COURSE_DAYS, prior=PRIOR_COUNT)
        return means.reshape(whole_days.shape)[: len(values)]
