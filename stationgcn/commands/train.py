"""`stationgcn train`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import progress_bar, say
from stationgcn.config.project import load_project
from stationgcn.flows.server import prefect_server


def run(project_file: str, overrides: Sequence[str]) -> None:
    load_project(project_file, overrides)  # a faulty file is reported before anything slow starts
    with prefect_server():
        with progress_bar("Training") as advance:
            from stationgcn.flows.train import PROGRESS, train

            PROGRESS.set(advance)
            trained = train(project_file, overrides)
        say(trained.summary)
