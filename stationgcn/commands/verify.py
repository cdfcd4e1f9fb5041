"""`stationgcn verify`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import progress_bar, say
from stationgcn.config.project import load_project
from stationgcn.flows.server import prefect_server

ALARM_STATUS = 3


def run(
    project_file: str, overrides: Sequence[str], start: str | None, model: str | None, report: str | None
) -> int:
    load_project(project_file, overrides)
    with prefect_server():
        with progress_bar("Verifying"):
            from stationgcn.flows.verify import verify

            verified = verify(project_file, overrides, start=start, model=model, report=report)
        say(verified.summary)
    return ALARM_STATUS if verified.alarms else 0
