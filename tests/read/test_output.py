import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stationgcn import InputError
from stationgcn.operate.output import check_output, write_predictions
from stationgcn.read.stated import Stated

PREDICTIONS = pd.DataFrame(
    {
        "station": ["=1+1", "007", "'@a", "Zürich", "-5"],
        "issue_time": pd.Timestamp("2024-01-13"),
        "time": pd.Timestamp("2024-01-14"),
        "value": np.arange(5, dtype=np.float32) / 4,
        "status": "ok",
        "model_version": "3",
    }
)


@pytest.mark.parametrize("path", ["out.csv", "out.parquet", "out.NC"])
def test_our_reader_reads_predictions_back(read, path):
    write_predictions(PREDICTIONS, path)
    found = read(path=path, table="forecasts").forecasts
    pd.testing.assert_frame_equal(found.iloc[:, :4], PREDICTIONS.iloc[:, :4], check_dtype=False)


def test_no_id_is_a_formula_in_csv(tmp_path):
    write_predictions(PREDICTIONS, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["station"].tolist() == ["'=1+1", "007", "''@a", "Zürich", "'-5"]


@pytest.mark.parametrize("rows", [5, 0])
def test_netcdf_is_a_cf_time_series(tmp_path, rows):
    write_predictions(PREDICTIONS[:rows], tmp_path / "out.nc", PREDICTIONS[["station"]].assign(latitude=50.0))
    with xr.open_dataset(tmp_path / "out.nc") as cube:
        assert cube.attrs["featureType"] == "timeSeries"
        assert cube["station_id"].attrs["cf_role"] == "timeseries_id"
        assert cube["latitude"].dims == ("station",)
        assert cube["status"].values.tolist() == ["ok"] * rows


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.parquet").write_text("old")
    with pytest.raises(ValueError, match="status"):
        write_predictions(PREDICTIONS.assign(status=object()), tmp_path / "out.parquet")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "message"), [("out.json", r"\.csv"), ("absent/out.csv", "create it")])
def test_a_path_that_cannot_be_written_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)


HOUR = pd.Timedelta("1h")
STATIONS = pd.DataFrame(
    {"station": ["A", "B"], "latitude": 50.0, "longitude": [8, 9], "elevation": [1, np.nan]}
)


def predictions_of(task):
    """Runs whose valid times overlap, with the latest first."""
    runs = pd.date_range("2024-01-13", periods=2, freq="6h")[::-1]
    keys = pd.MultiIndex.from_product([runs, [12, 6], ["B", "A"]], names=["issue_time", "lead", "station"])
    rows = keys.to_frame(index=False)
    rows = rows.assign(time=rows["issue_time"] + rows["lead"] * HOUR, value=np.arange(8, dtype=np.float32))
    rows = rows[["station", "issue_time", "time", "value"]]
    rows = rows.assign(q05=0.0, q95=9.0, p_above_0=0.5, status="ok", model_version="3")
    if task == "fill":
        return rows.drop(columns="issue_time").drop_duplicates(["station", "time"])
    return rows.assign(raw=1.0) if task == "correct" else rows


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("task", "units", "statistic"),
    [
        ("correct", "°C", None),
        ("correct", "kg/m2", "sum"),
        ("forecast", "m/s", "max"),
        ("forecast", "okta", None),
        ("fill", "µg/m³", "mean"),
        ("fill", None, None),
    ],
)
def test_a_cf_checker_finds_no_fault(tmp_path, task, units, statistic):
    runner = pytest.importorskip("compliance_checker.runner")
    rows, path, report = predictions_of(task), tmp_path / "out.nc", tmp_path / "report.json"
    periods = np.full(len(rows), np.timedelta64(6, "h")) if statistic else None
    write_predictions(rows, path, STATIONS, target="t", units=units, statistic=statistic, periods=periods)
    runner.CheckSuite.load_all_available_checkers()
    _, has_crashed = runner.ComplianceChecker.run_checker(
        str(path), ["cf:1.8"], 0, "normal", output_filename=str(report), output_format="json"
    )
    results = json.loads(report.read_text())["cf:1.8"]
    assert [text for part in results["all_priorities"] for text in part["msgs"]] == []
    assert not has_crashed


def test_times_rise_within_a_series_and_the_index_leads_to_the_station(tmp_path):
    rows = predictions_of("correct")
    write_predictions(rows, tmp_path / "out.nc", STATIONS)
    with xr.open_dataset(tmp_path / "out.nc") as cube:
        assert len(set(cube["series_id"].values)) == 4
        assert {"station_id", "latitude", "longitude"} <= set(cube["value"].encoding["coordinates"].split())
        found = cube.isel(station=cube["station_index"]).to_dataframe()
    assert (found.groupby("station_index")["time"].diff().dropna() > pd.Timedelta(0)).all()
    assert found.sort_values("value")["station_id"].tolist() == rows["station"].tolist()
    assert (found["longitude"] == found["station_id"].map({"A": 8, "B": 9})).all()


def test_our_reader_reads_several_runs_back_with_their_meaning(read):
    rows = predictions_of("correct")
    periods = np.where(rows["time"] - rows["issue_time"] == 6 * HOUR, 3, 6).astype("timedelta64[h]")
    write_predictions(rows, "out.nc", STATIONS, target="rain", units="mm", statistic="sum", periods=periods)
    tables = read(path="out.nc", table="forecasts")
    found = tables.forecasts.sort_values("value", ignore_index=True)
    pd.testing.assert_frame_equal(found.iloc[:, :4], rows.iloc[:, :4], check_dtype=False)
    by_lead = {6 * HOUR: 3 * HOUR, 12 * HOUR: 6 * HOUR}
    assert tables.stated["forecasts"]["value"] == Stated("mm", "sum", lead_periods=by_lead)
