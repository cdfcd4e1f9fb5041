"""`stationgcn export`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import say
from stationgcn.config.project import load_project
from stationgcn.tracking.registry import find_model


def run(project_file: str, overrides: Sequence[str], output: str, model: str | None) -> None:
    found = find_model(load_project(project_file, overrides), model)
    found.save(output)
    say(f"Version {found.version} is in {output}, for `predict --model` and `stationgcn.load`.")
