"""NetCDF, Zarr, GRIB and grids."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pyproj import CRS, Transformer

from stationgcn import InputError
from stationgcn.read.sources import read_tables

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


@pytest.fixture
def sample(project, tmp_path):
    """Read a grid at a station inside it and at one far outside."""
    (tmp_path / "s.csv").write_text("station,lat,lon,elevation\nin,51.1,-1.9,150\nout,40,20,0\n")
    (tmp_path / "o.csv").write_text("station,time,t\nin,2024-01-13,1\n")
    return lambda path: read_tables(project(stations="s.csv", forecasts=path))


RUN = {"issue_time": DAYS[0], "time": DAYS[1]}


def test_a_regular_grid_is_sampled_with_the_height_difference(sample):
    latitude, longitude = np.arange(53, 48, -1.0), np.arange(355, 360.0)
    field = (("lat", "lon"), latitude[:, None] * 1000 + longitude)
    grid = xr.Dataset(
        {"t": field, "orog": (field[0], np.full((5, 5), 100.0))}, {"lat": latitude, "lon": longitude, **RUN}
    )
    grid.to_netcdf("grid.nc")
    tables = sample("grid.nc")
    assert tables.forecasts[["station", "t", "height_difference"]].to_numpy().tolist() == [["in", 51358, 50]]
    assert "forecasts: stations left out because they lie outside the grid: out" in tables.notes
    grid.assign_coords(lat=latitude - 60).to_netcdf("south.nc")
    with pytest.raises(InputError, match=r"south.nc: every station lies outside the grid"):
        sample("south.nc")


def test_a_projected_grid_without_latitudes(sample):
    crs = CRS("+proj=laea +lat_0=54.9 +lon_0=-2.5 +ellps=WGS84")
    x, y = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(-1.9, 51.1)
    axes = {"y": y + np.arange(-2, 2) * 2000 + 300, "x": x + np.arange(-1, 3) * 2000 - 300}
    field = (("y", "x"), np.arange(16.0).reshape(4, 4), {"grid_mapping": "crs"})
    xr.Dataset({"t": field, "crs": ((), 0, crs.to_cf())}, axes | RUN).to_netcdf("grid.nc")
    assert sample("grid.nc").forecasts["t"].tolist() == [9]


def test_grib(project, tmp_path):
    eccodes = pytest.importorskip("eccodes")
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")  # 60° to 0° N, 0° to 30° E, by 2°
    eccodes.codes_set_key_vals(message, {"dataDate": 20240113, "dataTime": 0, "step": 24})
    eccodes.codes_set_values(message, np.arange(31 * 16.0))
    (tmp_path / "run.grib2").write_bytes(eccodes.codes_get_message(message))
    (tmp_path / "o.csv").write_text("station,time,lat,lon,t\nA,2024-01-13,56.1,5.9,1\n")
    found = read_tables(project(forecasts="run.grib2")).forecasts
    assert found.to_numpy().tolist() == [["A", DAYS[0], DAYS[1], 2 * 16 + 3]]
    assert not list(tmp_path.glob("*.idx"))
