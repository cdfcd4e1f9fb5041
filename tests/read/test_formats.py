"""NetCDF and Zarr along stations."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stationgcn import InputError

DAYS = pd.date_range("2024-01-13", periods=3, unit="s")
TABLE = pd.DataFrame({"station": ["007"] * 3 + ["B"] * 3, "time": [*DAYS, *DAYS], "t": np.arange(6.0)})
TABLE["time"] = TABLE["time"].astype("datetime64[s]")


def assert_is_the_table(tables):
    found = tables.observations.sort_values(["station", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(found, TABLE, check_dtype=False)


def series():
    return xr.Dataset(
        {"t": (("site", "when"), TABLE["t"].to_numpy().reshape(2, 3))},
        {
            "code": ("site", np.array([b"007", b"B"]), {"cf_role": "timeseries_id"}),
            "y": ("site", [50.0, 51.0], {"standard_name": "latitude"}),
            "x": ("site", [8.0, 9.0], {"standard_name": "longitude"}),
            "when": ("when", DAYS, {"standard_name": "time"}),
        },
        {"featureType": "timeSeries"},
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", ["series.nc", "series.zarr"])
def test_a_cf_time_series(read, path):
    series().to_netcdf(path) if path.endswith(".nc") else series().to_zarr(path)
    tables = read(path=path)
    assert_is_the_table(tables)
    assert tables.stations["latitude"].tolist() == [50, 51]
    assert read(path=path, table="stations").stations["longitude"].tolist() == [8, 9]


def test_a_contiguous_ragged_time_series(read):
    ragged = series().drop_dims("when").assign(t=("obs", TABLE["t"]), time=("obs", TABLE["time"]))
    ragged.assign(size=("site", [3, 3], {"sample_dimension": "obs"})).to_netcdf("ragged.nc")
    assert_is_the_table(read(path="ragged.nc"))


def test_other_feature_types_are_refused(read):
    series().assign_attrs(featureType="trajectory").to_netcdf("ship.nc")
    with pytest.raises(InputError, match=r"ship.nc: holds a CF trajectory"):
        read(path="ship.nc")


def test_a_further_dimension_must_be_chosen_along(read):
    xr.concat([series(), series() + 1], pd.Index(["obs", "model"], object, name="origin")).to_netcdf("two.nc")
    with pytest.raises(InputError, match=r"where: {origin: VALUE}` among obs, model"):
        read(path="two.nc")
    assert_is_the_table(read(path="two.nc", where={"origin": "obs"}))


def test_station_by_run_by_lead_with_unwritten_values(read):
    values = np.array([[[1.0], [9.96921e36]]], np.float32)
    axes = {"time": [1705104000], "leadtime": ("leadtime", [6, 12], {"units": "hours"}), "location": [18700]}
    xr.Dataset({"t": (tuple(axes), values)}, axes).to_netcdf("runs.nc")
    found = read(path="runs.nc", table="forecasts").forecasts
    assert (found["issue_time"] == DAYS[0]).all()
    assert found["time"].dt.hour.tolist() == [6, 12]
    np.testing.assert_array_equal(found["t"], [1, np.nan])
