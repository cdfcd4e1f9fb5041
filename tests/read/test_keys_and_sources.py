"""Rows that share a key, values that are dropped or replaced, and several sources in one project."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import stationgcn
from stationgcn import InputError
from stationgcn.config.project import load_project
from stationgcn.model.preparation import prepare
from stationgcn.read.sources import read_tables

DAYS = pd.date_range("2024-01-13", periods=4)


def twice(column, labels, **more):
    rows = [{"station": "A", "time": day, column: label, **more} for day in DAYS for label in labels]
    return pd.DataFrame(rows).assign(t=np.arange(len(rows)) + 0.5).to_csv(index=False)


def mends_in(message):
    return [yaml.safe_load(mend) for mend in re.findall(r"`(\w+: [^`]+)`", message)]


@pytest.mark.parametrize(
    ("content", "table", "counts"),
    [
        (twice("instrument", ["ref", "cheap"]), "observations", [8, 4, 4]),
        (twice("POC", [1, 2]), "observations", [8, 4, 4]),
        (twice("Time (LST)", ["06:00", "12:00", "18:00"]), "observations", [12, 4, 4]),
        (twice("Hour Ending", [1, 2, 24]), "observations", [12, 4, 4]),
        (twice("percentile", [10, 50, 90], issue_time="2024-01-12"), "forecasts", [12, 4, 4]),
        (twice("model", ["ifs", "gfs"], issue_time="2024-01-12"), "forecasts", [8, 4, 4]),
    ],
)
def test_rows_that_a_label_tells_apart_draw_an_objection_whose_every_mend_works(read, content, table, counts):
    (objection,) = read(content, table=table).objections
    assert repr(content.split("\n")[0].split(",")[2]) in objection
    mended = [read(content, table=table, **mend) for mend in mends_in(objection)]
    assert [len(getattr(tables, table)) for tables in mended] == counts
    assert not any(tables.objections for tables in mended)


def test_revisions_draw_no_objection_though_their_stamps_or_other_variables_differ(read):
    rows = pd.DataFrame({"station": np.repeat(["A", "B", "C"], 8), "time": [*DAYS.repeat(2)] * 3})
    rows = rows.assign(t=np.arange(24) / 2, humidity=np.arange(24) + 50, updated=[f"v{n}" for n in range(24)])
    tables = read(rows.to_csv(index=False))
    assert not tables.objections
    assert tables.observations["t"].tolist() == rows["t"][1::2].tolist()


def test_a_training_refuses_what_a_prediction_only_notes():
    tables = stationgcn.simulate(4, 90, leads=0)
    keys = {"task": "forecast", "target": "temperature", "horizon": "1d", "training": {"epochs": 1}}
    seen = tables.observations
    both = pd.concat(
        [seen.assign(sensor="old"), seen.assign(sensor="new", temperature=seen["temperature"] + 0.1)]
    )
    with pytest.raises(InputError, match=r"'sensor' \(old, new\) tells them apart"):
        stationgcn.fit(both, None, tables.stations, **keys)
    rows = stationgcn.fit(seen, None, tables.stations, **keys).predict(both)
    assert len(rows) == 4 and any("tells them apart" in note for note in rows.attrs["notes"])


def test_a_doubled_autumn_hour_gets_advice_that_works(read):
    times = ["01:00", "02:00", "02:00", "03:00"]
    content = "station,time,t\n" + "".join(f"A,2024-10-27 {time},{n}\n" for n, time in enumerate(times))
    assert any("`timezone`" in note for note in read(content).notes)
    assert read(content, timezone="Europe/Berlin").observations["t"].tolist() == [0, 1, 2, 3]


def test_calm_is_no_speed_and_no_direction_and_is_counted_by_name(read):
    tables = read("station,time,t,wind_speed,wind_dir\nA,2024-01-13,1,Calm,Calm\nA,2024-01-14,1,3,90\n")
    np.testing.assert_array_equal(tables.observations[["wind_speed", "wind_dir"]], [[0, np.nan], [3, 90]])
    assert "observations: cells of wind_speed that say 'Calm' and count as 0: 1" in tables.notes


def test_a_column_of_flags_is_pointed_out_and_masks_only_its_variable(read):
    content = "station,time,t,t_source,p\n" + "".join(
        f"A,{day:%F},{n},{'model' if n == 1 else 'station'},{n}\n" for n, day in enumerate(DAYS)
    )
    (note,) = (note for note in read(content).notes if "marks 'model'" in note)
    rows = read(content, **mends_in(note)[0]).observations
    np.testing.assert_array_equal(rows[["t", "p"]], [[0, 0], [np.nan, 1], [2, 2], [3, 3]])


def test_a_code_that_was_rescaled_is_masked_only_where_it_is_far_from_the_values(project):
    def accepted(usual):
        values = np.append(usual + np.arange(30) / 1000, -9.999)
        rows = {"station": "A", "lat": 50, "lon": 8, "time": pd.date_range(DAYS[0], periods=31), "t": values}
        pd.DataFrame(rows).to_csv("o.csv", index=False)
        return np.isfinite(prepare(read_tables(project()), project().settings).data["observed"]).sum()

    assert (accepted(0.04), accepted(-8)) == (30, 31)


def test_each_source_has_its_own_options_and_the_later_holds(project):
    Path("a.csv").write_text("station,time,t\nA,2024-01-13,10\nA,2024-01-14,11\n")
    Path("b.csv").write_text("time;A;B\n2024-01-14;59;32\n")
    sources = [
        {"path": "a.csv", "units": {"t": "degC"}, "delay": "1h"},
        {"path": "b.csv", "wide": "t", "units": {"t": "degF"}, "delay": "3h"},
    ]
    rows = read_tables(project(observations=sources)).observations.sort_values(["station", "time"])
    assert rows["t"].tolist() == pytest.approx([10, 15, 0])
    assert project(observations=sources).settings.delay == pd.Timedelta("3h")


def test_a_setting_reaches_every_source(tmp_path):
    (file := tmp_path / "p.yml").write_text(
        "{name: n, task: fill, target: t, observations: [a.csv, {path: b.csv}]}"
    )
    sources = load_project(file, ["observations.timezone=UTC+1"]).observations
    assert [(source.path, source.timezone) for source in sources] == [("a.csv", "UTC+1"), ("b.csv", "UTC+1")]


def test_keep_passes_over_a_loggers_own_coordinates(project):
    Path("s.csv").write_text("station,lat,lon\nA,52,5\n")
    Path("o.csv").write_text("station,time,t,Latitude,Longitude\nA,2024-01-13,1,5200.0,00500.0\n")
    tables = read_tables(project(stations="s.csv", observations={"path": "o.csv", "keep": []}))
    assert tables.stations["latitude"].tolist() == [52]


@pytest.mark.parametrize("first", [{}, {"scale": {"t": 1.0}}])
def test_a_source_that_states_no_units_has_the_projects_and_not_another_sources(project, first):
    Path("a.csv").write_text("station,time,t\nA,2024-01-13,4\n")
    Path("b.csv").write_text("station,time,t\nB,2024-01-13,50\n")
    sources = [{"path": "a.csv", **first}, {"path": "b.csv", "units": {"t": "degF"}}]
    (objection,) = read_tables(project(observations=sources)).objections
    assert "`variables.t.units`" in objection
    tables = read_tables(project(observations=sources, variables={"t": {"units": "degC"}}))
    assert tables.observations["t"].tolist() == [4, 10] and not tables.objections


def test_mixed_units_that_could_be_any_variables_draw_an_objection_whose_mend_works(read):
    content = "station,time,t,p,unit\nA,2024-01-13,4,990,C\nA,2024-01-14,5,991,C\nB,2024-01-13,50,992,F\n"
    (objection,) = read(content).objections
    assert read(content, **mends_in(objection)[0]).observations["t"].tolist() == [4, 5, 10]
