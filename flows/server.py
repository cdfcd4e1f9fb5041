"""The Prefect server that a command's flows report to."""

import ssl
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from prefect.settings import (
    PREFECT_API_REQUEST_TIMEOUT,
    PREFECT_API_URL,
    PREFECT_UI_URL,
    get_current_settings,
    temporary_settings,
)

from stationgcn.tracking.location import caused_by, without_secrets

PATIENCE_S = 10  # for a server that is already running to answer; it needs well under a second
START_LIMIT_S = 300  # for one of our own to start, which takes seconds, but far longer on a loaded machine


@contextmanager
def prefect_server(*, scheduler: bool = False, fall_back: bool = False) -> Iterator[str]:
    """Use the configured server, or else start one that ends with the block. Yields the UI's address.

    The block is entered while the server is still starting, so import the flows inside it. `scheduler`
    starts one that fires schedules and has a UI. `fall_back` starts one if the configured one is down.
    """
    settings = get_current_settings()
    if settings.api.url and _answers(settings.api.url):
        yield without_secrets(settings.ui_url or settings.api.url)
        return
    if settings.api.url and not fall_back:
        address = without_secrets(settings.api.url)
        raise ConnectionError(f"Prefect at {address} does not answer; start it, or unset PREFECT_API_URL")
    with local_server(scheduler=scheduler) as address:
        changes: dict[Any, Any] = {
            PREFECT_API_URL: f"{address}/api",
            PREFECT_UI_URL: address,
            PREFECT_API_REQUEST_TIMEOUT: START_LIMIT_S,
        }
        with temporary_settings(changes):
            try:
                yield address
            finally:
                flush()


@contextmanager
def local_server(*, scheduler: bool) -> Iterator[str]:
    """Run `local_server.py`, in a session of its own so that Ctrl+C leaves it up to record the end."""
    words = [sys.executable, "-P", "-m", "stationgcn.flows.local_server"]
    if scheduler:
        words.append("--scheduler")
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as process:
        address = process.stdout.readline().strip() if process.stdout else ""
        if not address:
            raise ConnectionError("Prefect's server did not start on 127.0.0.1")
        yield address


def _answers(api_url: str) -> bool:
    """Any answer will do: certificates and credentials are for Prefect's own client to judge."""
    try:
        httpx.get(f"{api_url.rstrip('/')}/health", timeout=PATIENCE_S)
    except httpx.TransportError as error:
        return caused_by(error, ssl.SSLError)
    return True


def flush() -> None:
    """Send the logs and events that are still queued, before the server stops."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=PATIENCE_S)
    EventsWorker.drain_all(timeout=PATIENCE_S)
