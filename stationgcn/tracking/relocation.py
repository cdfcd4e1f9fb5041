"""Mending a SQLite store whose folder was renamed or copied.

MLflow keeps artifact locations as absolute paths and has no call to change them. This is the only module
that knows its private schema.
"""

import sqlite3
from contextlib import closing

from mlflow import MlflowClient
from mlflow.entities import Experiment

from stationgcn.tracking.location import Location, sqlite_file

OPENED_AT = "stationgcn.tracking_uri"  # the experiment's tag for where its store was last opened
BUSY_WAIT_S = 30  # for another process's write to end; SQLite's own 5 s is short on a loaded machine

# The (table, column) pairs that hold absolute paths.
TRACKING = [
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("experiments", "artifact_location"),
]
REGISTRY = [("model_versions", "source"), ("model_versions", "storage_location")]


def follow_move(client: MlflowClient, experiment: Experiment, location: Location) -> None:
    """Point the store at its artifacts' new place, if it was last opened somewhere else."""
    opened_at = experiment.tags.get(OPENED_AT)
    if opened_at == location.tracking_uri:
        return
    old, new = experiment.artifact_location, location.artifact_location
    moved = opened_at and new != old
    if moved and new and _is_folder(old) and _is_folder(new):
        # The experiment changes last, so that an interrupted move is done again.
        _replace_prefix(location.registry_uri, REGISTRY, old, new)
        _replace_prefix(location.tracking_uri, TRACKING, old, new)
    client.set_experiment_tag(experiment.experiment_id, OPENED_AT, location.tracking_uri)


def _is_folder(uri: str) -> bool:
    return uri.startswith("file:")


def _replace_prefix(uri: str, columns: list[tuple[str, str]], old: str, new: str) -> None:
    if file := sqlite_file(uri):
        with closing(sqlite3.connect(file, timeout=BUSY_WAIT_S)) as database, database:
            for table, column in columns:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )
