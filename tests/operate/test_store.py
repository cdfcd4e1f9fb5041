"""Where the store is, what happens when it moves, and a tracking server that goes down."""

import os
import re
import shutil
import signal
import subprocess
import time

import httpx
import pandas as pd
import pytest
from mlflow import MlflowException

from stationgcn import InputError
from stationgcn.config.project import load_project
from stationgcn.flows import train as training_flow
from stationgcn.flows.local_server import listen
from stationgcn.flows.predict import predict
from stationgcn.flows.train import train
from stationgcn.tracking import store as stores
from stationgcn.tracking.location import Location, locate, without_secrets


def test_the_nearest_mlflow_file_applies_and_the_environment_overrides_it(
    tiny_project, tmp_path, monkeypatch
):
    project, own = load_project(tiny_project), tiny_project.parent / ".stationgcn"
    default = f"sqlite:///{own}/mlflow.db"
    assert locate(project) == Location(default, default, (own / "mlartifacts").as_uri())

    (tmp_path / "mlflow.yml").write_text("tracking_uri: sqlite:///db/runs.db\nartifact_location: files")
    above = f"sqlite:///{tmp_path}/db/runs.db"
    assert locate(project) == Location(above, above, (tmp_path / "files").as_uri())

    tiny_project.with_name("mlflow.yml").write_text(
        "tracking_uri: http://a.invalid\nregistry_uri: http://b.invalid"
    )
    assert locate(project) == Location("http://a.invalid", "http://b.invalid", None)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://c.invalid")
    assert locate(project) == Location("http://c.invalid", "http://c.invalid", None)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("trackng_uri: x", "did you mean 'tracking_uri'"),
        ("tracking_uri: ./mlruns", "write sqlite:///"),
        ("[", "YAML"),
    ],
)
def test_a_faulty_mlflow_file_is_named(tiny_project, text, said):
    tiny_project.with_name("mlflow.yml").write_text(text)
    with pytest.raises(InputError, match=f"mlflow.yml.*{said}"):
        locate(load_project(tiny_project))


@pytest.mark.parametrize("move", [shutil.copytree, shutil.move])
def test_a_moved_project_neither_reads_nor_writes_its_old_folder(trained, start, tmp_path, move):
    before = predict(trained, start="2024-04-01").rows
    old, new = trained.parent, tmp_path / "Zürich 100%20 ?#'"
    move(old, new)
    for file in old.rglob("*"):  # reading any of these would now fail
        if file.is_file():
            file.write_text("old")
    left = sorted(old.rglob("*"))

    pd.testing.assert_frame_equal(predict(new / trained.name, start="2024-04-01").rows, before)
    assert "both held out" in train(new / trained.name).verdict.reason
    assert set(predict(new / trained.name).rows.model_version) == {"2"}
    assert sorted(old.rglob("*")) == left and all(f.read_text() == "old" for f in left if f.is_file())


def test_a_deleted_experiment_is_reported(trained, store_of):
    store = store_of(trained)
    store.client.delete_experiment(store.experiment_id)
    with pytest.raises(InputError, match="was deleted"):
        store_of(trained)


def test_a_tracking_server_that_never_answers_is_named(tiny_project, stationgcn, monkeypatch):
    monkeypatch.setattr(stores, "PATIENCE_S", 1)
    with listen(0) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{address}?token=secret")
        status, _, error = stationgcn("train", tiny_project)
    assert status == 1 and f"MLflow at http://{address} failed (no answer" in error and "secret" not in error


def test_a_tracking_server_that_refuses_gave_no_answer(tiny_project, store_of, free_port, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(ConnectionError, match=r"failed \(no answer\);"):
        store_of(tiny_project)


def test_the_warnings_of_retries_show_no_token(tiny_project, store_of, free_port, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port}?token=secret")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    with pytest.raises(ConnectionError):
        store_of(tiny_project)
    assert "Retrying" in caplog.text and "secret" not in caplog.text


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("http://host?token=ab@cd", "http://host"),
        ("http://me:pa?ss@host/path?a=1&token=x", "http://host/path"),
        ("sqlite:////data/R&D/site=a/mlflow.db", "sqlite:////data/R&D/site=a/mlflow.db"),
    ],
)
def test_an_address_loses_its_secrets_and_nothing_else(address, shown):
    assert without_secrets(address) == shown


def test_a_servers_own_complaint_is_passed_on_whatever_its_words(tmp_path):
    location = Location("http://a.invalid", "http://a.invalid", None)
    store = stores.Store("tiny", location, client=None, experiment_id="1", folder=tmp_path)
    with pytest.raises(ConnectionError, match=r"\(Max retries exceeded in the bucket\)"), store.reached():
        raise MlflowException("Max retries exceeded\nin the bucket")


def test_a_model_survives_the_loss_of_the_tracking_server(
    trained, stationgcn, start, wait_for, free_port, monkeypatch, tmp_path
):
    address = f"http://127.0.0.1:{free_port}"
    database = shutil.copy(trained.parent / ".stationgcn/mlflow.db", tmp_path)  # spares the migrations
    trained.with_name("mlflow.yml").write_text(f"tracking_uri: {address}")
    name = "--set", "name=shared"
    words = "-m", "mlflow", "server", "--backend-store-uri", f"sqlite:///{database}", "--port", free_port
    env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with start(*words, "--workers", 1, env=env, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        wait_for(lambda: httpx.get(f"{address}/health").is_success)
        train(trained, name[1:])
        assert train(trained, name[1:]).verdict.figures["cases"] > 500
        expected = predict(trained, name[1:]).rows
        assert set(expected.model_version) == {"2"}

        def train_model(*given, train_model=training_flow.train_model, **options):
            os.killpg(server.pid, signal.SIGKILL)
            return train_model(*given, **options)

        monkeypatch.setattr(training_flow, "train_model", train_model)
        status, _, error = stationgcn("train", trained, *name)

    assert status == 1 and f"stationgcn: MLflow at {address} failed" in error
    folder = re.findall(r"for `predict --model`, in (.*)", error)[-1]
    pd.testing.assert_series_equal(predict(trained, model=folder).rows["value"], expected["value"])

    began = time.monotonic()
    status, _, error = stationgcn("train", trained, *name)
    assert status == 1 and address in error and time.monotonic() - began < 30
