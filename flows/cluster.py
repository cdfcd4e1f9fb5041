"""Mapped tasks on this machine's cores, or on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from importlib.metadata import version
from typing import Any

import joblib
from prefect import get_client, unmapped
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from stationgcn.config.errors import InputError
from stationgcn.config.schema import parse_duration
from stationgcn.evaluate.backtest.jobs import run_apart, run_here
from stationgcn.flows.server import PATIENCE_S
from stationgcn.flows.stages import stage

MOST_LOCAL_WORKERS = 8  # by default, since each holds a training's examples in memory


@dataclass(frozen=True)
class Workers:
    runner: TaskRunner
    run: Callable[[bytes, tuple], bytes]
    send: Callable[[bytes], Any]  # gives what stands for a large argument in all tasks

    def mapper(
        self, function: Callable, **shared: Any
    ) -> Callable[[Sequence[tuple]], Sequence[PrefectFuture]]:
        """A function that starts one task for each tuple of arguments. `shared` is sent only once."""
        pickled_call = pickle.dumps(partial(function, **shared))
        call = unmapped(self.send(pickled_call))
        task = stage(self.run).with_options(name=function.__name__)
        return lambda jobs: self.runner.map(task, {"call": call, "arguments": jobs})


def result_of(future: PrefectFuture) -> Any:
    """Wait for one of a mapper's tasks, and raise its error if it failed."""
    return pickle.loads(future.result())


def parse_period(text: str | None, option: str) -> timedelta | None:
    """A duration above zero, such as `--every` and `--budget` take."""
    try:
        period = None if text is None else parse_duration(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    if period == timedelta(0):
        raise InputError(f"{option} {text}: must be longer than zero")
    return period


@contextmanager
def open_workers(cluster: str | None, count: int | None, *, threads: int = 1) -> Iterator[Workers]:
    """Inside a flow: the Dask scheduler at `cluster`, or else `count` local processes of `threads` each."""
    if count is not None and (cluster or count < 1):
        raise InputError("--workers: give 1 or more, and no --cluster: a cluster uses all its workers")
    if not cluster:
        local: TaskRunner = ThreadPoolTaskRunner(count or _default_worker_count(threads))
        with local:
            yield Workers(local, run_apart, lambda call: call)
        return
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("--cluster needs prefect-dask; install stationgcn with its extra `dask`") from None
    with DaskTaskRunner(address=cluster, client_kwargs={"timeout": PATIENCE_S}) as runner:
        try:
            client = runner.client
        except ValueError as error:
            raise InputError(f"--cluster {cluster}: {error}; write it like tcp://HOST:8786") from None
        except OSError:
            raise ConnectionError(
                f"no Dask scheduler answers at {cluster}; start it, or mend --cluster"
            ) from None
        _check_workers(client, cluster)
        with warnings.catch_warnings():
            # Scattered data would be lost with their worker; the scheduler can give a task's result anew.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield Workers(runner, run_here, partial(client.submit, bytes))


def _default_worker_count(threads: int) -> int:
    """As many as the physical cores have room for, with `threads` each."""
    room = joblib.cpu_count(only_physical_cores=True) // threads
    return min(max(room, 1), MOST_LOCAL_WORKERS)


def _check_workers(client: Any, cluster: str) -> None:
    """Each worker needs this version, and a way to the flow's Prefect server."""

    # Nested, so that it travels by value to a worker without this package.
    def probe(api_url: str, timeout_s: float) -> str:
        import urllib.parse
        from http.client import HTTP_PORT, HTTPS_PORT
        from socket import create_connection

        api = urllib.parse.urlsplit(api_url)
        usual_port = HTTPS_PORT if api.scheme == "https" else HTTP_PORT
        create_connection((api.hostname, api.port or usual_port), timeout_s).close()
        return version("stationgcn")

    api_url = str(get_client(sync_client=True).api_url)
    answers = client.run(probe, api_url, PATIENCE_S, on_error="return")
    if not answers:
        raise ConnectionError(f"the Dask cluster at {cluster} has no workers; start some")
    ours = version("stationgcn")
    for worker, answer in answers.items():
        if isinstance(answer, OSError):
            mend = "set PREFECT_API_URL to a server that all machines reach"
            raise ConnectionError(f"the Dask worker {worker} cannot reach Prefect; {mend}")
        if answer != ours:
            raise ConnectionError(f"the Dask worker {worker} lacks stationgcn {ours}; install it there")
