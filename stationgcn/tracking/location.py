"""Where a project's runs and models are kept: `mlflow.yml`, the environment, or SQLite beside the project."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import yaml

from stationgcn.config.errors import InputError
from stationgcn.config.project import Project
from stationgcn.config.schema import Section
from stationgcn.operate.claims import state_folder

SQLITE = "sqlite:///"
SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:|databricks")


class MlflowFile(Section):
    tracking_uri: str | None = None
    registry_uri: str | None = None
    artifact_location: str | None = None


@dataclass(frozen=True)
class Location:
    """URIs with absolute paths."""

    tracking_uri: str
    registry_uri: str
    artifact_location: str | None  # `None` leaves it to the server


def locate(project: Project) -> Location:
    """`MLFLOW_TRACKING_URI` replaces the whole file, whose other keys describe the store that it names."""
    files = (folder / "mlflow.yml" for folder in (project.folder, *project.folder.parents))
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        origin, folder = "MLFLOW_TRACKING_URI", Path.cwd()
        given = MlflowFile(tracking_uri=uri, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI"))
    elif file := next(filter(Path.is_file, files), None):
        origin, folder, given = str(file), file.parent, _read(file)
    else:
        origin, folder, given = "", project.folder, MlflowFile()

    tracking = sqlite_uri(state_folder(project) / "mlflow.db")
    if given.tracking_uri:
        tracking = _absolute(given.tracking_uri, folder, origin)
    artifacts = given.artifact_location
    if artifacts and not SCHEME.match(artifacts):
        artifacts = (folder / Path(artifacts).expanduser()).resolve().as_uri()
    elif not artifacts and (database := sqlite_file(tracking)):
        artifacts = database.with_name("mlartifacts").as_uri()
    return Location(tracking, _absolute(given.registry_uri or tracking, folder, origin), artifacts)


def sqlite_file(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])) if uri.startswith(SQLITE) else None


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def sqlite_uri(file: Path) -> str:
    return SQLITE + file.as_posix().replace("%", "%25").replace("?", "%3F")


def _absolute(uri: str, folder: Path, origin: str) -> str:
    if file := sqlite_file(uri):
        return sqlite_uri((folder / file).resolve()) + "".join(uri.partition("?")[1:])
    if uri.startswith(("file:", "sqlite:")) or not SCHEME.match(uri):
        raise InputError(
            f"{origin}: MLflow keeps no registry in {uri!r}; write sqlite:///FILE or http://HOST:PORT"
        )
    return uri


def _read(file: Path) -> MlflowFile:
    try:
        return MlflowFile.parse(yaml.safe_load(file.read_bytes()) or {}, origin=str(file))
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML: {error}") from None
