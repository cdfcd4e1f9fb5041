"""Forecasts → [predictor, run, lead, station], in the project's units and over each variable's period."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration
from stationgcn.config.settings import Settings, Variable
from stationgcn.data.layout import Layout
from stationgcn.data.lead_periods import RunsAndLeads, gaps_by_run, stated_periods, whole_seconds
from stationgcn.data.meaning import ForecastMeaning
from stationgcn.data.missing import first_known
from stationgcn.data.resampling import cell_spreads, cell_values
from stationgcn.data.table_rows import TableRows
from stationgcn.read.reading import listed

MOST_LEADS = 2_000
_NOMINAL_TIME = "give `issue_time` as the run's nominal time, not the moment it was fetched"


@dataclass(frozen=True)
class Forecasts:
    issue_s: np.ndarray  # [run]
    lead_s: np.ndarray  # [lead]
    mean: np.ndarray  # [predictor, run, lead, station] of the members
    spread: np.ndarray  # [target, run, lead, station] their standard deviation


@dataclass(frozen=True)
class _Combined:
    """[row] each: one predictor's values over its periods, a row for each member."""

    run: np.ndarray
    lead_s: np.ndarray
    station: np.ndarray
    values: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Combined":
        return _Combined(self.run[chosen], self.lead_s[chosen], self.station[chosen], self.values[chosen])

    def followed_by(self, other: "_Combined") -> "_Combined":
        return _Combined(
            np.append(self.run, other.run),
            np.append(self.lead_s, other.lead_s),
            np.append(self.station, other.station),
            np.append(self.values, other.values),
        )


def forecast_arrays(rows: TableRows | None, settings: Settings, layout: Layout, stations: int) -> Forecasts:
    if rows is None:
        mean, spread = (
            np.empty((len(names), 0, 0, stations), np.float32)
            for names in (layout.predictors, layout.targets)
        )
        return Forecasts(np.zeros(0, int), np.zeros(0, int), mean, spread)
    axes = RunsAndLeads.of(rows.frame)
    if len(axes.lead_s) > MOST_LEADS:
        limit = f"{len(axes.lead_s):,} leads are over the limit of {MOST_LEADS:,}"
        raise InputError(f"{rows.place}: {limit}; {_NOMINAL_TIME}")
    _check_size(rows, layout, axes.issue_s, axes.lead_s)

    combined = {
        name: _over_periods(rows, axes, name, meaning, settings.variable(name))
        for name, meaning in layout.forecast.items()
        if meaning.period
    }
    as_they_come = combined.keys() != set(layout.predictors)  # some predictors keep the table's own leads
    lead_s = axes.lead_s if as_they_come else axes.lead_s[:0]
    for part in combined.values():
        lead_s = np.union1d(lead_s, pd.unique(part.lead_s))
    _check_size(rows, layout, axes.issue_s, lead_s)

    shape = len(axes.issue_s), len(lead_s), stations
    mean = np.full((len(layout.predictors), math.prod(shape)), np.nan, np.float32)
    spread = np.full((len(layout.targets), math.prod(shape)), np.nan, np.float32)
    if as_they_come:
        row_cell = np.ravel_multi_index(
            (axes.run, lead_s.searchsorted(axes.lead_s)[axes.lead], rows.station), shape
        )
    for name, series in zip(layout.predictors, mean, strict=True):
        meaning, variable = layout.forecast[name], settings.variable(name)
        if name in combined:
            part = combined.pop(name)
            cell = np.ravel_multi_index((part.run, lead_s.searchsorted(part.lead_s), part.station), shape)
            values = part.values
        else:
            cell, values = row_cell, rows.conversion(name, meaning)(rows.values(name, meaning))
        if "member" in rows.frame:
            series[:] = means = cell_values(cell, values, len(series), variable)
            if name in layout.targets:
                spread[layout.targets.index(name)] = cell_spreads(cell, values, means, variable)
        else:
            series[cell] = values
    return Forecasts(
        axes.issue_s, lead_s, mean.reshape(len(mean), *shape), spread.reshape(len(spread), *shape)
    )


