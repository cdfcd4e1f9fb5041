"""The project's `schedule` section as Prefect deployments."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from prefect import flow, get_run_logger, serve
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.schedules import Cron
from prefect.states import Completed, Failed, State

from stationgcn.config.errors import InputError
from stationgcn.config.project import Project, load_project
from stationgcn.operate.claims import state_folder
from stationgcn.tracking.location import locate

MOST_AT_ONCE = 4  # one of each job, and one that finds its job busy


@flow(name="stationgcn", persist_result=False)
def scheduled(
    job: Literal["train", "predict", "verify"],
    project_file: str | Path = "stationgcn.yml",
    overrides: Sequence[str] = (),
) -> State:
    """One unattended run of a job, skipped if the last one is still going.

    A file lock guards that: unlike a slot of a Prefect concurrency limit, a killed run cannot keep it.
    """
    lock = FileLock(state_folder(load_project(project_file, overrides)) / f"{job}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return Completed(name="Skipped", message=f"The last {job} is still running.")
    try:
        module = import_module(f"stationgcn.flows.{job}")  # only now, so that a skipped run imports no torch
        run = getattr(module, job).fn  # the plain function, so that the job is this flow run and no subflow
        options = {"catch_up": True} if job == "predict" else {}
        outcome = run(project_file, overrides, **options)
    except Exception as error:
        _complain("\n".join([f"{job} failed: {error}", *getattr(error, "__notes__", ())]))
        raise
    finally:
        lock.release()
    if job == "verify" and outcome.alarms:
        message = "ALARM: " + "; ".join(alarm.message for alarm in outcome.alarms)
        _complain(message)
        return Failed(name="Alarm", message=message)
    if job == "predict" and not outcome.issued:
        return Completed(name="NoNewInput")
    return Completed()


def _complain(message: str) -> None:
    """At the one level that `stationgcn schedule` lets through to its terminal."""
    get_run_logger().critical("%s", message)


def deployments_of(project: Project, overrides: Sequence[str] = ()) -> list[RunnerDeployment]:
    """They name the project file without its folder, so a run left waiting follows a move."""
    lines = project.schedule.model_dump(exclude_none=True)
    if not lines:
        raise InputError(f'{project.file}: schedule: empty; add a line such as `predict: "15 * * * *"`')
    deployments = []
    for job, cron in lines.items():
        try:
            schedule = Cron(cron, timezone="UTC")
        except ValueError:
            mend = 'write minute, hour, day, month and weekday, such as "15 * * * *"'
            raise InputError(f"{project.file}: schedule.{job}: {cron!r} is not a cron line; {mend}") from None
        deployment = RunnerDeployment.from_flow(
            scheduled,
            name=f"{project.name}-{job}",
            schedule=schedule,
            parameters={"job": job, "project_file": project.file.name, "overrides": list(overrides)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployments.append(deployment)
    return deployments


def serve_deployments(project: Project, deployments: list[RunnerDeployment]) -> None:
    """Run them until interrupted, each run in a process of its own that starts in the project's folder."""
    if os.environ.get("MLFLOW_TRACKING_URI"):  # it may be relative to the folder that we leave
        location = locate(project)
        os.environ.update(
            MLFLOW_TRACKING_URI=location.tracking_uri, MLFLOW_REGISTRY_URI=location.registry_uri
        )
    os.chdir(project.folder)
    os.environ["PYTHONSAFEPATH"] = "1"  # a file among the data is never imported
    serve(*deployments, limit=MOST_AT_ONCE, print_starting_message=False)
