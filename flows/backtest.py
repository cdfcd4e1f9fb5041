"""Backtests: history replayed with retraining, beside the rivals. Nothing is registered."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from prefect import flow
from prefect.futures import PrefectFuture

from stationgcn.evaluate.backtest.folds import Fold, plan_folds
from stationgcn.evaluate.backtest.replay import Backtest, Replay, join, replay
from stationgcn.evaluate.report.files import check_report, write_report
from stationgcn.evaluate.report.page import render_report
from stationgcn.evaluate.scores import score_table
from stationgcn.evaluate.verdict import comparison, verdict
from stationgcn.flows.cluster import open_workers, parse_period, result_of
from stationgcn.flows.stages import parse_time, publish, read, running, save_predictions, stage
from stationgcn.flows.train import PROGRESS
from stationgcn.model.model import Model
from stationgcn.operate.claims import state_folder
from stationgcn.operate.output import check_output
from stationgcn.operate.summaries import score_summary
from stationgcn.tracking.runs import Run, start_run
from stationgcn.tracking.store import open_store


@dataclass(frozen=True)
class Backtested:
    cases: pd.DataFrame
    scores: pd.DataFrame  # a `comparison`
    summary: str


@flow(name="stationgcn-backtest", persist_result=False)
def backtest(
    project_file: str | Path = "stationgcn.yml",
    overrides: Sequence[str] = (),
    *,
    start: str,
    every: str | None = None,
    output: str | Path | None = None,
    report: str | Path | None = None,
    hold_out: Sequence[str] = (),
    cluster: str | None = None,
    workers: int | None = None,
) -> Backtested:
    """Train at `start` and then `every` period, each time on what was known, and score what followed."""
    started = time.time()
    with running(project_file, overrides) as project:
        first, period = parse_time(start, "--from"), parse_period(every, "--every")
        check_report(report := report or state_folder(project) / "backtest.html")
        if output is not None:
            check_output(output)
        store = stage(open_store)(project)

        with open_workers(cluster, workers, threads=project.training.threads) as pool:
            tables = read(project)
            folds = stage(plan_folds)(tables, project.settings, first, period, tuple(hold_out))
            jobs = [(fold, edges) for edges in (True, False) for fold in folds]
            futures = pool.mapper(replay, tables=tables, settings=project.settings)(jobs)
            result = stage(join)(_gather(futures), tables, tuple(hold_out))

        model, about = result.training.model, _about(folds, result.training.model)
        scores = stage(comparison)(result.cases, model.settings)
        page = stage(render_report)(
            result.cases,
            model,
            title=f"{project.name}: backtest",
            curves=result.training.curves,
            notes=result.training.notes,
            tables=tables,
            about=f"{about} The edges, loss curves, inputs and notes are the last training's.",
        )
        stage(write_report)(page, report)
        if output is not None:
            stage(save_predictions)(result.predictions, output, model, tables)
        sentences = verdict(scores, model.settings, has_neighbours=model.graph.has_neighbours)
        lines = [about, score_summary(scores, model.settings, "backtest"), "", *sentences, ""]
        summary = "\n".join([*lines, f"Report:       {report}", *[f"Saved:        {output}"] * bool(output)])

        tags = {"task": project.task, "target": project.target}
        with start_run(store, "backtest", tags=tags, started=started) as run:
            options = {"from": start, "every": every, "folds": len(folds), "held_out": len(hold_out)}
            run.log_params(project.settings.model_dump(mode="json") | {"backtest": options})
            run.log_data(tables)
            stage(_log_results)(run, result, scores, page)
            run.describe(summary)
        publish(project, "backtest", summary)
    return Backtested(result.cases, scores, summary)


def _gather(futures: Sequence[PrefectFuture]) -> list[Replay]:
    replays, progress = [], PROGRESS.get()
    for future in futures:
        replays.append(result_of(future))
        if progress:
            progress(len(replays), len(futures))
    return replays


def _log_results(run: Run, result: Backtest, scores: pd.DataFrame, page: str) -> None:
    run.log_scores(scores)
    run.log_file("report.html", page)
    for group in ("lead", "month", "station"):
        table = score_table(result.cases, list(scores.index), result.training.model.settings, by=[group])
        run.log_file(f"scores_by_{group}.parquet", table.reset_index().to_parquet())


def _about(folds: list[Fold], model: Model) -> str:
    count, held = len(folds), len(folds[0].hold_out)
    about = f"Trained {'once' if count == 1 else f'{count} times'}, on what was known at the time."
    if held:
        return f"{about} Only held-out stations ({held}), which never report to the model, are scored."
    if model.task.looks_ahead:
        return f"{about} Scored are observations hidden like the record's own gaps."
    return about
