"""Whether a target's forecasts and observations are the same quantity."""

from datetime import timedelta

import numpy as np
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration, format_time_of_day
from stationgcn.data.layout import Layout
from stationgcn.data.lead_periods import lead_gaps, usual_gaps, whole_seconds
from stationgcn.data.series import position_in, rows_at
from stationgcn.data.unit_mismatch import compare_sides
from stationgcn.read.columns.quantities import quantity_named
from stationgcn.read.tables import Tables
from stationgcn.read.units import Conversion, conversion

MOST_PAIRS = 200_000  # that are compared


def check_sides(data: xr.Dataset, tables: Tables, layout: Layout, target: str) -> list[str]:
    """For training: ask for units where a side states none and they seem to differ. Returns notes."""
    meaning = layout.forecast.get(target)
    if meaning is None:
        return []
    longer = np.array([lead for lead, _ in meaning.longer_leads], "timedelta64[s]")
    observed, forecast = _pairs(data, target)
    if meaning.is_paired and not np.isfinite(data["forecast"].sel(predictor=target)).any():
        ends = format_time_of_day(meaning.ends % timedelta(days=1))
        mend = f"those end at {ends}: check each `timezone`, or with finer observations set `day_starts`"
        raise InputError(
            f"{tables.place('forecasts')}: no run covers a whole {meaning.span} of {target}; {mend}"
        )
    usual = ~np.isin(data["lead"].values, longer)
    mismatch = compare_sides(
        observed[:, usual].ravel(),
        forecast[:, usual].ravel(),
        may_be_temperature=_may_be_temperature(meaning.column),
    )
    if mismatch is None:
        return []
    differ = f"the observations and forecasts of {target!r} differ {mismatch.description}"
    guesses = {"observations": mismatch.observed_units, "forecasts": mismatch.forecast_units}
    mends = []
    for table, column in (("observations", layout.observed[target].column), ("forecasts", meaning.column)):
        stated, units = tables.statement(table, column), guesses[table] or "UNITS"
        if stated.is_rescaled:
            mends.append(f"`units: {units}` under `variables.{target}`, and check the `scale` of the {table}")
        elif stated.units is None:
            mends.append(f"`units: {{{column}: {units}}}` under `{table}`")
    if mismatch.is_of_units and mends:
        raise InputError(f"{differ}; say what they are in, with {' and '.join(mends)}")
    return [f"{differ}. That is learned as bias; if it is not, check their `units`, `kind` and `period`"]


def stated_mismatch(history: xr.Dataset, tables: Tables, layout: Layout, target: str) -> str | None:
    """For a model of format 1, which converts nothing: how the files say that its two tables differ."""
    observed, forecast = tables.statement("observations", target), tables.statement("forecasts", target)
    if conversion(forecast.units, observed.units) != Conversion():
        return f"forecasts in {forecast.units} and observations in {observed.units}"
    periods_s = {whole_seconds(period) for period in (forecast.period, *forecast.lead_periods.values())} - {0}
    if not periods_s:
        return None
    observed_s = max(whole_seconds(observed.period), _spacing_s(history, layout, target))
    is_sum = "sum" in (layout.observed[target].statistic, forecast.statistic)
    for period_s in sorted(periods_s):
        if period_s > observed_s or (is_sum and period_s < observed_s):
            return _two_spans(period_s, observed_s)
    return None


def carried_mismatch(history: xr.Dataset, layout: Layout, target: str) -> str | None:
    """The same, as the values in its carried history show it."""
    observed, forecast = _pairs(history, target)
    is_temperature = _may_be_temperature(target)
    mismatch = compare_sides(observed.ravel(), forecast.ravel(), may_be_temperature=is_temperature)
    if mismatch and mismatch.is_of_units:
        return f"forecasts and observations that differ {mismatch.description}"
    quantity = quantity_named(target)
    if layout.observed[target].statistic != "sum" and not (quantity and quantity.kind == "precipitation"):
        return None

    # A total is taken to cover the time since the lead before, if its amount is nearer to that.
    observed_s, lead_s = _spacing_s(history, layout, target), history["lead"].values.astype(np.int64)
    gaps = usual_gaps(lead_gaps(np.isfinite(forecast).any(axis=-1), lead_s)).reindex(lead_s)
    is_pair = np.isfinite(observed) & np.isfinite(forecast)
    for gap_s in set(gaps.dropna()) - {observed_s}:
        pairs = is_pair & (gaps == gap_s).to_numpy()[:, None]
        forecast_total = forecast[pairs].sum()
        midway = np.sqrt(gap_s / observed_s) * observed[pairs].sum()  # as a factor, between the two spans
        if forecast_total > midway if gap_s > observed_s else forecast_total < midway:
            return _two_spans(gap_s, observed_s)
    return None


def _two_spans(forecast_s: float, observed_s: float) -> str:
    forecast, observed = (format_duration(timedelta(seconds=span)) for span in (forecast_s, observed_s))
    return f"forecasts over {forecast} and observations over {observed}"


def _spacing_s(history: xr.Dataset, layout: Layout, target: str) -> int:
    """The usual time between the steps at which any station has a value."""
    has_values = np.isfinite(history["observed"].sel(variable=target).values).any(axis=1)
    steps = np.diff(np.flatnonzero(has_values))
    return whole_seconds(layout.step) * (int(np.median(steps)) if len(steps) else 1)


def _pairs(data: xr.Dataset, target: str) -> tuple[np.ndarray, np.ndarray]:
    """[run, lead, station] twice: accepted observations and forecasts, of runs spread over the record."""
    forecast = data["forecast"].sel(predictor=target)
    forecast = forecast[:: forecast.size // MOST_PAIRS + 1]
    at = position_in(data["time"].values, forecast["issue_time"].values[:, None] + forecast["lead"].values)
    one = data[["observed", "rejected"]].sel(variable=target)
    observed = rows_at(one["observed"].values, at)
    observed[one["rejected"].values[at]] = np.nan
    return observed, forecast.values


def _may_be_temperature(name: str) -> bool:
    quantity = quantity_named(name)
    return quantity is None or quantity.is_temperature
