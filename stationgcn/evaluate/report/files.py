"""Saving a report."""

import os
from pathlib import Path

from stationgcn.config.errors import InputError
from stationgcn.model.atomic import atomic_write


def check_report(path: str | Path) -> None:
    """Refuse a path that `write_report` could not write, before any long work."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--report {path}: name a file that ends with .html")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"--report {path}: cannot write in {path.parent}; create it, or choose another")


def write_report(page: str, path: str | Path) -> None:
    """The file appears whole or not at all."""
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
