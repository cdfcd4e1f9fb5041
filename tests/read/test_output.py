import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stationgcn import InputError
from stationgcn.operate.output import check_output, write_predictions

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
