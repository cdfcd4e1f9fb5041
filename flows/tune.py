"""Tuning: trials in rounds of mapped tasks, each logged as an MLflow child run. Nothing is registered."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from prefect import flow
from prefect.futures import PrefectFuture

from stationgcn.config.errors import InputError
from stationgcn.evaluate.backtest.tuning import TRIALS_PER_ROUND, Changes, Outcome, Search, changed, run_trial
from stationgcn.evaluate.differences import headline_score
from stationgcn.flows.cluster import open_workers, parse_period, result_of
from stationgcn.flows.stages import publish, read, running, stage
from stationgcn.tracking.runs import Run, start_run
from stationgcn.tracking.store import open_store

USUAL_BUDGET = "10min"  # with neither `--budget` nor `--trials`


@dataclass(frozen=True)
class Tuned:
    changes: Changes  # the best trial's; none if the project is best as it stands
    summary: str


@flow(name="stationgcn-tune", persist_result=False)
def tune(
    project_file: str | Path = "stationgcn.yml",
    overrides: Sequence[str] = (),
    *,
    budget: str | None = None,
    trials: int | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> Tuned:
    """Search until the budget of time is spent or `trials` have run, whichever comes first."""
    started = time.time()
    with running(project_file, overrides) as project:
        if trials is not None and trials < 1:
            raise InputError(f"--trials {trials}: give 1 or more")
        if budget is None and trials is None:
            budget = USUAL_BUDGET
        period = parse_period(budget, "--budget")
        deadline = started + period.total_seconds() if period else math.inf
        store, settings = stage(open_store)(project), project.settings

        with open_workers(cluster, workers, threads=project.training.threads) as pool:
            tables = read(project)
            search = Search(tables, settings)
            start_trials = pool.mapper(run_trial, tables=tables, settings=settings, deadline=deadline)
            tags = {"task": project.task, "target": project.target}
            with start_run(store, "tune", tags=tags, started=started) as run:
                run.log_data(tables)
                while count := _trials_in_next_round(search.proposed, trials, deadline):
                    first_number = search.proposed
                    futures = start_trials([(search.propose(),) for _ in range(count)])
                    for number, future in enumerate(futures, first_number):
                        search.record(number, _collect(future, number, run, search))
                best, summary = search.best, search.summary()
                run.log_params(changed(settings, best.changes).model_dump(mode="json"))
                run.log_metrics({headline_score(settings): best.score})
                run.describe(summary)
        publish(project, "tune", summary)
    return Tuned(best.changes, summary)


def _trials_in_next_round(proposed: int, most: int | None, deadline: float) -> int:
    """Zero ends the search. The first round starts however late it is, since it holds trial 0."""
    if proposed and time.time() >= deadline:
        return 0
    return TRIALS_PER_ROUND if most is None else min(TRIALS_PER_ROUND, most - proposed)


def _collect(future: PrefectFuture, number: int, parent: Run, search: Search) -> Outcome | None:
    """Log a trial. Only trial 0, the measure of all others, ends the search by failing."""
    name, tags = f"trial {number}", {"mlflow.parentRunId": parent.id}
    try:
        outcome = result_of(future)
    except Exception as error:
        if number == 0:
            raise
        with start_run(parent.store, "trial", name=name, tags=tags) as run:
            run.describe(f"{type(error).__name__}: {error}")
        parent.store.client.set_terminated(run.id, "FAILED")
        return None
    if outcome:
        with start_run(parent.store, "trial", name=name, tags=tags) as run:
            run.log_params(changed(search.settings, outcome.changes).model_dump(mode="json"))
            run.log_metrics({headline_score(search.settings): outcome.score})
            run.log_curves(outcome.curves)
    return outcome
