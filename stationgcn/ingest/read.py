"""From a project's sources to checked tables."""

from pathlib import Path

import pandas as pd

from stationgcn.ingest.tables import Tables, check_tables
from stationgcn.project import SOURCES, Project


def read_tables(project: Project, *, since: pd.Timestamp | None = None) -> Tables:
    """Read all sources. Rows whose `time` lies before `since` may be left out."""
    sources = {name: getattr(project, name) for name in SOURCES}
    return check_tables(**{name: _read(project.folder / s.path) for name, s in sources.items() if s})


def _read(file: Path) -> pd.DataFrame:
    return pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file, dtype={"station": str})
