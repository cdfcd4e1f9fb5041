"""`stationgcn inspect`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import say
from stationgcn.config.project import load_project
from stationgcn.operate.inspection import inspect_project


def run(project_file: str, overrides: Sequence[str], json: bool) -> None:
    inspection = inspect_project(load_project(project_file, overrides))
    if json:
        print(inspection.model_dump_json(indent=2, ensure_ascii=True))
    else:
        say(inspection.text())
