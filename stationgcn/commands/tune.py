"""`stationgcn tune`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import progress_bar, say
from stationgcn.config.project import load_project
from stationgcn.flows.server import prefect_server


def run(
    project_file: str,
    overrides: Sequence[str],
    budget: str | None = None,
    trials: int | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> None:
    load_project(project_file, overrides)
    with prefect_server():
        with progress_bar("Tuning"):
            from stationgcn.flows.tune import tune

            tuned = tune(
                project_file, overrides, budget=budget, trials=trials, cluster=cluster, workers=workers
            )
        say(tuned.summary)
