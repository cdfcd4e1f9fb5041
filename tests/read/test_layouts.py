"""Tables in other shapes than ours, and frames from a notebook or a served model."""

import json

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError
from stationgcn.read.sources import read_tables
from stationgcn.read.tables import check_tables, split_rows


def rows(table):
    """Sorted records with the day for a time and None for NaN."""
    days = {name: table[name].dt.day for name in ("issue_time", "time") if name in table}
    ordered = table.assign(**days).sort_values(["station", *days]).astype(object)
    return ordered.where(ordered.notna(), None).to_numpy().tolist()


def test_a_column_per_station(read):
    tables = read("date,007,3005\n2024-01-13,1,3005\n2024-01-14,3,\n", wide="t")
    assert rows(tables.observations) == [["007", 13, 1], ["007", 14, 3], ["3005", 13, 3005]]


def test_headers_that_hold_station_and_variable(read):
    tables = read("time,A/1: t,A/1: u,B: t,note\n2024-01-13,1,2,3,x\n", wide="{station}: {variable}")
    assert rows(tables.observations) == [["A/1", 13, 1, 2], ["B", 13, 3, None]]


def test_a_row_per_variable(read):
    lines = ["B,2024-01-13,temp,1", "A,2024-01-13,rh,80", "A,2024-01-13,temp,2", "B,2024-01-13,temp,3"]
    content = "location,utc,parameter,value,lat,lon\n" + "".join(f"{line},50,8\n" for line in lines)
    tables = read(content, columns={"t": "temp"})
    assert rows(tables.observations[["station", "time", "t", "rh"]]) == [["A", 13, 2, 80], ["B", 13, 3, None]]
    assert tables.stations["latitude"].tolist() == [50, 50]


def test_a_variable_in_two_units_is_refused_until_one_is_chosen(read):
    content = "station,time,variable,value,unit\nA,2024-01-13,t,1,ppm\nB,2024-01-13,t,2,µg/m³\n"
    with pytest.raises(InputError, match=r"comes in ppm and in ug m-3.*where"):
        read(content)
    assert rows(read(content, where={"unit": "ppm"}).observations) == [["A", 13, 1]]


def test_a_file_per_station(read, tmp_path):
    for name, value in {"007": 1, "Le_Mans": 2}.items():
        (tmp_path / f"obs_{name}_2024.csv").write_text(f"time,t\n2024-01-13,{value}\n")
    (tmp_path / "obs_new_2024.csv").write_text("time,t\n")
    assert rows(read(path="obs_{station}_20??.csv").observations) == [["007", 13, 1], ["Le_Mans", 13, 2]]


def test_a_file_per_run(read, tmp_path):
    for day in (13, 14):
        (tmp_path / f"run_202401{day}00.csv").write_text(f"station,lead_hours,t\nA,24,{day}\n")
    tables = read(path="run_{issue_time}.csv", table="forecasts")
    assert rows(tables.forecasts) == [["A", 13, 14, 13], ["A", 14, 15, 14]]


def test_one_table_for_everything_never_gives_the_truth_as_a_predictor(project, tmp_path):
    (tmp_path / "all.csv").write_text(
        "station,date,lat,lon,model,cloud,truth,error\nA,2024-01-13,50,8,1,0.5,3,2\n"
    )
    both = {"path": "all.csv", "lead": "1d"}
    observations = both | {"columns": {"issue_time": "date", "t": "truth"}}
    forecasts = both | {"columns": {"issue_time": "date", "t": "model"}}
    tables = read_tables(project(observations=observations, forecasts=forecasts))
    assert rows(tables.observations) == [["A", 14, 3]]
    assert rows(tables.forecasts) == [["A", 13, 14, 1]]
    tables = read_tables(project(observations=observations, forecasts=forecasts | {"keep": "*"}))
    assert list(tables.forecasts)[3:] == ["t", "cloud", "error"]
    with pytest.raises(InputError, match="read the same column"):
        read_tables(project(observations=observations, forecasts=observations))


