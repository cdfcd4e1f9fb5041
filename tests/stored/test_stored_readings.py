"""Format 1 models read their files as they did, unless that was wrong. See `make_readings.py`."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import stationgcn
from stationgcn import InputError
from stationgcn.config.project import load_project
from stationgcn.flows.predict import predict
from stationgcn.model.training import train
from stationgcn.operate.promotion import judge
from stationgcn.read.sources import read_tables

UNITS = ["observations.units.temperature=degC", "forecasts.units.temperature=K"]


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1") / "readings.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_sound_model_keeps_its_nearest_grid_point_and_its_hours_with_gaps(stored, prefect_server):
    folder = stored / "grid_and_ten_minute_reports"
    expected = pd.read_parquet(folder / "predictions.parquet")
    rows = predict(folder / "stationgcn.yml", start="2024-01-10", model=str(folder / "model")).rows
    pd.testing.assert_frame_equal(rows, expected, atol=1e-3)

    as_read_now = read_tables(load_project(folder / "stationgcn.yml")).forecasts
    assert (expected.merge(as_read_now).eval("raw - temperature")).abs().mean() > 0.3


@pytest.mark.parametrize(
    ("name", "mend", "message"),
    [
        ("kelvin", UNITS, "differ as °C does from K"),
        ("six_hour_rain", [], "forecasts over 6h and observations over 1h"),
    ],
)
def test_a_model_of_mismatched_tables_is_refused_and_gives_way(stored, prefect_server, name, mend, message):
    file, champion = stored / name / "stationgcn.yml", stationgcn.load(stored / name / "model")
    with pytest.raises(InputError, match=f"trained on .*{message}.*train again"):
        predict(file, model=str(file.with_name("model")))
    with pytest.raises(InputError, match=message):
        champion.predict(pd.read_parquet(file.with_name("forecasts.parquet")))

    project = load_project(file, mend)
    tables = read_tables(project)
    verdict = judge(train(tables, project.settings), champion, None, tables)
    assert verdict.promoted and "was trained on forecasts" in verdict.reason
