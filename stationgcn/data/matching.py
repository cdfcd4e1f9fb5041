"""Settling each variable's units and period, so that a forecast only meets an observation of the same span.

What the project declares holds over what the files state, and that over what their spacing shows. Durations
are in seconds.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration
from stationgcn.config.settings import Settings, Statistic
from stationgcn.data.evidence import Evidence
from stationgcn.data.lead_periods import whole_seconds
from stationgcn.data.meaning import ForecastMeaning, ObservedMeaning
from stationgcn.data.time_step import Stamps
from stationgcn.read.units import Conversion, conversion, usual_spelling

# Two spacings differ if one is more than so many times the other. Irregular reports blur smaller differences.
DIFFERENT_SPACING = 1.5
STATISTIC_BY_POWER: dict[int, Statistic] = {1: "sum", -1: "mean"}  # a rate becomes an amount, or the reverse


@dataclass(frozen=True)
class Matcher:
    evidence: Evidence
    settings: Settings
    step_s: int
    offset_s: int

    def meanings(self) -> tuple[dict[str, ObservedMeaning], dict[str, ForecastMeaning]]:
        columns = self.evidence.columns
        observed = {name: self._observed(name) for name in columns["observations"]}
        of_targets = {
            name: self._forecast_of_target(name, observed[name])
            for name in self.settings.targets
            if name in columns["forecasts"]
        }
        # Where a target's leads are combined, all predictors are, so that they have values at its new leads.
        like = next((meaning for meaning in of_targets.values() if meaning.combines_leads), None)
        forecast = {
            name: of_targets.get(name) or self._predictor(name, like) for name in columns["forecasts"]
        }
        return observed, forecast

    # Units

    def _units(self, name: str) -> str | None:
        """The declared ones, or else the observations', or else the forecasts'."""
        stated = (self.evidence.stated(table, name).units for table in ("observations", "forecasts"))
        return self._declared_units(name) or next(filter(None, stated), None)

    def _declared_units(self, name: str) -> str | None:
        variable = self.settings.variable(name)
        units = variable.units or self.settings.variable(variable.made_from or name).units
        return units and (usual_spelling(units) or units)

    def _forecast_statistic(self, name: str, units: str | None) -> Statistic | None:
        """What the forecasts say that they are, once they are in these units."""
        stated = self.evidence.stated("forecasts", name)
        convert = conversion(stated.units, units) or Conversion()
        return STATISTIC_BY_POWER.get(convert.period_power, stated.statistic)

    # Observations

    def _observed(self, name: str) -> ObservedMeaning:
        variable, stated = self.settings.variable(name), self.evidence.stated("observations", name)
        spacing_s = self.evidence.spacing_s(name) or self.step_s
        if spacing_s > self.step_s and not self.evidence.is_on_a_clock(name, spacing_s):
            spacing_s = self.step_s
        is_finer = DIFFERENT_SPACING * spacing_s < self.step_s
        statistic = variable.statistic or stated.statistic or variable.usual_statistic
        if statistic is None and (is_finer or variable.period):
            statistic = "mean"
        # A value that is alone in several steps stands for all of them.
        piece_s = self.step_s * max(round((whole_seconds(stated.period) or spacing_s) / self.step_s), 1)
        if statistic == "sum" and is_finer and whole_seconds(stated.period) > DIFFERENT_SPACING * spacing_s:
            overlap = (
                f"each covers {_words(whole_seconds(stated.period))}, but they come every {_words(spacing_s)}"
            )
            raise InputError(
                f"observations: sums of {name} overlap: {overlap}; set `step: {_words(spacing_s)}`"
            )

        period_s = whole_seconds(variable.period) or (piece_s if statistic else 0)
        if self._is_paired(name) and not variable.period:
            statistic, period_s = self._as_coarse_as_forecasts(name, statistic, period_s, piece_s)
        can_be_shorter = not (
            is_finer or whole_seconds(stated.period) > period_s
        )  # as a daily 12h minimum is
        if period_s % piece_s and not (period_s < piece_s and can_be_shorter):
            mend = "change it, or `step`"
            raise InputError(
                f"variables.{name}.period: no whole number of observations of {_words(piece_s)}; {mend}"
            )
        has_routine_reports = statistic == "sum" and not is_finer
        return ObservedMeaning(
            column=self.evidence.columns["observations"][name].name,
            units=self._units(name),
            statistic=statistic,
            period=_duration(period_s),
            piece=_duration(piece_s) if period_s > piece_s else None,
            extras_are_subtotals=has_routine_reports
            and self.evidence.extras_are_subtotals(name, self.step_s, self.offset_s),
        )

    def _as_coarse_as_forecasts(
        self, name: str, statistic: Statistic | None, period_s: int, piece_s: int
    ) -> tuple[Statistic | None, int]:
        """The statistic and period of a target's observations, which grow if all forecasts cover more."""
        theirs = self._forecast_statistic(name, self._units(name))
        if not (statistic or theirs):
            return statistic, period_s
        is_sum = (statistic or theirs) == "sum"
        lead_periods = self.evidence.lead_periods(name, most=None if is_sum else piece_s, alone=piece_s)
        common_s = int(np.gcd.reduce(lead_periods.to_numpy()))
        if common_s == 0 or common_s % piece_s:
            return statistic, period_s
        is_assumed = not (self.settings.variable(name).statistic or is_sum)  # a mean, for want of knowing
        return theirs if theirs and is_assumed else statistic or theirs, common_s

    # Forecasts

    def _is_paired(self, name: str) -> bool:
        return self.evidence.pairs_forecasts and name in self.settings.targets

    def _forecast_of_target(self, name: str, observed: ObservedMeaning) -> ForecastMeaning:
        period_s = whole_seconds(observed.period)
        if not period_s and self._forecast_statistic(name, observed.units) and not self._is_paired(name):
            period_s = self.step_s
        meaning = self._forecast(
            name, observed.units, observed.statistic, period_s, self._ends_s(name, period_s)
        )
        if not self._is_paired(name) or not observed.period:
            return meaning
        # Unless the user has asked for one period, a longer lead meets several periods of observations.
        longer = [(lead, own) for lead, own in meaning.lead_periods if own > observed.period]
        longer = [(lead, own) for lead, own in longer if not own % observed.period]
        is_fixed = self.settings.variable(name).period is not None
        return meaning.model_copy(
            update={"is_paired": True, "longer_leads": () if is_fixed else tuple(longer)}
        )

    def _predictor(self, name: str, like: ForecastMeaning | None) -> ForecastMeaning:
        """One that is no target needs no conversion, so it keeps its own units if they differ in kind."""
        variable, stated = self.settings.variable(name), self.evidence.stated("forecasts", name)
        units = self._units(name)
        convert = conversion(stated.units, units)
        if not self._declared_units(name) and (convert is None or convert.period_power):
            units, convert = stated.units, None
        statistic = variable.statistic or self._forecast_statistic(name, units) or variable.usual_statistic
        if variable.period:
            period_s = whole_seconds(variable.period)
            return self._forecast(name, units, statistic, period_s, self._ends_s(name, period_s))
        if like:
            return self._forecast(
                name, units, statistic, whole_seconds(like.period), whole_seconds(like.ends)
            )
        needs_periods = convert and convert.period_power
        return self._forecast(name, units, statistic, self.step_s if needs_periods else 0, self.offset_s)

    def _forecast(
        self, name: str, units: str | None, statistic: Statistic | None, period_s: int, ends_s: int
    ) -> ForecastMeaning:
        """Unless stated, a sum covers the time since the lead before, and all else at most the period."""
        column = self.evidence.columns["forecasts"][name].name
        if not period_s:
            return ForecastMeaning(column=column, units=units, statistic=statistic)
        is_open = statistic == "sum" and not self.settings.variable(name).period
        by_lead = self.evidence.lead_periods(name, most=None if is_open else period_s, alone=period_s)
        return ForecastMeaning(
            column=column,
            units=units,
            statistic=statistic or "mean",
            period=_duration(period_s),
            ends=timedelta(seconds=ends_s),
            lead_periods=tuple(
                (pd.Timedelta(seconds=lead), pd.Timedelta(seconds=own)) for lead, own in by_lead.items()
            ),
        )

    def _ends_s(self, name: str, period_s: int) -> int:
        """Periods end where the reports do, if there is one for each; else in time with the day's start."""
        if period_s <= self.step_s:
            return self.offset_s
        phase = None
        if name in self.evidence.columns["observations"] and len(reports := self.evidence.reports_of(name)):
            phase = Stamps.of(reports).phase(period_s)
        ends_s = whole_seconds(self.settings.start_of_day) % period_s if phase is None else phase
        return ends_s + (self.offset_s - ends_s) % self.step_s  # on the time axis


def _duration(whole_s: int) -> timedelta | None:
    return timedelta(seconds=whole_s) if whole_s else None


def _words(whole_s: int) -> str:
    return format_duration(timedelta(seconds=whole_s))
