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

ROUND = 8  # trials proposed at once, however many workers there are, so that they do not change the search

Changes = dict[str, float]  # by keys such as `model.hidden`


@dataclass(frozen=True)
class Outcome:
    changes: Changes
    score: float  # the headline score on the held-out cases
    cases: pd.DataFrame
    curves: pd.DataFrame


def changed(settings: Settings, changes: dict[str, float] | dict[str, None]) -> Settings:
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
            seed=settings.training.seed, n_startup_trials=ROUND - 1, constant_liar=True
        )
        self.study = optuna.create_study(sampler=sampler)
        self.proposed = 0
        self.finished = 0

    def propose(self) -> Changes:
        """The next trial's changes, at three significant digits, as a project file would have them."""
        self.proposed += 1
        chosen = self.study.ask(self.space).params if self.proposed > 1 else {}
        return {key: type(value)(float(f"{value:.3g}")) for key, value in chosen.items()}

    def record(self, number: int, outcome: Outcome | None) -> None:
        """`None` for a trial that failed or ran out of time."""
        if outcome is None:
            self.study.tell(number - 1, state=optuna.trial.TrialState.FAIL)
            return
        self.finished += 1
        if number == 0:
            self.first = self.best = outcome
        else:
            self.study.tell(number - 1, outcome.score)
            self.best = min(self.best, outcome, key=lambda one: one.score)

    def summary(self) -> str:
        """How the best trial compares with the first. It ends with the lines for the project file."""
        first, best, score = self.first, self.best, headline_score(self.settings).upper()
        done = f"{self.finished} of {self.proposed} trials finished. Held-out {score}: {figure(first.score)}"
        if best is first:
            return f"{done} as the project stands.\nNo trial did better: keep the project file as it is."
        cases = best.cases.assign(first=first.cases["value"].to_numpy())
        gain, margin = gain_table(cases, ["first"], self.settings).loc["first"]
        sections: dict[str, Changes] = {}
        for name, value in sorted(best.changes.items()):
            section, key = name.split(".")
            sections.setdefault(section, {})[key] = value
        lines = [
            f"{done} as the project stands, {figure(best.score)} at best ({gain / first.score:.1%} lower).",
            "The best of many trials looks better than it is; confirm it with `backtest`."
            if gain > margin
            else "That gain could be chance, so the present settings may serve as well.",
            "For the best trial, merge these lines into the project file:",
        ]
        return "\n".join([*lines, "", yaml.safe_dump(sections).rstrip()])


def _space(tables: Tables, settings: Settings) -> dict[str, BaseDistribution]:
    space: dict[str, BaseDistribution] = {
        "model.hidden": IntDistribution(16, 128, step=16),
        "model.layers": IntDistribution(1, 3),
        "training.weight_decay": FloatDistribution(0.01, 10, log=True),
        "training.input_noise": FloatDistribution(0.02, 1.5, log=True),
    }
    if usual_km := link(prepare(tables, changed(settings, {"graph.threshold_km": None}))).threshold_km:
        space["graph.threshold_km"] = FloatDistribution(usual_km / 3, usual_km * 3, log=True)
    return space
