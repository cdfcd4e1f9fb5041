"""`stationgcn rollback`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import say
from stationgcn.config.project import load_project
from stationgcn.tracking.registry import roll_back
from stationgcn.tracking.store import open_store


def run(project_file: str, overrides: Sequence[str]) -> None:
    with open_store(load_project(project_file, overrides)).reached() as store:
        was, now = roll_back(store)
    say(f"The champion of {store.name} is version {now} again, in place of version {was}.")
