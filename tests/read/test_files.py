"""Excel, Parquet, archives, compression and URLs."""

import base64
import bz2
import gzip
import logging
import re
import shutil
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError
from stationgcn.read.formats.kinds import format_of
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


CSV = TABLE.to_csv(index=False)
HISTORY = "station,from,to,instrument\n007,1990,2020,screen\n"


def write_zip(path, members):
    Path(path).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def suggested_path(error):
    return re.search(r"`path: (\S+)`", str(error.value))[1]


@pytest.mark.parametrize("path", ["net/site_{station}.zip/values_*.txt", "net/*.zip/values_{station}.txt"])
def test_members_of_archives_are_named_by_a_glob_with_fields(read, path):
    for station, rows in TABLE.groupby("station"):
        values = rows[["time", "t"]].to_csv(index=False)
        write_zip(f"net/site_{station}.zip", {f"values_{station}.txt": values, "history.txt": HISTORY})
    assert_is_the_table(read(path=path))


@pytest.mark.parametrize("path", ["all.tar.gz", "all.tar.gz/*/a.zip/*.csv", "all.tar.gz/**/a.zip"])
def test_a_tar_archive_may_hold_others(read, path):
    write_zip("inner/a.zip", {"table.csv": CSV})
    shutil.make_archive("all", "gztar", base_dir="inner")
    assert_is_the_table(read(path=path))


@pytest.mark.parametrize("name", ["values_{}.txt", "data/hourly{}_2024.txt", "{}.csv"])
def test_a_member_that_is_no_data_is_refused_with_a_path_that_works(read, name):
    parts = {name.format(number): TABLE[number::2].to_csv(index=False) for number in (0, 1)}
    write_zip("all.zip", {"history_1.txt": HISTORY, **parts})
    with pytest.raises(InputError, match=r"all.zip/history_1.txt: no column 'time'") as error:
        read(path="all.zip")
    assert_is_the_table(read(path=suggested_path(error)))


def test_a_member_that_is_not_there_is_refused_with_those_that_are(read):
    write_zip("all.zip", {"data/table.csv": CSV})
    with pytest.raises(InputError, match=r"no such file.*among data/table.csv"):
        read(path="all.zip/*.csv")


def test_an_archive_passes_over_descriptions_and_the_member_of_another_source(project):
    places = "station,lat,lon\n007,50,8\nB,51,9\n"
    write_zip("all.zip", {"table.csv": CSV, "places.csv": places, "about.json": '{"a": 1}', "a.pdf": ""})
    assert_is_the_table(read_tables(project(observations="all.zip", stations="all.zip/places.csv")))


@pytest.mark.parametrize(
    ("name", "head", "form"),
    [
        ("gfs.t00z.pgrb2.0p25.f006", b"GRIB\0\0\0\2", "grib"),
        ("bulletin", b"HTXA50 KWBC 130000\r\r\nGRIB\0\1\0\1", "grib"),
        ("export.dat", b"CDF\1", "netcdf"),
        ("export", b' [\n {"a": 1}]', "json"),
        ("light.csv", b"PAR1,PAR2,time", "text"),
        ("logger.txt", b"[Station]\n", "text"),
        ("export", b"GRIB fields,time", None),
    ],
)
def test_the_format_follows_from_the_leading_bytes_and_then_the_name(tmp_path, name, head, form):
    (tmp_path / name).write_bytes(head)
    assert format_of(tmp_path / name) == form


def test_the_format_option_holds_over_the_name(read):
    with pytest.raises(InputError, match=r"table.nc: .*`format`"):
        read(CSV, path="table.nc")
    assert_is_the_table(read(path="table.nc", format="text"))


def test_a_folder_of_compressed_grib_with_no_extension(project):
    eccodes = pytest.importorskip("eccodes")
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    eccodes.codes_set_values(message, np.full(31 * 16, 280.0))
    Path("runs").mkdir()
    for step, suffix, pack in [(6, "f006", bytes), (12, "grib2.bz2", bz2.compress)]:
        eccodes.codes_set_key_vals(message, {"dataDate": 20240113, "dataTime": 0, "step": step})
        Path(f"runs/model.{suffix}").write_bytes(pack(eccodes.codes_get_message(message)))
    Path("runs/model.f006.idx").write_text("1:0:d=2024011300:TMP")
    Path("o.csv").write_text("station,time,lat,lon,t\nA,2024-01-13,56,6,280\n")
    assert sorted(read_tables(project(forecasts="runs")).forecasts["time"].dt.hour) == [6, 12]


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if "busy" in self.path:
            return self.send_error(503)
        signed = self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:secret').decode()}"
        if "private" in self.path and not signed:
            return self.send_error(401)
        if not self.path.startswith("/api"):
            return super().do_GET()
        body = gzip.compress(TABLE.to_json(orient="records", date_format="iso").encode())
        self.send_response(200)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body) + ("short" in self.path)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def address(tmp_path, monkeypatch):
    """Of a server for the working folder."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["table.csv.gz", "latest", "api", "all.zip", "all.zip/table.csv"])
def test_a_url_is_read_whatever_its_name(read, address, name):
    TABLE.to_csv("table.csv.gz", index=False)
    TABLE.to_parquet("latest")
    write_zip("all.zip", {"table.csv": CSV})
    assert_is_the_table(read(path=f"{address}/{name}?key=secret"))


def test_members_of_a_download_with_no_extension_can_be_named(read, address):
    write_zip("export", {"values.txt": CSV, "history.txt": HISTORY})
    with pytest.raises(InputError, match="then the query") as error:
        read(path=f"{address}/export?key=secret")
    assert_is_the_table(read(path=f"{suggested_path(error)}?key=secret"))


@pytest.mark.parametrize(
    ("name", "kind", "said"),
    [
        ("absent.csv", InputError, "HTTP Error 404"),
        ("busy.csv", OSError, "HTTP Error 503"),
        ("api/short", OSError, ""),
    ],
)
def test_only_passing_faults_are_worth_a_retry_and_none_shows_a_secret(
    read, address, caplog, name, kind, said
):
    caplog.set_level(logging.INFO)
    with pytest.raises(kind, match=f"{name}: {said}") as error:
        read(path=f"{address.replace('//', '//me:secret@')}/{name}?key=secret&site=De Bilt")
    assert "secret" not in str(error.value) + caplog.text


def test_a_url_may_hold_a_user_and_a_password(read, address):
    Path("private.csv").write_text(CSV)
    with pytest.raises(InputError, match="401"):
        read(path=f"{address}/private.csv")
    assert_is_the_table(read(path=f"{address.replace('//', '//me:secret@')}/private.csv"))


def test_an_address_that_is_none_is_bad_input(read):
    with pytest.raises(InputError, match="check the address"):
        read(path="http://127.0.0.1:port/table.csv")
