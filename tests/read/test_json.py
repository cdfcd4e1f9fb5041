"""JSON in the shapes that services and pandas write."""

import json

import pandas as pd
import pytest

from stationgcn import InputError

TABLE = pd.DataFrame({"station": ["00001", "00002"], "time": ["2024-01-13", "2024-01-14"], "t": [1.5, None]})
RECORDS = json.loads(TABLE.to_json(orient="records"))
COLUMNS = {name: [record[name] for record in RECORDS] for name in TABLE}

SHAPES = {
    "records": json.dumps(RECORDS, indent=2),
    "lines": "\n\n".join(map(json.dumps, RECORDS)) + "\n",
    "columns": json.dumps(COLUMNS),
    "columns by row number": TABLE.to_json(),
    "columns and data": TABLE.to_json(orient="split"),
    "under a key": json.dumps({"count": 2, "meta": {"page": 1}, "results": RECORDS}),
    "under two keys": json.dumps({"reply": {"errors": [], "hourly": COLUMNS}}),
    "features": json.dumps({"features": [{"type": "Feature", "properties": one} for one in RECORDS]}),
    "lists in cells": json.dumps([one | {"tags": ["roof"]} for one in RECORDS]),
    "utf-8 with a mark": json.dumps(RECORDS).encode("utf-8-sig"),
    "utf-16": json.dumps(RECORDS).encode("utf-16"),
}


def assert_is_the_table(tables):
    expected = TABLE.astype({"time": "datetime64[s]"})
    pd.testing.assert_frame_equal(tables.observations, expected)


@pytest.mark.parametrize("content", SHAPES.values(), ids=SHAPES)
def test_each_shape_gives_the_same_table(read, content):
    assert_is_the_table(read(content, path="file.json"))


def test_one_line_is_one_record(read):
    assert read(json.dumps(RECORDS[0]), path="file.jsonl").observations["t"].tolist() == [1.5]


def test_a_feature_gives_its_id_and_its_point(read):
    feature = {"type": "Feature", "id": "007", "geometry": {"type": "Point", "coordinates": [8.5, 47.4, 556]}}
    content = json.dumps({"type": "FeatureCollection", "bbox": [8, 47, 9, 48], "features": [feature]})
    stations = read(content, path="sites.geojson", table="stations").stations.set_index("station")
    assert stations.loc["007", ["latitude", "longitude", "elevation"]].tolist() == [47.4, 8.5, 556]


def test_a_station_and_its_place_beside_the_table_hold_for_its_rows(read):
    hourly = {"time": COLUMNS["time"], "t": [1, 2]}
    reply = {"station": "007", "lat": 47.4, "lon": 8.5, "took_ms": 3, "hourly": hourly}
    tables = read(json.dumps(reply), path="file.json")
    assert list(tables.observations) == ["station", "time", "t"]
    assert tables.stations["latitude"].tolist() == [47.4]


def test_a_nested_key_is_named_with_a_point(read):
    nested = [{"station": one["station"], "time": one["time"], "air": {"mean": one["t"]}} for one in RECORDS]
    assert_is_the_table(read(json.dumps(nested), path="file.json", columns={"t": "air.mean"}))


def test_of_several_tables_one_must_be_chosen(read):
    content = json.dumps({"links": [{"rel": "next"}], "data": {"rows": RECORDS}})
    with pytest.raises(InputError, match=r"under links, data.rows; choose one, as in `sheet: data.rows`"):
        read(content, path="file.json")
    assert_is_the_table(read(path="file.json", sheet="data.rows"))


def test_rows_that_are_lists_need_names(read):
    with pytest.raises(InputError, match="`names`"):
        read(TABLE.to_json(orient="values"), path="file.json")
    assert_is_the_table(read(path="file.json", names=list(TABLE)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "no rows"),
        ('{"results": []}', "no "),
        (SHAPES["lines"][:-9], "line 3"),
        (SHAPES["records"].replace("1.5", '"warm"'), "row 1: t 'warm' is not a number"),
        ("[" * 100_000, "cannot be read"),
    ],
    ids=["empty", "empty under a key", "cut short", "a word", "endless"],
)
def test_faulty_json_is_refused_with_its_place(read, content, message):
    with pytest.raises(InputError, match=f"file.json.*{message}"):
        read(content, path="file.json")
