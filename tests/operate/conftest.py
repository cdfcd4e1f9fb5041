"""A trained project, the command as a process, and a real MLflow server."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import pandas as pd
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from stationgcn import cli
from stationgcn.data.simulation import simulate
from stationgcn.flows.local_server import listen

DEADLINE_S = 300  # generous, for a loaded machine


class Network:
    """Simulated tables that arrive day by day in a project's files."""

    tables = simulate(6, 160)

    def day(self, number):
        return pd.Timestamp("2024-01-01") + pd.Timedelta(days=number)

    def until(self, number):
        seen, issued = self.tables.observations, self.tables.forecasts
        return replace(
            self.tables,
            observations=seen[seen["time"] <= self.day(number)],
            forecasts=issued[issued["issue_time"] <= self.day(number)],
        )

    def deliver(self, project_file, number):
        tables = self.until(number)
        tables.observations.to_parquet(project_file.with_name("observations.parquet"))
        tables.forecasts.to_parquet(project_file.with_name("forecasts.parquet"))


@pytest.fixture(scope="session")
def network():
    return Network()


@pytest.fixture(scope="session")
def first_training(write_project, network, shared_prefect_url, tmp_path_factory):
    """A project file whose version 1, trained on days 0 to 100, is champion. Do not change it."""
    from stationgcn.flows.train import train

    file = write_project(tmp_path_factory.mktemp("original"), network.until(100))
    with temporary_settings({PREFECT_API_URL: shared_prefect_url}):
        train(file)
    return file


@pytest.fixture
def trained(first_training, prefect_server, tmp_path):
    """This test's own copy of that project."""
    return shutil.copytree(first_training.parent, tmp_path / "project") / first_training.name


@pytest.fixture
def stationgcn(prefect_server, capsys, monkeypatch):
    """Run a command in this process. Gives its exit status, standard output and standard error."""
    for key, value in cli.QUIET.items():
        monkeypatch.setenv(key, value)

    def run(*words):
        capsys.readouterr()
        return cli.main([str(word) for word in words]), *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        end = time.monotonic() + DEADLINE_S
        while time.monotonic() < end:
            with suppress(httpx.TransportError):
                if result := condition():
                    return result
            time.sleep(0.2)
        pytest.fail(f"waited {DEADLINE_S} s in vain")

    return wait


@pytest.fixture(scope="session")
def start():
    """`with start(*arguments of python) as process`; its whole group is killed at the end."""

    @contextmanager
    def started(*words, env=None, **options):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {
            key: value
            for key, value in (os.environ | {"PATH": path} | (env or {})).items()
            if value is not None
        }
        words = [sys.executable, *map(str, words)]
        with subprocess.Popen(words, env=env, text=True, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    return started


@pytest.fixture
def free_port():
    with listen(0) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def store_of():
    from stationgcn.config.project import load_project
    from stationgcn.tracking.store import open_store

    return lambda project_file: open_store(load_project(project_file))
