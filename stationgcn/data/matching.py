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
from stationgcn.read.columns.quantities import quantity_named
from stationgcn.read.units import Conversion, conversion, usual_spelling

# Two spacings differ if one is more than so many times the other. Irregular reports blur smaller differences.
DIFFERENT_SPACING = 1.5
LEAST_SAMPLES = 4  # instants in a period; fewer miss the day's extremes by degrees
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

    def _usual_statistic(self, name: str, units: str | None) -> Statistic | None:
        """Precipitation is summed, unless its units make it a rate. All else is of an instant."""
        quantity = quantity_named(name)
        kinds = self.settings.variable(name).kind, quantity and quantity.kind
        if "precipitation" not in kinds:
            return None
        is_rate = (conversion(units, "mm") or Conversion()).period_power == 1
        return "mean" if is_rate else "sum"

    def _forecast_is_amount(self, name: str, units: str | None, statistic: Statistic | None) -> bool:
        """Whether a value gathers the time since the lead before: a sum, or one that a period converts."""
        convert = conversion(self.evidence.stated("forecasts", name).units, units) or Conversion()
        return statistic == "sum" or convert.period_power != 0

    # Observations

    def _observed(self, name: str) -> ObservedMeaning:
        """Reports make up steps, and pieces of one or more steps make up the period."""
        variable, stated = self.settings.variable(name), self.evidence.stated("observations", name)
        column, units = self.evidence.columns["observations"][name].name, self._units(name)
        spacing_s = self._spacing_s(name)
        several_a_step = DIFFERENT_SPACING * spacing_s < self.step_s
        covers_s = whole_seconds(stated.period) or spacing_s
        piece_s = self.step_s * max(round(covers_s / self.step_s), 1)

        statistic = variable.statistic or stated.statistic or self._usual_statistic(name, units)
        if statistic is None and (several_a_step or variable.period):
            statistic = "mean"
        period_s = whole_seconds(variable.period) or (piece_s if statistic else 0)
        if self._is_paired(name) and not variable.period:
            statistic, period_s = self._as_coarse_as_forecasts(name, statistic, period_s, piece_s)

        if statistic == "sum" and several_a_step and covers_s > DIFFERENT_SPACING * spacing_s:
            overlap = f"each covers {_words(covers_s)}, but they come every {_words(spacing_s)}"
            raise InputError(
                f"observations: sums of {name} overlap: {overlap}; set `step: {_words(spacing_s)}`"
            )
        # A period may be shorter than the time between reports, as that of a night's minimum is.
        is_one_report = period_s < piece_s and not several_a_step and whole_seconds(stated.period) <= period_s
        if period_s % piece_s and not is_one_report:
            fault = f"no whole number of observations of {_words(piece_s)}"
            raise InputError(f"variables.{name}.period: {fault}; change it, or `step`")
        if column != name and not stated.statistic:
            self._check_enough_samples("observations", name, spacing_s)

        has_routine_sums = statistic == "sum" and not several_a_step
        return ObservedMeaning(
            column=column,
            units=units,
            statistic=statistic,
            period=_duration(period_s),
            piece=_duration(piece_s) if period_s > piece_s else None,
            follows_each_station=statistic == "sum" and not stated.period and period_s >= piece_s,
            extras_are_subtotals=has_routine_sums
            and self.evidence.extras_are_subtotals(name, self.step_s, self.offset_s),
        )

    def _spacing_s(self, name: str) -> int:
        """The usual time between reports. Rare ones at irregular times are taken as steps with gaps."""
        spacing_s = self.evidence.spacing_s(name) or self.step_s
        is_irregular = spacing_s > self.step_s and not self.evidence.is_on_a_clock(name, spacing_s)
        return self.step_s if is_irregular else spacing_s

    def _as_coarse_as_forecasts(
        self, name: str, statistic: Statistic | None, period_s: int, piece_s: int
    ) -> tuple[Statistic | None, int]:
        """The statistic and period of a target's observations, which grow if all forecasts cover more."""
        units = self._units(name)
        # The forecasts say what is wanted, unless the project does or the observations are sums.
        wanted = statistic
        if not self.settings.variable(name).statistic and statistic != "sum":
            wanted = self._forecast_statistic(name, units) or statistic
        if wanted is None:
            return statistic, period_s
        is_amount = self._forecast_is_amount(name, units, wanted)
        by_lead = self.evidence.lead_periods(name, period_s=piece_s, can_be_longer=is_amount)
        common_s = int(np.gcd.reduce(by_lead.to_numpy()))
        return (wanted, common_s) if common_s and not common_s % piece_s else (statistic, period_s)

    def _check_enough_samples(self, table: str, name: str, spacing_s: float) -> None:
        """Refuse to make a period's mean or extreme of a few instants."""
        variable = self.settings.variable(name)
        if variable.statistic != "sum" and LEAST_SAMPLES * spacing_s > whole_seconds(variable.period):
            few = f"{variable.made_from} comes every {_words(int(spacing_s))}, too seldom to make {name}"
            raise InputError(f"{table}: {few}; give them a column {name!r}, or more frequent values")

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
        statistic = (
            variable.statistic or self._forecast_statistic(name, units) or self._usual_statistic(name, units)
        )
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
        stated = self.evidence.stated("forecasts", name)
        if not period_s:
            return ForecastMeaning(column=column, units=units, statistic=statistic, restarts=stated.restarts)
        can_be_longer = (
            self._forecast_is_amount(name, units, statistic) and not self.settings.variable(name).period
        )
        by_lead = self.evidence.lead_periods(name, period_s=period_s, can_be_longer=can_be_longer)
        if column != name and not stated.statistic:
            self._check_enough_samples("forecasts", name, by_lead.min())
        return ForecastMeaning(
            column=column,
            units=units,
            statistic=statistic or "mean",
            period=_duration(period_s),
            can_be_longer=can_be_longer,
            restarts=stated.restarts,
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
