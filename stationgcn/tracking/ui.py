"""MLflow's UI, served from this process so that no server can outlive the command."""

import os
import socket
import warnings

import uvicorn
from mlflow.server import constants

from stationgcn.tracking.store import Store


def has_own_ui(store: Store) -> bool:
    """A tracking server serves the UI itself; a database needs `serve_ui`."""
    return store.location.tracking_uri.startswith(("http://", "https://"))


def runs_page(store: Store, listener: socket.socket | None) -> str:
    """The address of the project's runs: on `listener`, or without one on the tracking server."""
    if listener:
        host, port = listener.getsockname()
        server = f"http://{host}:{port}"
    else:
        server = store.address.rstrip("/")
    return f"{server}/#/experiments/{store.experiment_id}/runs?workflowType=machine_learning"


def serve_ui(store: Store, listener: socket.socket) -> None:
    """Serve until interrupted."""
    location = store.location
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = location.tracking_uri
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = location.registry_uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = location.artifact_location or str(store.folder)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    config = uvicorn.Config("mlflow.server.fastapi_app:app", log_level="critical")
    with warnings.catch_warnings(action="ignore"):  # MLflow's own, which the user cannot mend
        uvicorn.Server(config).run([listener])
