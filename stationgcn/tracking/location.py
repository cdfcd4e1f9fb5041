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
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        origin, folder = "MLFLOW_TRACKING_URI", Path.cwd()
        given = MlflowFile(tracking_uri=uri, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI"))
    elif file := _nearest_mlflow_file(project.folder):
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
    registry = _absolute(given.registry_uri or tracking, folder, origin)
    return Location(tracking, registry, artifacts)


def sqlite_file(uri: str) -> Path | None:
    """The database that `uri` names, or `None` if it is not SQLite's."""
    if not uri.startswith(SQLITE):
        return None
    path, _, _query = uri.removeprefix(SQLITE).partition("?")
    return Path(unquote(path))


def sqlite_uri(file: Path) -> str:
    return SQLITE + file.as_posix().replace("%", "%25").replace("?", "%3F")


def without_secrets(text: str) -> str:
    """`text` with the `user:password@` and the `?key=value` of every address in it left out."""
    without_query = re.sub(r"\?[^\s@?=]*=\S*", "", text)
    return re.sub(r"(?<=://)[^/\s]*@", "", without_query)


def caused_by(error: BaseException, kind: type[BaseException]) -> bool:
    """Whether `error`, or one that led to it, is of this kind.

    Clients wrap the reason why an address could not be reached. MLflow does so without `from`, and httpcore
    with `from None`, so the errors that were being handled count as well as the declared causes.
    """
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in seen:
        seen.append(link)
        link = link.__cause__ or link.__context__
    return any(isinstance(link, kind) for link in seen)


def _nearest_mlflow_file(folder: Path) -> Path | None:
    candidates = (place / "mlflow.yml" for place in (folder, *folder.parents))
    return next((file for file in candidates if file.is_file()), None)


def _absolute(uri: str, folder: Path, origin: str) -> str:
    if file := sqlite_file(uri):
        _, question_mark, query = uri.partition("?")
        return sqlite_uri((folder / file).resolve()) + question_mark + query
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
