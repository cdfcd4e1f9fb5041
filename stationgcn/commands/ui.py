"""`stationgcn ui`"""

import webbrowser
from collections.abc import Sequence

from stationgcn.commands.terminal import say
from stationgcn.config.errors import InputError
from stationgcn.config.project import load_project
from stationgcn.flows.local_server import listen
from stationgcn.tracking.store import open_store
from stationgcn.tracking.ui import serve_ui


def run(project_file: str, overrides: Sequence[str], port: int, browser: bool) -> None:
    if not 0 <= port < 2**16:
        raise InputError(f"--port {port}: give a number up to 65535")
    store = open_store(load_project(project_file, overrides))
    remote = store.location.tracking_uri.startswith(("http://", "https://"))
    listener = None if remote else listen(port)
    server = f"http://127.0.0.1:{listener.getsockname()[1]}" if listener else store.address.rstrip("/")
    page = f"{server}/#/experiments/{store.experiment_id}/runs?workflowType=machine_learning"
    say(f"MLflow UI: {page}" + ("" if remote else "  (Ctrl+C stops it)"))
    if browser:
        webbrowser.open(page)
    if listener:
        serve_ui(store, listener)
