"""After `kill -9`."""

import shutil
import subprocess
from pathlib import Path

import httpx
import pandas as pd
import pytest
from prefect import get_client

from stationgcn.flows.predict import predict
from stationgcn.flows.train import train
from stationgcn.operate.claims import abandoned, claim

NEW_STORE = "train:mlflow.store.db.utils._upgrade_db"
POINTS = [
    NEW_STORE,
    "train:stationgcn.model.training.fit_folds",
    "train:mlflow.MlflowClient.log_artifact",
    "train:mlflow.MlflowClient.create_model_version",
    "train:mlflow.MlflowClient.set_registered_model_alias",
    "predict:pandas.DataFrame.to_parquet",
    "replay:pandas.DataFrame.to_parquet",
]


@pytest.fixture(scope="module")
def killed(first_training, shared_prefect_url, start, tmp_path_factory):
    """For each point, a trained project whose next run was killed there."""
    files = {}
    for point in POINTS:
        folder = shutil.copytree(first_training.parent, tmp_path_factory.mktemp("killed") / "project")
        (folder / "out.parquet").write_text("yesterday's")
        files[point] = folder / first_training.name
    shutil.rmtree(files[NEW_STORE].with_name(".stationgcn"))
    jobs = [f"{point}={file}" for point, file in files.items()]
    with start(
        Path(__file__).with_name("kill_at.py"), *jobs, env={"PREFECT_API_URL": shared_prefect_url}
    ) as run:
        assert run.wait() == 0
    return files


@pytest.mark.parametrize("point", POINTS)
def test_a_killed_run_harms_nothing_and_is_closed_by_the_next(killed, point, prefect_server, store_of):
    file = killed[point]
    (mark,) = file.parent.glob(".stationgcn/running/prefect/*.run")
    with get_client(sync_client=True) as client:
        assert client.read_flow_run(mark.stem).state.is_running()
    assert file.with_name("out.parquet").read_text() == "yesterday's"
    assert not list(file.parent.glob("issued/**/*.parquet"))

    if point != NEW_STORE:
        predicted = predict(file)
        assert set(predicted.rows.model_version) == {"2" if point.endswith("alias") else "1"}
        assert len(pd.read_parquet(file.parent / "issued/tiny/correct-temperature")) == len(predicted.rows)
    if point == NEW_STORE or point.endswith("create_model_version"):
        assert train(file).verdict.promoted

    store = store_of(file)
    statuses = [run.info.status for run in store.client.search_runs([store.experiment_id])]
    assert "RUNNING" not in statuses and ("KILLED" in statuses) == ("MlflowClient" in point)
    with get_client(sync_client=True) as client:
        assert client.read_flow_run(mark.stem).state.is_crashed()


def test_a_live_run_is_not_taken_for_dead(tmp_path):
    with pytest.raises(RuntimeError), claim(tmp_path, "dead"):
        raise RuntimeError
    with claim(tmp_path, "alive"):
        assert list(abandoned(tmp_path)) == ["dead"]
    assert not list(tmp_path.iterdir())


def test_a_killed_command_leaves_no_server_behind(shared_prefect_url, start, wait_for):
    script = """
import time
from stationgcn.flows.server import prefect_server
with prefect_server() as address:
    print(address, flush=True)
    time.sleep(600)
"""
    with start("-c", script, stdout=subprocess.PIPE) as process:
        health = f"{process.stdout.readline().strip()}/api/health"
        wait_for(lambda: httpx.get(health).is_success)
        process.kill()

        def refused():
            try:
                httpx.get(health)
            except httpx.ConnectError:
                return True

        assert wait_for(refused)