def _over_periods(
    rows: TableRows, axes: RunsAndLeads, name: str, meaning: ForecastMeaning, variable: Variable
) -> _Combined:
    """Leads that cover less than the period are combined into whole periods, and the others stay."""
    period_s, values = whole_seconds(meaning.period), rows.values(name, meaning)
    covers_s = _covered_s(rows, axes, values, name, meaning)
    has_value = np.isfinite(values) & (covers_s > 0)
    values = rows.conversion(name, meaning)(values, covers_s.clip(1))
    longer_leads = _in_seconds(meaning.longer_leads)

    stays = has_value & (covers_s >= period_s)
    if meaning.is_paired:
        observed_s = longer_leads.reindex(axes.lead_s, fill_value=period_s).to_numpy()[axes.lead]
        unmatched = stays & (covers_s != observed_s)
        rows.count(f"values of {name} left out, since no observation covers the same time", unmatched.sum())
        stays &= ~unmatched
    if meaning.longer_leads:
        spans = listed(
            f"{format_duration(span)} at lead {format_duration(lead)}" for lead, span in meaning.longer_leads
        )
        rows.notes.append(f"forecasts: {name} is paired with longer periods of observations: {spans}")

    result = _Combined(axes.run, axes.lead_s[axes.lead], rows.station, values).where(stays)
    if (is_finer := has_value & (covers_s < period_s)).any():
        whole = _whole_periods(rows, axes, is_finer, values, covers_s, name, meaning, variable)
        result = result.followed_by(whole.where(~np.isin(whole.lead_s, longer_leads.index)))
    return result


def _covered_s(
    rows: TableRows, axes: RunsAndLeads, values: np.ndarray, name: str, meaning: ForecastMeaning
) -> np.ndarray:
    """[row]: what a value covers, as stated, or else by its run's spacing and the leads of training."""
    period_s = whole_seconds(meaning.period)
    gaps = gaps_by_run(axes.gaps(values), _in_seconds(meaning.lead_periods)).fillna(period_s)
    gaps = gaps.clip(upper=None if meaning.can_be_longer else period_s).to_numpy()
    stated = stated_periods(rows.statement(name, meaning), axes.lead_s).to_numpy()
    return first_known(stated, gaps).astype(np.int64)[axes.run, axes.lead]


def _whole_periods(
    rows: TableRows,
    axes: RunsAndLeads,
    chosen: np.ndarray,
    values: np.ndarray,
    covers_s: np.ndarray,
    name: str,
    meaning: ForecastMeaning,
    variable: Variable,
) -> _Combined:
    """The periods that the chosen rows cover from end to end, member by member."""
    period_s = whole_seconds(meaning.period)
    lead_s = axes.lead_s[axes.lead]
    to_end_s = (whole_seconds(meaning.ends) - axes.issue_s[axes.run] - lead_s) % period_s
    usable = chosen & (covers_s + to_end_s <= period_s) if meaning.statistic == "sum" else chosen
    member = pd.factorize(rows.frame["member"])[0] if "member" in rows.frame else np.zeros_like(axes.run)

    end, end_lead_s = pd.factorize((lead_s + to_end_s)[usable])
    keys = axes.run[usable], end, rows.station[usable], member[usable]
    sizes = len(axes.issue_s), max(len(end_lead_s), 1), rows.station_count, member.max() + 1
    cell, distinct = pd.factorize(np.ravel_multi_index(keys, sizes))
    result = cell_values(
        cell, values[usable], len(distinct), variable, meaning.statistic, weights=covers_s[usable]
    )
    is_whole = np.bincount(cell, covers_s[usable], len(distinct)) >= period_s

    rows.notes.append(f"forecasts: {name} is the {meaning.span} of its shorter leads")
    rows.count(f"values of {name} left out, as part of no whole period", chosen.sum() - is_whole[cell].sum())
    run, end, station, _ = np.unravel_index(distinct[is_whole], sizes)
    return _Combined(run, end_lead_s[end], station, result[is_whole])


def _in_seconds(pairs: tuple) -> pd.Series:
    """Periods by lead."""
    return pd.Series({whole_seconds(lead): whole_seconds(period) for lead, period in pairs}, dtype=float)


def _check_size(rows: TableRows, layout: Layout, issue_s: np.ndarray, lead_s: np.ndarray) -> None:
    sizes = {"issues": len(issue_s), "leads": len(lead_s), "stations": rows.station_count}
    rows.check_size(_NOMINAL_TIME, predictors=len(layout.predictors), **sizes)
