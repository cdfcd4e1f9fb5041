"""Prediction: the champion on the project's files as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from prefect import flow

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES, Project
from stationgcn.flows.stages import (
    announce,
    parse_time,
    publish,
    read,
    read_latest_time,
    running,
    save_predictions,
    stage,
)
from stationgcn.model.model import Model
from stationgcn.operate.archive import Archive
from stationgcn.operate.output import check_output
from stationgcn.operate.summaries import prediction_summary
from stationgcn.tracking.registry import find_model


@dataclass(frozen=True)
class Predicted:
    rows: pd.DataFrame
    issued: int | None  # rows that were new to the archive; `None` for a range, which is never archived
    summary: str


@flow(name="stationgcn-predict", persist_result=False)
def predict(
    project_file: str | Path = "stationgcn.yml",
    overrides: Sequence[str] = (),
    *,
    start: str | None = None,
    end: str | None = None,
    model: str | None = None,
    output: str | Path | None = None,
    catch_up: bool = False,
) -> Predicted:
    """Predict the issues from `start` to `end`; with neither, issue the latest and archive it.

    `catch_up` also issues those that the last such run had not seen.
    """
    with running(project_file, overrides) as project:
        first, last = parse_time(start, "--from"), parse_time(end, "--to")
        if output is not None:
            _check_output(output, project)
        live, archive = first is None and last is None, Archive.of(project)
        chosen = stage(find_model)(project, model).configured(project.settings)
        if live and catch_up and not chosen.task.looks_ahead:
            first = archive.resume_from()

        tables = read(project, since=_history_start(project, chosen, first, last), **chosen.layout.reading)
        rows = stage(chosen.predict_tables)(tables, first, last, baselines=True)
        if rows.empty and live and first is not None:  # the archive runs ahead of the files
            rows = stage(chosen.predict_tables)(tables, baselines=True)
        if rows.empty:
            raise InputError(
                f"{project_file}: the data hold no issue from {start or 'the start'} to {end or 'the end'}"
            )

        issued = 0 if live else None
        span = archive.span() if catch_up else None
        if live and not (span and rows[archive.clock].max() < span[0]):  # else the files went back in time
            issued = stage(archive.add)(rows, trained_until=chosen.trained_until)
            if catch_up:
                archive.mark_caught_up(rows[archive.clock].max())
        rows = rows.drop(
            columns=[name for name in chosen.baselines if name not in chosen.task.shown_baselines]
        )
        if output is not None:
            stage(save_predictions)(rows, output, chosen, tables)

        summary = prediction_summary(rows, project.target, chosen.meaning, archive, issued, output)
        publish(project, "predict", summary)
        if issued == 0:
            announce(project, "no-new-input", summary)
    return Predicted(rows, issued, summary)


def _check_output(output: str | Path, project: Project) -> None:
    check_output(output)
    for name in SOURCES:
        paths = [(project.folder / source.path).resolve() for source in project.sources(name)]
        if Path(output).resolve() in paths:
            raise InputError(f"--output {output}: that is the project's {name}; choose another name")


def _history_start(
    project: Project, model: Model, first: pd.Timestamp | None, last: pd.Timestamp | None
) -> pd.Timestamp | None:
    """The earliest time that the predictions can depend on; `None` for the whole record."""
    if model.lookback is None or (first is None and last is not None):
        return None
    latest = read_latest_time(project, model.task.main_table)
    return min(first or latest, latest) - model.lookback
