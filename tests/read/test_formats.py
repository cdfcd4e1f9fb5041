"""Excel, Parquet, NetCDF, Zarr, grids, archives and URLs."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pyproj import CRS, Transformer

from stationgcn import InputError
from stationgcn.read.sources import latest_time, read_tables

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


def test_excel_with_a_title_and_several_sheets(read):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": ["nothing"]}).to_excel(book, sheet_name="Notes")
        pd.DataFrame([["Daily values"]]).to_excel(book, sheet_name="Observations", header=False, index=False)
        TABLE.to_excel(book, sheet_name="Observations", startrow=2, index=False)
    assert_is_the_table(read(path="book.xlsx", sheet="Observations"))
    with pytest.raises(InputError, match="`sheet: Notes` of Notes, Observations"):
        read(path="book.xlsx")
    with pytest.raises(InputError, match=r"book.xlsx.*'2023' not found"):
        read(path="book.xlsx", sheet=2023)


@pytest.mark.parametrize("path", ["parts", "parts/*/*.parquet", "parts.zip"])
def test_a_partitioned_parquet_folder_a_glob_and_an_archive(read, tmp_path, path):
    TABLE.to_parquet("parts", partition_cols=["station"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    shutil.make_archive("parts", "zip", "parts")
    assert_is_the_table(read(path=path))


@pytest.mark.parametrize("kind", ["naive", "zoned", "date", "text"])
def test_parquet_skips_what_is_older_than_needed(project, kind):
    times = pd.date_range("2024-01-01", periods=100)
    stored = {
        "naive": times,
        "zoned": times.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        "date": times.date,
        "text": times.astype(str),
    }
    values = np.where(np.arange(100) < 90, 1.0, np.nan)
    pd.DataFrame({"station": "A", "time": stored[kind], "t": values}).to_parquet(
        "o.parquet", row_group_size=10
    )
    stored = project(observations="o.parquet")
    found = read_tables(stored, since=times[80]).observations["time"]
    assert set(times[80:]) <= set(found)
    assert len(found) < 25 or kind == "text"
    assert latest_time(stored, "observations") == times[89]
    assert len(read_tables(stored, since=pd.Timestamp("2030")).observations) == 100 * (kind == "text")


def test_the_latest_time_of_corrections_is_the_newest_issue(project):
    TABLE.assign(issue_time=TABLE["time"] - pd.Timedelta("1D")).to_parquet("f.parquet")
    assert latest_time(project(task="correct", forecasts="f.parquet"), "forecasts") == DAYS[1]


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


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "xls", "nc", "zarr", "csv.gz", "zip", "grib"])
def test_a_damaged_file_is_bad_input(read, suffix):
    with pytest.raises(InputError, match=f"broken.{suffix}"):
        read(b"\xd0\xcf\x11\xe0 not what the name says \x81", path=f"broken.{suffix}")


def test_a_path_with_no_file_is_bad_input(read):
    with pytest.raises(InputError, match=r"absent/\*.csv: no such file"):
        read(path="absent/*.csv")


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        return self.send_error(503) if "busy" in self.path else super().do_GET()

    def log_message(self, *_):
        pass


def test_a_url_is_read_and_only_passing_faults_are_worth_a_retry(read, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    TABLE.to_csv("table.csv.gz", index=False)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            assert_is_the_table(read(path=f"{address}/table.csv.gz?key=secret"))
            with pytest.raises(InputError, match=r"absent.csv: HTTP Error 404"):
                read(path=f"{address}/absent.csv?key=secret")
            with pytest.raises(OSError, match=r"busy.csv: HTTP Error 503"):
                read(path=f"{address}/busy.csv")
        finally:
            server.shutdown()
