"""Telling dead runs from live ones. The system releases a file lock however its process ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from stationgcn.config.project import Project


def state_folder(project: Project) -> Path:
    return project.folder / ".stationgcn"


@contextmanager
def claim(folder: Path, run_id: str) -> Iterator[None]:
    """Mark a run as alive. Unless the block ends normally, the mark stays for `abandoned` to find."""
    mark = folder / f"{run_id}.run"
    with FileLock(mark.with_suffix(".lock")):
        mark.touch()
        yield
        mark.unlink()
    mark.with_suffix(".lock").unlink(missing_ok=True)


def abandoned(folder: Path) -> Iterator[str]:
    """The ids of runs that nothing holds any more. Each is forgotten once the caller has dealt with it."""
    for mark in list(folder.glob("*.run")):
        with suppress(Timeout):
            with FileLock(mark.with_suffix(".lock"), blocking=False):
                if mark.exists():
                    yield mark.stem
                    mark.unlink()
            mark.with_suffix(".lock").unlink(missing_ok=True)
