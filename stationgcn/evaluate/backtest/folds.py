"""What each fold of a backtest may know."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES
from stationgcn.config.schema import suggest
from stationgcn.config.settings import Settings
from stationgcn.model.model import Model
from stationgcn.model.preparation import prepare
from stationgcn.read.tables import Tables, ids_in
from stationgcn.tasks.hiding import hide_gaps
from stationgcn.tasks.task import between

MOST_FOLDS = 500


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

    record = prepare(tables, settings)
    stations = record.data.indexes["station"].isin(hold_out or known)
    times = record.data["time"].values
    issues = times = times[np.isfinite(record.accepted(settings.target)[:, stations]).any(axis=1)]
    if settings.task == "correct":
        raw = record.data["forecast"].sel(predictor=settings.target)[..., stations].notnull().any("station")
        verified = (raw["issue_time"] + raw["lead"]).isin(times)
        issues = raw["issue_time"].values[(raw & verified).any("lead").values]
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
    """What the fold's model predicts from. For `fill`, gaps like the record's own are cut into the fold."""
    if fold.hold_out or model.settings.task != "fill":
        return _without(tables, fold.hold_out, ("observations",))
    basis, observed = model.basis, model.view(tables)[0].data["observed"]
    target = basis.layout.variables.index(basis.settings.target)
    rng = np.random.default_rng(basis.settings.training.seed)
    missing, window = observed.isnull().values, basis.steps(basis.settings.window)
    hidden = np.zeros(missing.shape, bool)
    for _ in range(3):  # a station hidden whole is for `hold_out`; here it gets another draw
        drawn = hide_gaps(missing, target, window, rng)
        hidden |= drawn & ~drawn[target].all(axis=0) & ~hidden[target].any(axis=0)
    last = fold.end.to_datetime64() if fold.end else None
    hidden[:, ~between(observed["time"].values, fold.start.to_datetime64(), last)] = False
    rows = observed.where(~hidden).to_dataset("variable").to_dataframe().reset_index()
    return replace(tables, observations=rows.astype({"station": "str"}))


def _without(tables: Tables, stations: tuple[str, ...], names: tuple[str, ...]) -> Tables:
    frames = {name: getattr(tables, name) for name in names if stations}
    return replace(tables, **{n: t[~t["station"].isin(stations)] for n, t in frames.items() if t is not None})
