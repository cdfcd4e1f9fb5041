"""What the training tables state, or show, of each variable's units and periods. Durations are in seconds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stationgcn.data.lead_periods import RunsAndLeads, stated_periods, usual_gaps, whole_seconds
from stationgcn.data.time_step import Stamps, seconds
from stationgcn.read.columns.times import usual_spacing
from stationgcn.read.stated import Stated
from stationgcn.read.tables import Tables

# Extra reports are subtotals if, within wet steps, values rise so many times as often as they fall.
LEAST_RISES_PER_FALL = 3
LEAST_RISES = 2


@dataclass(frozen=True)
class Column:
    name: str  # as the settings spell it
    header: str  # as the table does


@dataclass(frozen=True)
class Evidence:
    tables: Tables
    columns: dict[str, dict[str, Column]]  # by table and variable
    reports: pd.DataFrame  # of some stations, which are numbered; sorted, and with their stamps rounded
    pairs_forecasts: bool  # whether a target's forecasts are scored against its observations

    @property
    def forecasts(self) -> pd.DataFrame:
        assert self.tables.forecasts is not None
        return self.tables.forecasts

    def stated(self, table: str, name: str) -> Stated:
        """Nothing is stated of a variable that the table lacks."""
        column = self.columns[table].get(name)
        return self.tables.statement(table, column.header) if column else Stated()

    def reports_of(self, name: str) -> pd.DataFrame:
        """`station`, `time` and `value`, where there is one."""
        values = self.reports[self.columns["observations"][name].header]
        return self.reports[["station", "time"]].assign(value=values)[values.notna()]

    def spacing_s(self, name: str) -> int | None:
        """The usual time between a station's reports of the variable."""
        is_complete = self.reports[self.columns["observations"][name].header].notna().all()
        return (
            whole_seconds(self._row_spacing if is_complete else usual_spacing(self.reports_of(name))) or None
        )

    def is_on_a_clock(self, name: str, spacing_s: int) -> bool:
        """Whether most reports come at fixed times so far apart, and not, say, whenever it rains."""
        reports = self.reports_of(name)
        return bool(len(reports)) and Stamps.of(reports).phase(spacing_s) is not None

    def extras_are_subtotals(self, name: str, step_s: int, offset_s: int) -> bool:
        """Whether several reports within a step add up as they go."""
        reports = self.reports_of(name)
        step, remainder_s = np.divmod(seconds(reports["time"]) - offset_s, step_s)
        if not remainder_s.any():
            return False
        step += remainder_s > 0
        in_step = reports["value"].groupby([reports["station"], step])
        change = in_step.last() - in_step.first()
        return bool((change > 0).sum() >= max(LEAST_RISES_PER_FALL * (change < 0).sum(), LEAST_RISES))

    def lead_periods(self, name: str, *, period_s: int, can_be_longer: bool) -> pd.Series:
        """By lead, what a predictor covers: as stated, or else the time since the lead before.

        That is at most the variable's period, unless it `can_be_longer`. A run's only lead covers the period.
        """
        values = self.forecasts[self.columns["forecasts"][name].header].to_numpy(float)
        axes = self._runs_and_leads
        gaps = usual_gaps(axes.gaps(values)).fillna(period_s).clip(upper=None if can_be_longer else period_s)
        is_nothing_yet = can_be_longer and not np.nan_to_num(values[axes.lead_s[axes.lead] == 0]).any()
        if is_nothing_yet and 0 in gaps.index:  # an amount at the run's own time covers no time
            gaps[0] = 0
        return stated_periods(self.stated("forecasts", name), gaps.index).fillna(gaps).astype(np.int64)

    @cached_property
    def _row_spacing(self) -> pd.Timedelta | None:
        return usual_spacing(self.reports)

    @cached_property
    def _runs_and_leads(self) -> RunsAndLeads:
        return RunsAndLeads.of(self.forecasts)
