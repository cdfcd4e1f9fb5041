"""Ids and coordinates."""

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError
from stationgcn.read.tables import check_tables

NETWORK = "station;lat;lon;alt\nA;50;8;10\nB;50.5;8.5;\nC;51;9;-999\nD;51;8;9999\n"


def test_degrees_and_minutes_are_read(read):
    content = "station;lat;lon\nA;50° 30' 36\" N;8°15'W\nB;33°30′S;151.25 E\n"
    sites = read(content, table="stations").stations
    np.testing.assert_allclose(sites[["latitude", "longitude"]], [[50.51, -8.25], [-33.5, 151.25]])


def test_longitudes_to_360_are_normalised_across_the_date_line(read):
    sites = read(
        "station,lat,lon\nA,-17,179.5\nB,-17,180.5\nB,-17,-179.5\nC,-17,359\n", table="stations"
    ).stations
    assert sites["longitude"].tolist() == [179.5, -179.5, -1]


def test_codes_for_an_unknown_elevation_are_missing(read):
    np.testing.assert_array_equal(read(NETWORK, table="stations").stations["elevation"], [10, *[np.nan] * 3])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A;52;8;10", r"one id is at two places: A \(50, 8 and 52, 8\)"),
        ("E;37645;127;0", r"out of range at stations E \(37645, 127\).*decimal mark"),
        ("E;127;37;0", "E .*seem to be swapped"),
        ("E;8.2;50.4;0", "swapped at E"),
        ("E;0;0;0", "the place is 0, 0 at stations E"),
        ("E;50;8;212335", "elevation is out of range at stations E"),
        ("E;north;8;0", "line 6: lat 'north' is not a number"),
    ],
)
def test_impossible_coordinates_are_named(read, row, message):
    with pytest.raises(InputError, match=f"file.csv.*{message}"):
        read(NETWORK + row, table="stations")


def table(ids, **columns):
    return pd.DataFrame({"station": ids, "time": "2024-01-13", "t": 1.0, **columns})


def test_the_stations_table_wins_over_rows_unless_they_are_far_apart():
    stations = pd.DataFrame({"station": ["A"], "latitude": 50.0, "longitude": 8.0})
    tables = check_tables(stations, table(["A"], latitude=50.1, longitude=8, elevation=7))
    assert tables.stations.to_numpy().tolist() == [["A", 50, 8, 7]]
    with pytest.raises(InputError, match=r"two places.*A"):
        check_tables(stations, table(["A"], latitude=8, longitude=50))


def test_lost_leading_zeros_are_joined_when_unambiguous_and_reported():
    stations = pd.DataFrame({"station": ["03002", "07", "007"], "latitude": 50.0, "longitude": 8.0})
    tables = check_tables(stations, table([7, 3002]))
    assert tables.observations["station"].tolist() == ["7", "03002"]
    assert tables.notes == ("observations: ids joined despite leading zeros: 3002 = 03002",)
