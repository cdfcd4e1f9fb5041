"""Opening a project's MLflow store."""

import logging
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Self

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Experiment
from urllib3.exceptions import MaxRetryError

from stationgcn.config.errors import InputError
from stationgcn.config.project import Project
from stationgcn.model.atomic import atomic_write
from stationgcn.operate.claims import abandoned, state_folder
from stationgcn.tracking.location import (
    Location,
    caused_by,
    locate,
    sqlite_file,
    sqlite_uri,
    without_secrets,
)
from stationgcn.tracking.relocation import follow_move

PATIENCE_S = 12  # for a server's first answer: twice the time that MLflow's retries of a refusal take
LONGEST_CAUSE = 300  # characters of MLflow's message that are shown; it can quote a whole web page


@dataclass(frozen=True)
class Store:
    """An open store. It sets none of MLflow's global state, so that one process can serve many projects."""

    name: str  # of the experiment and of the registered model
    location: Location
    client: MlflowClient
    experiment_id: str
    folder: Path  # the project's, for what must be kept locally

    @property
    def address(self) -> str:
        """The tracking URI, fit to show."""
        return without_secrets(self.location.tracking_uri)

    @property
    def claims(self) -> Path:
        return self.folder / "running" / "mlflow"

    def lock(self) -> FileLock:
        """Held while a version is registered or the alias is moved."""
        return FileLock(self.folder / "registry.lock")

    @contextmanager
    def reached(self) -> Iterator[Self]:
        """A block in which MLflow's failures become a short `ConnectionError` that names the store."""
        with _failures_named(self.location):
            yield self


def open_store(project: Project) -> Store:
    """Create the store and the experiment if need be, mend a move, and close the runs of dead processes."""
    location = locate(project)
    logging.getLogger("urllib3.connectionpool").addFilter(_logged_without_secrets)
    with _failures_named(location):
        for uri in {location.tracking_uri, location.registry_uri}:
            if file := sqlite_file(uri):
                _create_database(file)
        if file := sqlite_file(location.tracking_uri):
            with FileLock(f"{file}.lock"):
                client, experiment = _connect(location, project.name)
                follow_move(client, experiment, location)
        else:
            client, experiment = _connect_in_time(location, project.name)
        store = Store(project.name, location, client, experiment.experiment_id, state_folder(project))
        _close_abandoned_runs(store)
    return store


@contextmanager
def unless(*error_codes: str) -> Iterator[None]:
    """Leave the block quietly on MLflow's errors of these kinds."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in error_codes:
            raise


def _connect(location: Location, name: str) -> tuple[MlflowClient, Experiment]:
    client = MlflowClient(location.tracking_uri, location.registry_uri)
    if (experiment := client.get_experiment_by_name(name)) is None:
        with unless("RESOURCE_ALREADY_EXISTS"):
            kind = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on the runs
            client.create_experiment(name, location.artifact_location, kind)
        experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(
            f"name: the MLflow experiment {name!r} was deleted; restore it or choose another name"
        )
    if location.registry_uri != location.tracking_uri:
        client.search_registered_models(max_results=1)
    return client, experiment


def _connect_in_time(location: Location, name: str) -> tuple[MlflowClient, Experiment]:
    """Give up after `PATIENCE_S`. MLflow's own limit is two minutes for each of several tries."""
    with ThreadPool(1) as pool:
        connecting = pool.apply_async(_connect, (location, name))
        return connecting.get(PATIENCE_S)


def _close_abandoned_runs(store: Store) -> None:
    for run_id in abandoned(store.claims):
        with unless("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):  # it has been deleted
            if store.client.get_run(run_id).info.status == "RUNNING":
                store.client.set_terminated(run_id, "KILLED")


def _create_database(file: Path) -> None:
    """The file appears whole or not at all: MLflow cannot resume a creation that was cut short or shared."""
    with FileLock(f"{file}.lock"):
        if not file.exists():
            with atomic_write(file) as draft:
                uri = sqlite_uri(draft)
                database = MlflowClient(uri, uri)._tracking_client.store  # opening it creates the tables
                database.engine.dispose()


@contextmanager
def _failures_named(location: Location) -> Iterator[None]:
    place = " or ".join(dict.fromkeys((location.tracking_uri, location.registry_uri)))
    try:
        yield
    except (MlflowException, multiprocessing.TimeoutError) as error:
        message = f"MLflow at {place} failed ({_cause(error)}); check it, mlflow.yml and MLFLOW_TRACKING_URI"
        raise ConnectionError(without_secrets(message)) from None


def _logged_without_secrets(record: logging.LogRecord) -> bool:
    """urllib3 logs the query of each request that it retries."""
    record.msg, record.args = without_secrets(record.getMessage()), ()
    return True


def _cause(error: Exception) -> str:
    if isinstance(error, multiprocessing.TimeoutError):
        return f"no answer in {PATIENCE_S} s"
    if caused_by(error, MaxRetryError):
        return "no answer"
    one_line = " ".join(str(error).split())
    return without_secrets(one_line)[:LONGEST_CAUSE]  # a cut address would keep its secrets
