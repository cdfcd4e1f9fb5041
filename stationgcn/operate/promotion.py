"""Whether a new model has earned the champion's place."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.evaluate.backtest.folds import Fold, shown_in
from stationgcn.evaluate.cases import with_observations
from stationgcn.evaluate.differences import headline_score
from stationgcn.evaluate.scores import complete, score_table
from stationgcn.model.model import FIXED_BY_TRAINING, Model
from stationgcn.model.training import Training
from stationgcn.read.tables import Tables
from stationgcn.read.units import Conversion, conversion

TOLERANCE = 0.02  # a share of the champion's error; within it the newer data count for more than the score
LEAST_DAYS, LEAST_CASES = 7, 100  # of new cases; with fewer, chance would decide
ROUNDING = 1e-4  # within which two stored values are the same
LEAST_SHARED_GAPS = 0.5  # share of the hidden values that must match; fewer do so by chance
LONG_AGO = pd.Timestamp("1700")


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    figures: dict[str, float] = field(default_factory=dict)


def judge(
    training: Training, champion: Model | None, champion_held_out: pd.DataFrame | None, tables: Tables
) -> Verdict:
    """Compare the two on the same cases, each by predictions that it was not fitted to."""
    settings = training.model.settings
    if champion is None:
        return Verdict(True, "it is the first model")
    for key in FIXED_BY_TRAINING:
        if getattr(settings, key) != getattr(champion.settings, key):
            return Verdict(True, f"the {key} has changed")
    if mismatch := champion.mismatch(tables):
        return Verdict(True, f"version {champion.version} was trained on {mismatch}")
    if change := _change_of_quantity(champion, training.model, tables):
        return Verdict(True, f"the target's {change} changed")

    cases = _new_cases(training, champion, tables)
    which = f"cases since {champion.trained_until:%Y-%m-%d %H:%M}"
    few = cases is None or len(cases) < LEAST_CASES or cases["time"].dt.floor("D").nunique() < LEAST_DAYS
    if few and (shared := _shared_cases(training, champion_held_out)) is not None:
        cases, which = shared, "cases that both held out"
    elif training.model.task.looks_ahead:
        cases, which = _new_gaps(training.model, champion, tables), "values hidden from both"
    if cases is None:
        return Verdict(False, f"it has no case in common with version {champion.version}")
    score = headline_score(settings)
    new, old = score_table(cases, ["value", "champion"], settings)[score]
    contest = f"{score.upper()} {new:.4g} against {old:.4g} for version {champion.version}"
    figures = {score: new, f"champion_{score}": old, "cases": len(cases)}
    return Verdict(bool(new <= old * (1 + TOLERANCE)), f"{contest}, on {len(cases):,} {which}", figures)


def _change_of_quantity(champion: Model, model: Model, tables: Tables) -> str | None:
    """Whether the two predict different things. A model that has no units has those of the observations."""
    old, new = champion.meaning, model.meaning
    old_units = old.units or tables.statement("observations", old.column).units
    if conversion(old_units, new.units) != Conversion():
        return "units have"
    spans = {
        (one.meaning.statistic or "mean", one.meaning.period or one.layout.step) for one in (champion, model)
    }
    return "period has" if len(spans) > 1 else None


def _new_cases(training: Training, champion: Model, tables: Tables) -> pd.DataFrame | None:
    """The held-out cases after the champion's training, with its predictions of them.

    A task that looks ahead has none: the champion cannot be shown the gaps that training cut.
    """
    new = training.held_out[training.held_out["time"] > champion.trained_until]
    if training.model.task.looks_ahead or new.empty:
        return None
    try:
        model = champion.configured(training.model.settings)
        predicted = model.predict_tables(tables, new["issue_time"].min(), new["issue_time"].max())
    except InputError:  # it needs a column or a unit that the data no longer have
        return None
    return _pair(new, predicted, champion.task.keys)


def _shared_cases(training: Training, champion_held_out: pd.DataFrame | None) -> pd.DataFrame | None:
    """A case is the same if its observation and its baseline are, which for `fill` means the same gap."""
    if champion_held_out is None:
        return None
    task = training.model.task
    cases = _pair(training.held_out, champion_held_out, task.keys, alike=["observed", task.baselines[0]])
    if cases is None or not task.looks_ahead:
        return cases
    return cases if len(cases) > LEAST_SHARED_GAPS * len(training.held_out) else None


def _new_gaps(model: Model, champion: Model, tables: Tables) -> pd.DataFrame | None:
    """Both models' fills of gaps cut for the purpose, into a record that they were trained on.

    Trainings on different records hide different gaps, and their held-out scores differ by a tenth for that.
    """
    shown = shown_in(Fold(LONG_AGO, None), tables, model)
    try:
        theirs = champion.configured(model.settings).predict_tables(shown)
    except InputError:
        return None
    return _pair(with_observations(model.predict_tables(shown), tables, model), theirs, model.task.keys)


def _pair(
    held_out: pd.DataFrame, champion: pd.DataFrame, keys: Sequence[str], *, alike: Sequence[str] = ()
) -> pd.DataFrame | None:
    """The cases that both have, with the same values of `alike`, and the champion's value in `champion`."""
    theirs = champion[[*keys, "value", *alike]].rename(columns={"value": "champion"})
    cases = held_out.merge(theirs, on=list(keys), suffixes=("", "_then"))
    for name in alike:
        now, then = cases[name], cases[f"{name}_then"]
        cases = cases[np.isclose(now, then, rtol=ROUNDING, atol=ROUNDING, equal_nan=True)]
    cases = complete(cases, ["champion"])
    return cases if len(cases) else None
