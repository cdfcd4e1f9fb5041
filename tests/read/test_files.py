"""Excel, Parquet, archives, compression and URLs."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError
from stationgcn.read.sources import latest_time, read_tables

DAYS = pd.date_range("2024-01-13", periods=3, unit="s")
TABLE = pd.DataFrame({"station": ["007"] * 3 + ["B"] * 3, "time": [*DAYS, *DAYS], "t": np.arange(6.0)})
TABLE["time"] = TABLE["time"].astype("datetime64[s]")


def assert_is_the_table(tables):
    found = tables.observations.sort_values(["station", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(found, TABLE, check_dtype=False)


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
