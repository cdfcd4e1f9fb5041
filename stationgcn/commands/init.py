"""`stationgcn init`"""

from collections.abc import Sequence
from pathlib import Path

from stationgcn.commands.terminal import say
from stationgcn.config.errors import InputError
from stationgcn.read.starter import draft_project


def run(files: Sequence[str], overrides: Sequence[str], output: str) -> None:
    file = Path(output)
    if overrides:
        raise InputError(f"--set: `init` has no settings yet; edit {file} once it is written")
    if file.exists():
        raise InputError(f"{file} exists already; remove it, or name another file with --output")
    if not file.parent.is_dir():
        raise InputError(f"{file}: there is no folder {file.parent}; create it first")
    file.write_text(draft_project(list(map(Path, files)), file.resolve().parent), encoding="utf-8")
    say(f"Wrote {file}. Read it through, then run `stationgcn inspect` and `stationgcn train`.")