def test_lead_the_metal_is_a_variable_when_it_is_the_target(project, tmp_path):
    (tmp_path / "o.csv").write_text("station,date,lead\nA,2024-01-13,0.2\n")
    assert rows(read_tables(project(target="lead")).observations) == [["A", 13, 0.2]]


def test_an_id_in_two_columns(read):
    tables = read(
        "site,poc,time,t\n06,1,2024-01-13,1\n06,2,2024-01-13,2\n", columns={"station": ["site", "poc"]}
    )
    assert rows(tables.observations) == [["06-1", 13, 1], ["06-2", 13, 2]]


def test_of_a_key_given_twice_the_last_value_holds_and_conflicts_are_counted(read):
    lines = [
        "A,2024-01-13,1,5",
        "A,2024-01-13,2,",
        "B,2024-01-13,3,6",
        "B,2024-01-13,3,6",
        "C,2024-01-13,4,7",
    ]
    tables = read("station,time,t,u\n" + "\n".join(lines))
    assert rows(tables.observations) == [["A", 13, 2, 5], ["B", 13, 3, 6], ["C", 13, 4, 7]]
    assert tables.notes == (
        "observations: rows merged with another of the same key: 2",
        "observations: keys given with different values, of which the last holds: 1",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"station": "Statoin"}}, "columns.station.*did you mean 'station'"),
        ({"columns": {"t": "temp"}}, "no column 'temp'"),
        ({"scale": {"rain": 0.1}}, "no column 'rain'"),
        ({"keep": ["presure"]}, "keep.*presure"),
        ({"where": {"station": "B"}}, "no rows.*where"),
        ({"timezone": "Berlin"}, "unknown zone"),
        ({"station": 83}, "quotes"),
        ({"time_zone": "UTC"}, "did you mean 'timezone'"),
        ({"time_format": "%Q"}, "time_format"),
        ({"header": 9}, "beyond the last line"),
    ],
)
def test_options_that_do_not_fit_are_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read("station,time,t\nA,2024-01-13,1\n", **options)


MIXED = pd.DataFrame(
    {
        "station": [7, 7, 8],
        "issue_time": pd.to_datetime([None, "2024-01-13", "2024-01-13"]),
        "time": pd.to_datetime(["2024-01-13", "2024-01-14", "2024-01-14"]),
        "t": [1.0, 2.0, np.nan],
        "latitude": [None, None, 50.0],
        "longitude": [None, None, 8.0],
    }
)


@pytest.mark.parametrize(
    "frame",
    [
        MIXED,
        MIXED.astype({"station": "category", "t": "Float32"}),
        MIXED.astype({"station": float}).set_axis([0, 0, 1]),
        MIXED.set_index(["station", "time"]),
        MIXED.assign(time=MIXED["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        pd.DataFrame(json.loads(MIXED.to_json(orient="records", date_format="iso")), dtype=object),
    ],
)
def test_mixed_rows_are_split_whatever_their_types(frame):
    before = frame.copy()
    tables = split_rows(frame)
    assert rows(tables.observations) == [["7", 13, 1]]
    assert rows(tables.forecasts) == [["7", 13, 14, 2], ["8", 13, 14, None]]
    assert tables.stations.dropna(subset="latitude")["station"].tolist() == ["8"]
    pd.testing.assert_frame_equal(frame, before)


def test_rows_of_one_kind_leave_the_other_table_out():
    assert split_rows(MIXED[:1]).forecasts is None
    assert split_rows(MIXED[1:]).observations is None


def test_columns_of_other_things_are_left_out():
    extra = {
        "tags": [["a"]],
        "seen": pd.Timestamp("2024"),
        "wait": pd.Timedelta("1h"),
        "ok": True,
        "no": None,
    }
    tables = check_tables(observations=MIXED[:1].assign(**extra))
    assert list(tables.observations) == ["station", "time", "t", "ok", "no"]


@pytest.mark.parametrize("given", [MIXED[:0], {"station": [1]}, MIXED.drop(columns="time")])
def test_what_is_no_table_of_rows_is_refused(given):
    with pytest.raises(InputError):
        split_rows(given)
