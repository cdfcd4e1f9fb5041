"""The axes, units and periods that training settles and prediction must keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from stationgcn.data.meaning import ForecastMeaning, Meaning, ObservedMeaning
from stationgcn.data.time_axis import TimeAxis, in_seconds
from stationgcn.data.time_step import seconds


@dataclass(frozen=True)
class Layout:
    step: timedelta
    offset: timedelta  # of the time axis from whole steps since 1970
    stamp_resolution_s: int  # observations' times are rounded to this
    variables: tuple[str, ...]
    predictors: tuple[str, ...]
    attributes: tuple[str, ...]
    targets: tuple[str, ...]
    observed: dict[str, ObservedMeaning]  # of each variable
    forecast: dict[str, ForecastMeaning]  # of each predictor
    codes: tuple[tuple[str, str, tuple[float, ...]], ...] = ()  # table, column, values that mean "missing"
    # Of format 1: files are read as `Reading.literal` says, and only a sum needs its usual reports.
    literal: bool = False

    @property
    def time_axis(self) -> TimeAxis:
        return TimeAxis(in_seconds(self.step), in_seconds(self.offset))

    @property
    def with_units(self) -> set[tuple[str, str]]:
        """The tables and variables whose units are known."""
        tables: dict[str, Mapping[str, Meaning]] = {"observations": self.observed, "forecasts": self.forecast}
        return {
            (table, name) for table, meanings in tables.items() for name in meanings if meanings[name].units
        }

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_tables` that read files as training did."""
        restarts = {
            meaning.column: meaning.restarts for meaning in self.forecast.values() if meaning.restarts
        }
        return {"literal": self.literal, "restarts": restarts}

    def steps_of(self, times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The number of the step that each report counts toward, and whether it came before that ended."""
        since_offset_s = seconds(times, self.stamp_resolution_s) - round(self.offset.total_seconds())
        step, remainder_s = np.divmod(since_offset_s, round(self.step.total_seconds()))
        is_between = remainder_s > 0
        step += is_between
        return step, is_between
