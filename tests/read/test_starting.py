"""Drafting a project file, and inspecting one."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stationgcn import simulate
from stationgcn.config.project import load_project
from stationgcn.operate.inspection import inspect_project
from stationgcn.operate.starter.text import draft_project

TABLES = simulate(6, 150, step="1h", start="2024-03-28", outages=0, issue_every=2)


def draft(folder, files):
    for name, table in files.items():
        table.to_csv(folder / name, index=False)
    text = draft_project([folder / name for name in files], folder)
    (folder / "stationgcn.yml").write_text(text, "utf-8")
    return text, load_project(folder / "stationgcn.yml")


def test_three_files_in_any_order_give_a_working_project(tmp_path):
    files = {"a.csv": TABLES.forecasts, "b #1.csv": TABLES.stations, "c.csv": TABLES.observations}
    text, project = draft(tmp_path, files)
    assert (project.task, project.target) == ("correct", "temperature")
    assert (project.forecasts.path, project.stations.path, project.observations[0].path) == tuple(files)
    assert project.variables["wind_direction"].kind == "direction"
    assert "# CHECK: could not tell the target" in text
    assert inspect_project(project).warnings == []


def test_a_file_per_station_becomes_a_pattern(tmp_path):
    files = {f"obs_{id_}.csv": rows[["time", "rain"]] for id_, rows in TABLES.observations.groupby("station")}
    text, project = draft(tmp_path, files | {"sites.csv": TABLES.stations})
    assert project.observations[0].path == "obs_{station}.csv"
    assert "CHECK:" not in text
    assert inspect_project(project).tables["observations"].stations == 6


def test_a_pattern_never_takes_in_files_that_were_not_given(tmp_path):
    files = {f"{id_}.csv": rows[["time", "rain"]] for id_, rows in TABLES.observations.groupby("station")}
    _, project = draft(tmp_path, files | {"sites.csv": TABLES.stations})
    assert inspect_project(project).tables["observations"].stations == 6


def test_a_column_per_station_is_recognised(tmp_path):
    wide = TABLES.observations.pivot(index="time", columns="station", values="rain").reset_index()
    _, project = draft(tmp_path, {"sites.csv": TABLES.stations, "wide.csv": wide})
    assert inspect_project(project).tables["observations"].rows == 900


@pytest.mark.parametrize(
    ("columns", "doubt"),
    [
        ({"place": ["A"], "time": "2024-01-13", "t": 1}, "no column 'station'"),
        ({"station": ["A"], "time": "01/02/2024", "t": 1}, "day or month first"),
        ({"station": ["A"], "time": "2024-01-13", "t": 1}, "no file gives latitude"),
        ({"station": ["A"], "latitude": 50, "longitude": 8}, "no file holds observations"),
    ],
)
def test_the_draft_says_what_it_could_not_tell(tmp_path, columns, doubt):
    text, _ = draft(tmp_path, {"data.csv": pd.DataFrame(columns)})
    assert any(doubt in line for line in text.splitlines() if "# CHECK:" in line)


def test_a_grid_is_taken_for_forecasts_and_its_further_dimensions_are_pointed_out(tmp_path):
    coordinates = {
        "issue_time": pd.to_datetime(["2024-03-28"]),
        "time": pd.date_range("2024-03-29", periods=2),
        "latitude": [47.0, 48.0, 49.0],
        "longitude": [9.0, 10.0, 11.0],
    }
    field = xr.DataArray(np.ones((1, 2, 3, 3)), coordinates)
    grid = xr.Dataset({"temperature": field, "wind": field.expand_dims(level=[850, 500])})
    grid.to_netcdf(tmp_path / "a.nc")
    TABLES.stations.to_csv(tmp_path / "b.csv", index=False)
    text = draft_project([tmp_path / "a.nc", tmp_path / "b.csv"], tmp_path)
    assert "CHECK: forecasts: wind was left out; choose along its dimension level" in text


def test_a_note_that_asks_for_no_choice_stays_out_of_the_draft(tmp_path):
    text, _ = draft(tmp_path, {"a.csv": TABLES.observations.assign(dimension="large")})
    assert "dimension" not in text


def inspect(project, observations, stations=TABLES.stations, **options):
    for name, table in {"s.csv": stations, "o.csv": observations, "f.csv": TABLES.forecasts}.items():
        table.to_csv(name, index=False)
    sources = {"stations": "s.csv", "observations": {"path": "o.csv", **options}, "forecasts": "f.csv"}
    return inspect_project(
        project(task="correct", target="temperature", graph={"threshold_km": 200}, **sources)
    )


def test_inspection_counts_what_was_read_merged_and_masked(project):
    rows = pd.concat([TABLES.observations, TABLES.observations[300:301].assign(temperature=80)])
    found = inspect(project, rows, TABLES.stations.assign(latitude=[60, *TABLES.stations["latitude"][1:]]))
    summary = json.loads(found.model_dump_json())
    assert (summary["tables"]["observations"]["rows"], summary["step"]) == (900, "1h")
    assert summary["graph"]["isolated"] == ["S1"]
    for words in (
        "of the same key: 1",
        "temperature masked by quality control: 1 in spikes",
        "isolated stations: S1",
    ):
        assert words in found.text()


def test_inspection_notices_local_time_read_as_utc(project):
    local = (
        TABLES.observations["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    )
    rows = TABLES.observations.assign(time=local)
    skipped, shifted = inspect(project, rows).warnings
    assert "2024-03-31 02:00" in skipped
    assert "h later" in shifted
    assert inspect(project, rows, timezone="Europe/Berlin").warnings == []
