"""Training: from the project's files to a registered version, and to the champion if that is earned."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from prefect import flow

from stationgcn.config.project import Project
from stationgcn.evaluate.scores import score_table
from stationgcn.flows.stages import announce, publish, read, run_tags, running, stage
from stationgcn.model.model import Model
from stationgcn.model.training import train as train_model
from stationgcn.network.devices import select_device
from stationgcn.network.trainer import Progress
from stationgcn.operate.claims import state_folder
from stationgcn.operate.promotion import Verdict
from stationgcn.operate.summaries import training_summary
from stationgcn.tracking.registry import promote, register
from stationgcn.tracking.runs import start_run
from stationgcn.tracking.store import open_store
from stationgcn.tracking.training import log_training

PROGRESS: ContextVar[Progress | None] = ContextVar("progress", default=None)  # flows take only plain values


@dataclass(frozen=True)
class Trained:
    version: str
    verdict: Verdict
    scores: pd.DataFrame  # on the held-out cases, by method
    tracking_uri: str
    summary: str


@flow(name="stationgcn-train", persist_result=False)
def train(project_file: str | Path = "stationgcn.yml", overrides: Sequence[str] = ()) -> Trained:
    """Train, log to MLflow, register a version, and move the alias `champion` if it is earned."""
    started = time.time()
    with running(project_file, overrides) as project:
        select_device(project.training.device)
        store = stage(open_store)(project)

        tables = read(project)
        # Screen, link stations, transform, cut windows, fit the network, calibrate: each is a task.
        training = train_model(tables, project.settings, PROGRESS.get(), stage=stage)

        model = training.model
        with (
            _rescued(model, project),
            start_run(store, "train", tags=run_tags(project), started=started) as run,
        ):
            scores = stage(score_table)(training.held_out, ["value", *model.baselines], model.settings)
            stage(log_training)(run, training, scores, tables)
            version = stage(register)(run, model)
            verdict = stage(promote)(run, version, training, tables)
            summary = training_summary(project.name, version, training, scores, verdict, store.address)
            run.describe(summary, name=f"v{version} {project.model.kind}")

        publish(project, "train", summary)
        announce(project, "promoted" if verdict.promoted else "not-promoted", verdict.reason, version=version)
    return Trained(version, verdict, scores, store.location.tracking_uri, summary)


@contextmanager
def _rescued(model: Model, project: Project) -> Iterator[None]:
    """If the block fails, as it does when the tracking server has gone, keep the model in a folder."""
    try:
        yield
    except BaseException as error:
        folder = state_folder(project) / "rescued" / f"{pd.Timestamp.now('UTC'):%Y%m%dT%H%M%S.%f}"
        model.save(folder)
        error.add_note(f"The trained model is kept, for `predict --model`, in {folder}")
        raise
