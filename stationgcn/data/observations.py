"""Observations → [variable, time, station], on the step and over each variable's period."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration
from stationgcn.config.settings import Settings, Variable
from stationgcn.data.layout import Layout
from stationgcn.data.meaning import ObservedMeaning
from stationgcn.data.resampling import LEAST_COVERAGE, cell_values, of_pieces
from stationgcn.data.table_rows import TableRows
from stationgcn.data.time_step import seconds

MOST_STEPS = 5_000_000
MOST_EMPTY_VALUES = 20_000_000  # in an array that a few stray times stretch
LONG_AXIS_STEPS = 100_000  # from here on, stray times are looked for however small the array
STRAY_GAP_SHARE = 0.9  # of the time axis; one gap so long is taken for a stray time
MOST_SINGLE_REPORTS = 0.25  # share of its steps with one report, at a station that counts as having two


@dataclass(frozen=True)
class Observed:
    time_s: np.ndarray  # [time]
    values: np.ndarray  # [variable, time, station]
    usual_reports: np.ndarray  # [variable, station] in a step; NaN where that has not been counted


def observed_array(
    rows: TableRows | None, settings: Settings, layout: Layout, usual_reports: np.ndarray
) -> Observed:
    """`usual_reports` are those of training, where there was one."""
    if rows is None:
        nothing = np.empty((len(layout.variables), 0, usual_reports.shape[1]), np.float32)
        return Observed(np.zeros(0, int), nothing, usual_reports)
    step, is_between = layout.steps_of(rows.frame["time"])
    first, steps = int(step.min()), int(np.ptp(step)) + 1
    _check_span(rows, steps, layout)
    cell, shape = (step - first) * rows.station_count + rows.station, (steps, rows.station_count)
    del step  # it is as long as the table
    rows.count(
        f"rows between steps of {format_duration(layout.step)}, counted toward the next", is_between.sum()
    )

    observed, usual_reports = (
        np.full((len(layout.variables), *shape), np.nan, np.float32),
        usual_reports.copy(),
    )
    for name, series, usual in zip(layout.variables, observed, usual_reports, strict=True):
        meaning, variable = layout.observed[name], settings.variable(name)
        values = rows.conversion(name, meaning)(rows.values(name, meaning))
        if is_between.any():
            series[:], counts = _combined_reports(cell, values, shape, usual, variable, meaning)
            if meaning.statistic == "sum" or not layout.literal:
                too_few = (counts > 0) & (counts < LEAST_COVERAGE * usual)
                rows.count(
                    f"steps of {name} left missing, with under 3/4 of the usual reports", too_few.sum()
                )
                series[too_few] = np.nan
        else:
            series.ravel()[cell] = values
        if meaning.period and meaning.piece and meaning.period > meaning.piece:
            series[:] = _over_period(series, name, variable, layout, rows)

    if is_between.any() and steps > 1 and np.isnan(observed[:, -1]).all():  # that step has only just begun
        observed = observed[:, :-1]
    times = layout.time_axis.time_of(first + np.arange(observed.shape[1]))
    return Observed(times.astype(np.int64), observed, usual_reports)


def _combined_reports(
    cell: np.ndarray,
    values: np.ndarray,
    shape: tuple[int, int],
    usual: np.ndarray,
    variable: Variable,
    meaning: ObservedMeaning,
) -> tuple[np.ndarray, np.ndarray]:
    """[time, station] twice: each step's value, and its count of reports. It fills the gaps in `usual`.

    Impossible values count only in a step that has no others, so that quality control finds them there.
    """
    size, (low, high) = shape[0] * shape[1], variable.bounds
    is_possible = (values >= low) & (values <= high)
    possible = np.where(is_possible, values, np.nan)
    counts = np.bincount(cell[is_possible], minlength=size).reshape(shape)
    if (uncounted := np.isnan(usual)).any():
        usual[uncounted] = _usual_count(counts[:, uncounted])

    result = cell_values(cell, possible, size, variable, meaning.statistic).reshape(shape)
    if meaning.extras_are_subtotals:
        largest = cell_values(cell, possible, size, variable, "max").reshape(shape)
        result = np.where(usual == 1, largest, result)
    only_impossible = np.isfinite(values) & (counts.ravel()[cell] == 0)  # [row]
    result.ravel()[cell[only_impossible]] = values[only_impossible]
    return result, counts


def _usual_count(counts: np.ndarray) -> np.ndarray:
    """[station]: the median of [time, station] over the steps with any report; NaN if there is none."""
    steps_with_reports = (counts > 0).sum(axis=0)
    middle = len(counts) - 1 - (steps_with_reports - 1).clip(0) // 2
    median = np.take_along_axis(np.sort(counts, axis=0), middle[None], axis=0)[0]
    # Reports every 40 minutes give an hour one and two in turn. One is then no gap.
    often_one = (counts == 1).sum(axis=0) > MOST_SINGLE_REPORTS * steps_with_reports
    return np.select([steps_with_reports == 0, (median == 2) & often_one], [np.nan, 1], median)


def _over_period(
    series: np.ndarray, name: str, variable: Variable, layout: Layout, rows: TableRows
) -> np.ndarray:
    """At every step, the value of the period that ends then; missing if that began before the record."""
    meaning, (low, high) = layout.observed[name], variable.bounds
    assert meaning.period and meaning.piece
    impossible = (series < low) | (series > high)
    rows.count(f"impossible values of {name} left out of its periods", impossible.sum())
    series = np.where(impossible, np.nan, series)

    stride = meaning.piece // layout.step
    first = min((meaning.period - meaning.piece) // layout.step, len(series))
    pieces = [series[start : len(series) - first + start] for start in range(0, first + 1, stride)]
    result = np.full(series.shape, np.nan, np.float32)
    result[first:] = of_pieces(pieces, meaning.statistic, circular=variable.kind == "direction")
    rows.notes.append(f"observations: {name} is the {meaning.span} up to each step")
    too_few = np.isnan(result[first:]) & np.isfinite(series[first:])
    rows.count(f"periods of {name} left missing, with under 3/4 of their steps", too_few.sum())
    return result


def _check_span(rows: TableRows, steps: int, layout: Layout) -> None:
    """Refuse a time axis that is too long, before it takes any memory."""
    if steps > LONG_AXIS_STEPS or steps * rows.station_count * len(layout.variables) > MOST_EMPTY_VALUES:
        times = np.sort(pd.unique(seconds(rows.frame["time"])))
        at = int(np.diff(times, append=times[-1]).argmax())
        before, after, first, last = times.take([at, at + 1, 0, -1], mode="wrap").astype("datetime64[s]")
        if after - before > STRAY_GAP_SHARE * (last - first):
            gap = f"no rows between {before} and {after}"
            raise InputError(f"{rows.place}: {gap}; mend or remove the stray times")
        if steps > MOST_STEPS:
            limit = f"the limit of {MOST_STEPS:,} steps of {format_duration(layout.step)}"
            raise InputError(f"{rows.place}: {first} to {last} is over {limit}; set a longer `step`")
    sizes = {"variables": len(layout.variables), "steps": steps, "stations": rows.station_count}
    rows.check_size("set a longer `step`, or `keep` fewer columns", **sizes)
