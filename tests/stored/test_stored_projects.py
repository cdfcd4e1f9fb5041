"""What users stored with format 1 (see `make_projects.py`) opens whole and gives its numbers."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import stationgcn
from stationgcn.config.project import load_project
from stationgcn.flows.predict import predict
from stationgcn.flows.train import train
from stationgcn.flows.verify import verify
from stationgcn.read.sources import read_tables
from stationgcn.tracking.registry import find_model, roll_back
from stationgcn.tracking.store import open_store

STORED = Path(__file__).with_name("format-1")
PROJECTS = [
    *("correct-members", "correct-rain", "correct-direction"),
    *("forecast-funet", "forecast-direction", "forecast-rain"),
    *("fill-funet", "fill-direction", "fill-rain"),
]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The stored folder, with its database brought to the installed MLflow's schema."""
    folder = tmp_path_factory.mktemp("format-1")
    with tarfile.open(STORED / "projects.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    database = f"sqlite:///{folder}/.stationgcn/mlflow.db"
    subprocess.run([sys.executable, "-m", "mlflow", "db", "upgrade", database], check=True)
    return folder


@pytest.fixture
def own_copy(unpacked, prefect_server, tmp_path):
    """The project that has an archive and two versions, for a test to change."""
    return shutil.copytree(unpacked, tmp_path / "copy") / "correct-members.yml"


def stored_rows(folder, name):
    return pd.read_parquet(folder / "predictions" / f"{name}.parquet")


def start_of(rows):
    return rows.get("issue_time", rows["time"]).min()


def assert_same_numbers(rows, expected):
    """Processors round differently, by up to a hundred-thousandth of a direction's 360 degrees."""
    pd.testing.assert_frame_equal(rows, expected, atol=1e-3, rtol=2e-5)


@pytest.mark.parametrize("name", PROJECTS)
def test_an_exported_model_gives_its_numbers_and_again_once_saved_anew(unpacked, name, tmp_path):
    tables, expected = read_tables(load_project(unpacked / f"{name}.yml")), stored_rows(unpacked, name)
    model = stationgcn.load(unpacked / "exported" / name)
    model.save(tmp_path / "anew")
    for one in (model, stationgcn.load(tmp_path / "anew")):
        assert_same_numbers(one.predict_tables(tables, start_of(expected)), expected)


@pytest.mark.parametrize("name", PROJECTS)
def test_a_registered_champion_gives_its_numbers(unpacked, prefect_server, name):
    expected = stored_rows(unpacked, name)
    rows = predict(unpacked / f"{name}.yml", start=start_of(expected).isoformat()).rows
    assert_same_numbers(rows, expected)


@pytest.mark.parametrize("task", ["correct", "forecast", "fill"])
def test_mlflow_loads_a_registered_version_with_the_installed_code(unpacked, task, monkeypatch):
    store = open_store(load_project(unpacked / "correct-members.yml", [f"name=daily-{task}"]))
    monkeypatch.setattr(sys, "path", list(sys.path))  # MLflow puts the stored code on it
    model = mlflow.pyfunc.load_model(store.client.get_model_version_download_uri(store.name, "1"))
    assert isinstance(model.get_raw_model(), stationgcn.Model)
    rows = model.predict(pd.read_parquet(STORED / "rows.parquet"))
    assert_same_numbers(rows, pd.read_parquet(STORED / task / "predictions.parquet"))


def test_rollback_goes_back_to_a_stored_version(own_copy):
    assert roll_back(open_store(load_project(own_copy))) == ("2", "1")
    expected = stored_rows(own_copy.parent, "correct-members").assign(model_version="1")
    assert_same_numbers(predict(own_copy, start=start_of(expected).isoformat()).rows, expected)


def test_a_new_version_is_judged_against_a_stored_champion(own_copy):
    trained = train(own_copy)
    assert trained.version == "3"
    assert trained.verdict.figures["champion_rmse"] == pytest.approx(trained.verdict.figures["rmse"], rel=0.2)
    assert find_model(load_project(own_copy)).version == ("3" if trained.verdict.promoted else "2")


def test_a_stored_archive_is_recognised_and_verified(own_copy):
    (page,) = own_copy.parent.glob("issued/*/*/*.parquet")
    issued = pd.read_parquet(page)
    assert predict(own_copy).issued == 0
    pd.testing.assert_frame_equal(pd.read_parquet(page), issued)

    observed = pd.read_parquet(own_copy.with_name("hourly") / "observations.parquet")
    cases = issued.merge(observed, on=["station", "time"])
    error = (cases["value"] - cases["temperature"]).abs().mean()
    assert verify(own_copy).scores.loc["value", "mae"] == pytest.approx(error, rel=1e-4)
