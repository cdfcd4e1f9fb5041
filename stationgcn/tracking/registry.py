"""Registered versions and the alias `champion`."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModelOutput
from mlflow.entities.model_registry import ModelVersion

from stationgcn.config.errors import InputError
from stationgcn.config.project import Project
from stationgcn.model.loading import load
from stationgcn.model.model import Model
from stationgcn.model.training import Training
from stationgcn.operate.promotion import Verdict, judge
from stationgcn.read.tables import Tables
from stationgcn.tracking.pyfunc import DATA, VERSION_FILE, load_data, save_pyfunc
from stationgcn.tracking.runs import Run, verbatim
from stationgcn.tracking.store import Store, open_store, unless

CHAMPION = "champion"
HELD_OUT = "held_out.parquet"
MISSING = "RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"  # the second is for an alias


def register(run: Run, model: Model) -> str:
    """Store the model whole, and only then give it a version."""
    store, client = run.store, run.store.client
    logged = client.create_logged_model(store.experiment_id, "model", run.id)
    with tempfile.TemporaryDirectory() as scratch:
        save_pyfunc(model, Path(scratch, "whole"))
        client.log_model_artifacts(logged.model_id, str(Path(scratch, "whole")))
        client.finalize_logged_model(logged.model_id, "READY")
        client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
        with store.lock():
            with unless("RESOURCE_ALREADY_EXISTS"):
                client.create_registered_model(store.name)
            created = client.create_model_version(
                store.name, logged.artifact_location, run.id, model_id=logged.model_id
            )
        label = Path(scratch, "label", DATA, VERSION_FILE)
        label.parent.mkdir(parents=True)
        label.write_text(str(created.version))
        client.log_model_artifacts(logged.model_id, str(Path(scratch, "label")))
    return str(created.version)


def promote(run: Run, version: str, training: Training, tables: Tables) -> Verdict:
    """Judge a version against the champion, and write the verdict on it. The alias moves last."""
    store, client = run.store, run.store.client
    with store.lock():
        present = _version(store, store.name, f"@{CHAMPION}")
        if present is None:
            verdict = judge(training, None, None, tables)
        else:
            verdict = judge(training, _download(store, present), _held_out(store, present), tables)
        tags = {"verdict": "promoted" if verdict.promoted else "not promoted", "reason": verdict.reason}
        tags |= {name: f"{figure:.6g}" for name, figure in verdict.figures.items()}
        if present and verdict.promoted:
            tags["replaced"] = str(present.version)
        for key, value in tags.items():
            client.set_model_version_tag(store.name, version, key, value)
        client.update_model_version(store.name, version, verbatim(f"{tags['verdict']}: {verdict.reason}"))
        client.set_tag(run.id, "verdict", tags["verdict"])
        if verdict.promoted:
            client.set_registered_model_alias(store.name, CHAMPION, version)
    return verdict


def roll_back(store: Store) -> tuple[str, str]:
    """Undo the promotion of the champion. Returns the version that was champion and the one that now is."""
    with store.lock():
        present = _required(store, store.name, f"@{CHAMPION}")
        if "replaced" not in present.tags:
            raise InputError(f"version {present.version} of {store.name} replaced none: nothing to roll back")
        earlier = _required(store, store.name, f"/{present.tags['replaced']}")
        _download(store, earlier)  # a version that no longer loads must not become champion
        store.client.set_model_version_tag(store.name, present.version, "verdict", "rolled back")
        store.client.set_registered_model_alias(store.name, CHAMPION, earlier.version)
    return str(present.version), str(earlier.version)


def find_model(project: Project, uri: str | None = None) -> Model:
    """The champion, or the model at `models:/NAME/VERSION` or `models:/NAME@ALIAS`, or one in a folder."""
    uri = uri or f"models:/{project.name}@{CHAMPION}"
    if not uri.startswith("models:/"):
        return load_data(Path(uri, DATA)) if Path(uri, "MLmodel").exists() else load(uri)
    if not (match := re.fullmatch(r"models:/([^/@]+)(/\d+|@[\w-]+)", uri)):
        raise InputError(f"{uri}: write models:/NAME/VERSION, models:/NAME@ALIAS or an exported folder")
    with open_store(project).reached() as store:
        return _download(store, _required(store, match[1], match[2]))


def _version(store: Store, name: str, which: str) -> ModelVersion | None:
    """`which` is `@ALIAS` or `/VERSION`."""
    client = store.client
    with unless(*MISSING):
        return (client.get_model_version_by_alias if which[0] == "@" else client.get_model_version)(
            name, which[1:]
        )
    return None


def _required(store: Store, name: str, which: str) -> ModelVersion:
    if (version := _version(store, name, which)) is None:
        raise InputError(f"no model models:/{name}{which} in {store.address}; `stationgcn train` makes one")
    return version


def _download(store: Store, version: ModelVersion) -> Model:
    """Read the weights with the installed code; the copy stored beside them is not run."""
    source = store.client.get_model_version_download_uri(version.name, version.version)
    with tempfile.TemporaryDirectory() as scratch:
        folder = download_artifacts(
            f"{source}/{DATA}", dst_path=scratch, tracking_uri=store.location.tracking_uri
        )
        return replace(load(folder), version=str(version.version))


def _held_out(store: Store, version: ModelVersion) -> pd.DataFrame | None:
    with unless(*MISSING), tempfile.TemporaryDirectory() as scratch:
        file = download_artifacts(
            run_id=version.run_id,
            artifact_path=HELD_OUT,
            dst_path=scratch,
            tracking_uri=store.location.tracking_uri,
        )
        return pd.read_parquet(file)
    return None
