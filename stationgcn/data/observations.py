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
from stationgcn.read.reading import listed

MOST_STEPS = 5_000_000
MOST_EMPTY_VALUES = 20_000_000  # in an array that a few stray times stretch
LONG_AXIS_STEPS = 100_000  # from here on, stray times are looked for however small the array
STRAY_GAP_SHARE = 0.9  # of the time axis; one gap so long is taken for a stray time
# A station reports only every few steps if this share of its gaps are multiples of its usual one.
LEAST_ON_THE_CLOCK = 0.95
LEAST_GAPS = 10  # to judge that by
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
        is_new = np.isnan(usual)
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
        if meaning.follows_each_station:
            _note_sparse_stations(series, usual, is_new)
        if meaning.period:
            _bring_to_period(series, _strides(usual, meaning, layout), name, variable, layout, rows)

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
    median = pd.DataFrame(counts).where(counts > 0).quantile(0.5, interpolation="higher").to_numpy()
    # Reports every 40 minutes give an hour one and two in turn. One is then no gap.
    often_one = (counts == 1).sum(axis=0) > MOST_SINGLE_REPORTS * steps_with_reports
    return np.where((median == 2) & often_one, 1, median)


def _note_sparse_stations(series: np.ndarray, usual: np.ndarray, is_new: np.ndarray) -> None:
    """In `usual`, give each new station one report a step, or a share if it reports every few steps."""
    known = np.isfinite(series)
    reports = known.sum(axis=0)
    undecided = is_new & ~(usual > 1) & (reports > LEAST_GAPS)
    usual[undecided] = 1
    in_a_row = (known[1:] & known[:-1]).sum(axis=0)
    for station in np.flatnonzero(undecided & (in_a_row <= (1 - LEAST_ON_THE_CLOCK) * reports)):
        gaps = np.diff(np.flatnonzero(known[:, station]))
        usual_gap = np.quantile(gaps, 0.5, method="lower")
        if np.mean(gaps % usual_gap == 0) >= LEAST_ON_THE_CLOCK:
            usual[station] = 1 / usual_gap


def _strides(usual: np.ndarray, meaning: ObservedMeaning, layout: Layout) -> np.ndarray:
    """[station]: how many steps each of its values covers."""
    assert meaning.period
    of_network = max((meaning.piece or meaning.period) // layout.step, 1)
    if not meaning.follows_each_station:
        return np.full(len(usual), of_network)
    return np.where(np.isnan(usual), of_network, np.maximum(1 / usual, 1)).round().astype(int)


def _bring_to_period(
    series: np.ndarray, strides: np.ndarray, name: str, variable: Variable, layout: Layout, rows: TableRows
) -> None:
    """In place, give every step the value of the period that ends then."""
    meaning = layout.observed[name]
    assert meaning.period
    steps = max(meaning.period // layout.step, 1)
    too_long = steps % strides > 0
    if lost := np.isfinite(series[:, too_long]).sum():
        stations = listed(rows.frame["station"][too_long[rows.station]].unique())
        rows.count(
            f"values of {name} left out, since {stations} report too seldom for a {meaning.span}", lost
        )
        series[:, too_long] = np.nan
    if not (is_finer := ~too_long & (strides < steps)).any():
        return

    low, high = variable.bounds
    impossible = ((series < low) | (series > high)) & is_finer
    rows.count(f"impossible values of {name} left out of its periods", impossible.sum())
    series[impossible] = np.nan
    reported = np.isfinite(series[steps:])
    for stride in np.unique(strides[is_finer]):
        stations = strides == stride
        series[:, stations] = _rolled(series[:, stations], steps, stride, meaning, variable)
    rows.notes.append(f"observations: {name} is the {meaning.span} up to each step")
    too_few = reported & np.isnan(series[steps:])
    rows.count(f"periods of {name} left missing, with under 3/4 of their steps", too_few.sum())


def _rolled(
    series: np.ndarray, steps: int, stride: int, meaning: ObservedMeaning, variable: Variable
) -> np.ndarray:
    """The statistic of every `stride`-th of the last `steps`; missing if they began before the record."""
    first = min(steps - stride, len(series))
    pieces = [series[start : len(series) - first + start] for start in range(0, first + 1, stride)]
    rolled = np.full(series.shape, np.nan, np.float32)
    rolled[first:] = of_pieces(pieces, meaning.statistic, circular=variable.kind == "direction")
    return rolled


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
