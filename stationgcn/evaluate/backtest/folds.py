"""What each fold of a backtest may know."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES
from stationgcn.config.schema import suggest
from stationgcn.config.settings import Settings
from stationgcn.data.series import position_in
from stationgcn.data.time_axis import between
from stationgcn.model.model import Model
from stationgcn.model.preparation import choose_transforms, link, pose_task, prepare
from stationgcn.read.columns.names import find
from stationgcn.read.tables import Tables, ids_in

MOST_FOLDS = 500  # each is two trainings, so more is nearly always a slip in `--every`


@dataclass(frozen=True)
class Fold:
    """One training at `start`, and the issues from then to `end`, ends included."""

    start: pd.Timestamp
    end: pd.Timestamp | None  # the last fold runs to the end of the record
    hold_out: tuple[str, ...] = ()  # stations that are never trained on and never report


def plan_folds(
    tables: Tables,
    settings: Settings,
    start: pd.Timestamp,
    every: timedelta | None = None,
    hold_out: tuple[str, ...] = (),
) -> list[Fold]:
    """A fold for each period `every` from `start` in which something can be scored."""
    known = [] if tables.stations is None else ids_in(tables.stations)
    for station in hold_out:
        if station not in known:
            raise InputError(f"--hold-out: no station {station!r}; {suggest(station, known)}")
    if hold_out and set(hold_out) == set(known):
        raise InputError("--hold-out: no station is left to train on; name fewer")

    data = prepare(tables, settings)
    task = pose_task(choose_transforms(data, link(data)), data.settings)
    issues = task.verifiable_issues(data.data.indexes["station"].isin(hold_out or known))
    later = pd.DatetimeIndex(issues[issues >= start.to_datetime64()])
    if later.empty:
        span = f"the last is at {issues[-1]}" if len(issues) else "there are none"
        raise InputError(f"--from {start}: no case to score from then on ({span}); start earlier")
    if every is None:
        return [Fold(start, None, hold_out)]
    starts = [start + number * every for number in ((later - start) // every).unique()]
    if len(starts) > MOST_FOLDS:
        raise InputError(f"--every: {len(starts):,} folds are over the limit of {MOST_FOLDS}; lengthen it")
    ends = [first + every - timedelta(seconds=1) for first in starts[:-1]]
    return [Fold(first, last, hold_out) for first, last in zip(starts, [*ends, None], strict=True)]


def known_at_start(fold: Fold, tables: Tables, settings: Settings) -> Tables:
    """The rows from before the fold whose delay has passed, without the held-out stations."""

    def known(table: pd.DataFrame | None, stamp: str, delay: timedelta | None) -> pd.DataFrame | None:
        if table is None:
            return None
        return table[(table[stamp] < fold.start) & (table[stamp] + (delay or timedelta(0)) <= fold.start)]

    past = replace(
        tables,
        observations=known(tables.observations, "time", settings.delay),
        forecasts=known(tables.forecasts, "issue_time", settings.forecast_delay),
    )
    past = _without(past, fold.hold_out, SOURCES)
    if past.observations is None or past.observations.empty:
        raise InputError("no observation is known by then; start later")
    if settings.delay is None:  # the default is settled from the data
        return known_at_start(fold, past, prepare(past, settings).settings)
    return past


def shown_in(fold: Fold, tables: Tables, model: Model) -> Tables:
    """What the fold's model predicts from. A task that looks ahead has its test cases hidden from it."""
    if fold.hold_out or not model.task.looks_ahead:
        return _without(tables, fold.hold_out, ("observations",))
    task = model.task_on(tables)
    record, layout = task.record, model.layout
    hidden = task.hidden_for_testing(np.random.default_rng(model.settings.training.seed))
    last = fold.end.to_datetime64() if fold.end else None
    hidden[:, ~between(record.times, fold.start.to_datetime64(), last)] = False

    assert tables.observations is not None
    rows = tables.observations.copy(deep=False)
    steps, _ = layout.steps_of(rows["time"])
    time = position_in(record.times, layout.time_axis.time_of(steps))
    station = record.data.indexes["station"].get_indexer(rows["station"])
    for name, cells in zip(layout.variables, hidden, strict=True):
        header = find(layout.observed[name].column, rows.columns)
        rows[header] = rows[header].mask(cells[time, station] & (time >= 0) & (station >= 0))
    return replace(tables, observations=rows)


def _without(tables: Tables, stations: tuple[str, ...], names: tuple[str, ...]) -> Tables:
    """The tables, with the stations' rows taken out of those that are named."""
    for name in names:
        if stations and (table := getattr(tables, name)) is not None:
            tables = replace(tables, **{name: table[~table["station"].isin(stations)]})
    return tables
