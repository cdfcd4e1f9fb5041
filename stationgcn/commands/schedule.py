"""`stationgcn schedule`"""

import logging
import signal
from collections.abc import Sequence

from stationgcn.commands.terminal import say
from stationgcn.config.project import load_project
from stationgcn.flows.schedule import deployments_of, serve_deployments
from stationgcn.flows.server import prefect_server


def run(project_file: str, overrides: Sequence[str]) -> None:
    project = load_project(project_file, overrides)
    for handler in logging.getLogger().handlers:  # a lost server must show, though runs stay quiet
        handler.setLevel(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    deployments = deployments_of(project, overrides)
    with prefect_server(scheduler=True) as ui:
        lines = project.schedule.model_dump(exclude_none=True)
        say(*(f"{job:8} {cron} (UTC)" for job, cron in lines.items()), f"Prefect UI: {ui}  (Ctrl+C stops it)")
        serve_deployments(project, deployments)
