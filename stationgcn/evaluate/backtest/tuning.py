"""An Optuna search over the graph's threshold, the network's size and its regularisation."""

import time
from dataclasses import dataclass

import optuna
import pandas as pd
import yaml
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from stationgcn.config.settings import Settings
from stationgcn.evaluate.differences import gain_table, headline_score
from stationgcn.evaluate.scores import score_table
from stationgcn.evaluate.verdict import figure
from stationgcn.model.preparation import link, prepare
from stationgcn.model.training import train
from stationgcn.read.tables import Tables

TRIALS_PER_ROUND = 8  # proposed at once, so that the number of workers does not change the search
SIGNIFICANT_DIGITS = 3  # of a proposed value, as a project file would have it

SEARCH_SPACE: dict[str, BaseDistribution] = {
    "model.hidden": IntDistribution(16, 128, step=16),
    "model.layers": IntDistribution(1, 3),
    "training.weight_decay": FloatDistribution(0.01, 10, log=True),
    "training.input_noise": FloatDistribution(0.02, 1.5, log=True),
}
THRESHOLD_FACTOR = 3  # `graph.threshold_km` is searched from its default over this to its default times this

Changes = dict[str, float]  # by keys such as `model.hidden`


@dataclass(frozen=True)
class Outcome:
    changes: Changes
    score: float  # the headline score on the held-out cases
    cases: pd.DataFrame
    curves: pd.DataFrame


def changed(settings: Settings, changes: dict[str, float] | dict[str, None]) -> Settings:
    """A copy of the settings with the changes made."""
    values = settings.model_dump()
    for name, value in changes.items():
        section, key = name.split(".")
        values[section][key] = value
    return Settings.parse(values)


def run_trial(changes: Changes, tables: Tables, settings: Settings, deadline: float) -> Outcome | None:
    """`None` if `time.time()` passes the deadline first. The trial with no changes always finishes."""

    def check_time(*_: int) -> None:
        if changes and time.time() > deadline:
            raise TimeoutError

    try:
        check_time()
        training = train(tables, changed(settings, changes), check_time)
    except TimeoutError:
        return None
    cases = training.held_out.filter(["issue_time", "time", "value", "observed"])
    score = score_table(cases, ["value"], settings).loc["value", headline_score(settings)]
    return Outcome(changes, float(score), cases, training.curves)


class Search:
    """Trial 0 is the project as it stands. All trials are scored on the same held-out cases."""

    first: Outcome
    best: Outcome

    def __init__(self, tables: Tables, settings: Settings):
        self.settings, self.space = settings, _space(tables, settings)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(
            seed=settings.training.seed,
            n_startup_trials=TRIALS_PER_ROUND - 1,  # the first round, trial 0 apart, is drawn at random
            constant_liar=True,  # keeps the trials of one round apart
        )
        self.study = optuna.create_study(sampler=sampler)
        self.proposed = 0
        self.finished = 0

    def propose(self) -> Changes:
        """The next trial's changes."""
        self.proposed += 1
        if self.proposed == 1:
            return {}
        chosen = self.study.ask(self.space).params
        return {key: _rounded(value) for key, value in chosen.items()}

    def record(self, number: int, outcome: Outcome | None) -> None:
        """`None` for a trial that failed or ran out of time."""
        number_in_study = number - 1  # Optuna never hears of trial 0
        if outcome is None:
            self.study.tell(number_in_study, state=optuna.trial.TrialState.FAIL)
            return
        self.finished += 1
        if number == 0:
            self.first = self.best = outcome
        else:
            self.study.tell(number_in_study, outcome.score)
            self.best = min(self.best, outcome, key=lambda one: one.score)

    def summary(self) -> str:
        """How the best trial compares with the first. It ends with the lines for the project file."""
        first, best, score = self.first, self.best, headline_score(self.settings).upper()
        done = f"{self.finished} of {self.proposed} trials finished. Held-out {score}: {figure(first.score)}"
        if best is first:
            return f"{done} as the project stands.\nNo trial did better: keep the project file as it is."
        cases = best.cases.assign(first=first.cases["value"].to_numpy())
        gain, sign = gain_table(cases, ["first"], self.settings).loc["first", ["gain", "sign"]]
        if sign > 0:
            advice = "The best of many trials looks better than it is; confirm it with `backtest`."
        else:
            advice = "That gain could be chance, so the present settings may serve as well."
        lines = [
            f"{done} as the project stands, {figure(best.score)} at best ({gain / first.score:.1%} lower).",
            advice,
            "For the best trial, merge these lines into the project file:",
            "",
            _as_yaml(best.changes),
        ]
        return "\n".join(lines)


def _rounded(value: float) -> float:
    """To `SIGNIFICANT_DIGITS`. An integer stays one."""
    rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
    return int(rounded) if isinstance(value, int) else rounded


def _as_yaml(changes: Changes) -> str:
    sections: dict[str, Changes] = {}
    for name, value in sorted(changes.items()):
        section, key = name.split(".")
        sections.setdefault(section, {})[key] = value
    return yaml.safe_dump(sections).rstrip()


def _space(tables: Tables, settings: Settings) -> dict[str, BaseDistribution]:
    """`SEARCH_SPACE`, and the graph's threshold unless its default is zero."""
    space = dict(SEARCH_SPACE)
    if usual_km := link(prepare(tables, changed(settings, {"graph.threshold_km": None}))).threshold_km:
        shortest_km, longest_km = usual_km / THRESHOLD_FACTOR, usual_km * THRESHOLD_FACTOR
        space["graph.threshold_km"] = FloatDistribution(shortest_km, longest_km, log=True)
    return space
