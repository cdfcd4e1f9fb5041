"""What the flows share: a project's run, tasks that take large objects, reading, and the summary."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

import pandas as pd
from prefect import Task, get_client
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed, State

from stationgcn.config.errors import InputError
from stationgcn.config.project import Project, load_project
from stationgcn.model.model import Model
from stationgcn.operate.claims import abandoned, claim, state_folder
from stationgcn.operate.output import write_predictions
from stationgcn.read.sources import latest_time, read_tables
from stationgcn.read.tables import Tables
from stationgcn.tracking.runs import verbatim

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
RETRY_DELAYS_S = [1.0, 4.0]


def stage(function: Callable[Arguments, Result], **options: Any) -> Task[Arguments, Result]:
    """A task whose arguments and result are neither hashed nor stored."""
    name = function.__name__.strip("_")
    return Task(function, name=name, cache_policy=NO_CACHE, persist_result=False, **options)


def _is_transient(_task: object, _run: object, state: State) -> bool:
    return isinstance(state.data, OSError)


_RETRIED = {"retries": 2, "retry_delay_seconds": RETRY_DELAYS_S, "retry_condition_fn": _is_transient}
read = stage(read_tables, **_RETRIED)
read_latest_time = stage(latest_time, **_RETRIED)


@contextmanager
def running(project_file: str | Path, overrides: Sequence[str]) -> Iterator[Project]:
    """Load the project inside a flow, and close its earlier flow runs whose process has died."""
    project = load_project(project_file, overrides)
    claims = state_folder(project) / "running" / "prefect"
    with claim(claims, str(flow_run.id)):
        for run_id in abandoned(claims):
            with suppress(ObjectNotFound):
                _close(UUID(run_id))
        yield project


def _close(run_id: UUID) -> None:
    crashed: State = Crashed(message="Its process ended without a word.")
    with get_client(sync_client=True) as client:
        state = client.read_flow_run(run_id).state
        if state and state.is_final():
            return
        unfinished = client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [run_id]}}),
            task_run_filter=TaskRunFilter.model_validate(
                {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
            ),
        )
        for task_run in unfinished:
            client.set_task_run_state(task_run.id, crashed, force=True)
        client.set_flow_run_state(run_id, crashed, force=True)


def run_tags(project: Project) -> dict[str, str]:
    """For the MLflow run of this flow run."""
    return {"task": project.task, "target": project.target, "prefect_flow_run": str(flow_run.id)}


def save_predictions(rows: pd.DataFrame, output: str | Path, model: Model, tables: Tables) -> None:
    """With the stations' places, and what the values mean, for the formats that can hold those."""
    write_predictions(
        rows,
        output,
        tables.stations,
        target=model.settings.target,
        units=model.meaning.units,
        statistic=model.meaning.statistic if model.meaning.period else None,
        periods=model.periods_of(rows),
    )


def publish(project: Project, job: str, summary: str) -> None:
    """Leave a run's summary as a Prefect artifact."""
    key = re.sub(r"[^a-z0-9]+", "-", f"{project.name}-{job}".lower()).strip("-")
    create_markdown_artifact(verbatim(summary), key=key)


def announce(project: Project, event: str, message: str, **payload: object) -> None:
    """Emit `stationgcn.EVENT`, for automations to act on."""
    resource = {
        "prefect.resource.id": f"stationgcn.project.{project.name}",
        "prefect.resource.name": project.name,
    }
    emit_event(f"stationgcn.{event}", resource, payload={"message": message, **payload})


def parse_time(text: str | None, option: str) -> pd.Timestamp | None:
    """An ISO 8601 time, as UTC without a zone."""
    if text is None:
        return None
    time = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if pd.isna(time):
        raise InputError(f"{option} {text}: not a time; write it like 2024-05-01 or 2024-05-01T06:00")
    return time.tz_localize(None)
