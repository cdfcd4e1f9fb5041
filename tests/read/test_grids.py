"""Grids, read at the stations."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pyproj import CRS, Transformer

from stationgcn import InputError
from stationgcn.read.formats import grids
from stationgcn.read.sources import read_tables

RUN = {"issue_time": pd.Timestamp("2024-01-13"), "time": pd.Timestamp("2024-01-14")}
LATITUDES, LONGITUDES = np.arange(53, 48, -1.0), np.arange(355, 360.0)
AXES = ("lat", "lon")
SLOPE = LATITUDES[:, None] * 1000 + LONGITUDES
FLAT = np.ones((5, 5))


@pytest.fixture
def sample(project, tmp_path):
    """Read a grid at stations that are named 0, 1, ... and lie 150 m high."""

    def run(grid, places=((51.1, -1.9),), *, literal=False):
        grid.assign_coords({key: RUN[key] for key in RUN if key not in grid.coords}).to_netcdf("grid.nc")
        sites = pd.DataFrame(places, columns=AXES).assign(elevation=150)
        sites.to_csv("s.csv", index_label="station")
        (tmp_path / "o.csv").write_text("station,time,t\n0,2024-01-13,1\n")
        return read_tables(project(stations="s.csv", forecasts="grid.nc"), literal=literal)

    return run


def regular(t=SLOPE, **others):
    return xr.Dataset({"t": (AXES, t), **others}, {"lat": LATITUDES, "lon": LONGITUDES})


@pytest.mark.parametrize("axes", [AXES, AXES[::-1]])
@pytest.mark.parametrize(("literal", "expected"), [(False, 51458.1), (True, 51358)])
def test_a_regular_grid_is_bilinear_or_literally_the_nearest_point(sample, axes, literal, expected):
    grid = regular(orog=(AXES, 100 * FLAT)).transpose(*axes)
    tables = sample(grid, [(51.1, -1.9), (40, 20)], literal=literal)
    assert tables.forecasts.iloc[:, 3:].to_dict("records") == [
        pytest.approx({"t": expected, "height_difference": 50})
    ]
    assert "forecasts: stations left out because they lie outside the grid: 1" in tables.notes


def test_a_grid_that_covers_no_station_is_refused(sample):
    with pytest.raises(InputError, match=r"grid.nc: every station lies outside the grid"):
        sample(regular(), [(-10, 20)])


def test_a_station_on_a_grid_point_gets_exactly_its_value(sample):
    values = np.random.default_rng(0).random((5, 5), np.float32) * 360
    grid = regular(values, wind_direction=(AXES, values)).assign_coords(lon=np.float32(LONGITUDES + 0.1))
    found = sample(grid, [(51, -1.9), (53, -4.9)]).forecasts
    assert found["t"].tolist() == found["wind_direction"].tolist() == [values[2, 3], values[0, 0]]


@pytest.mark.parametrize("longitudes", [np.arange(0, 360, 10), np.arange(-180, 180, 10), [340, 350, 0, 10]])
def test_the_seam_is_crossed(sample, longitudes):
    east_of_greenwich = (np.array(longitudes) + 180) % 360 - 180
    grid = xr.Dataset({"t": (AXES, [abs(east_of_greenwich)] * 5)}, {"lat": LATITUDES, "lon": longitudes})
    places = [(51, -2.5), (51, 177.5)] if len(longitudes) > 4 else [(51, -2.5)]
    assert sample(grid, places).forecasts["t"].tolist() == pytest.approx([2.5, 177.5][: len(places)])


@pytest.mark.parametrize("has_latitudes", [False, True])
@pytest.mark.parametrize(
    ("crs", "spacing"),
    [
        (CRS("+proj=laea +lat_0=54.9 +lon_0=-2.5 +ellps=WGS84"), 2000),
        (CRS("+proj=stere +lat_0=90 +lon_0=40 +ellps=WGS84"), 2000),
        (
            CRS.from_cf(
                {
                    "grid_mapping_name": "rotated_latitude_longitude",
                    "grid_north_pole_latitude": 40,
                    "grid_north_pole_longitude": -170,
                }
            ),
            0.02,
        ),
    ],
)
def test_projected_and_rotated_grids_are_bilinear(sample, crs, spacing, has_latitudes):
    x, y = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(-1.9, 51.1)
    axes = {"y": y + (np.arange(4) - 1.7) * spacing, "x": x + (np.arange(4) - 1.2) * spacing}
    field = (("y", "x"), np.outer(np.arange(4.0), np.arange(4.0)))
    grid = xr.Dataset({"t": field, "crs": ((), 0, crs.to_cf())}, axes)
    if has_latitudes:
        to_degrees = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        longitude, latitude = to_degrees.transform(*np.meshgrid(axes["x"], axes["y"]))
        grid = xr.Dataset({"t": field}, {"lat": (field[0], latitude), "lon": (field[0], longitude)})
    assert sample(grid).forecasts["t"].item() == pytest.approx(1.7 * 1.2, abs=0.002)


def test_an_unstructured_grid_is_weighted_by_distance(sample):
    places = {"lat": ("cell", [0.1, 0.1, -0.1, -0.1, 0.4]), "lon": ("cell", [9.9, 10.1, 9.9, 10.1, 10])}
    grid = xr.Dataset({"t": ("cell", [1.0, 2, 3, 4, 100])}, places)
    assert sample(grid, [(0, 10), (0.1, 10.1)]).forecasts["t"].tolist() == pytest.approx([2.5, 2])


def test_directions_are_vectors_and_codes_are_the_nearest(sample):
    direction = (AXES, FLAT * np.where(LONGITUDES < 358, 340, 10), {"standard_name": "wind_from_direction"})
    code = (AXES, np.arange(25).reshape(5, 5), {"flag_values": np.arange(25)})
    found = sample(regular(dd=direction, ww=code), [(51.1, -2.5), (51.1, -1.9)]).forecasts
    assert found["dd"][0] == pytest.approx(355)
    assert found["ww"][1] == 13


def test_only_points_with_values_count(sample):
    at_sea = np.where(LONGITUDES < 359, np.nan, SLOPE)
    tables = sample(regular(at_sea), [(51.5, -1.75), (51.1, -2.2), (51, -4.9)])
    assert tables.forecasts.dropna()["t"].tolist() == pytest.approx([51859, 51359])
    assert "forecasts: stations with no grid point nearby that has t: 2" in tables.notes


def test_invalid_points_are_masked_before_they_are_weighed(sample):
    values, flags = 10 * FLAT, np.zeros((5, 5), int)
    values[2, 3], values[1, 3], flags[1, 3] = 500, 20, 1
    grid = regular(values, check=(AXES, flags, {"flag_values": [0, 1], "flag_meanings": "good fail"}))
    grid["t"].attrs = {"valid_max": 100.0, "ancillary_variables": "check"}
    assert sample(grid).forecasts.iloc[0, 3:].to_dict() == pytest.approx({"t": 10})


def test_geopotential_is_orography_only_at_the_surface(sample):
    grid = regular(z=(AXES, 980.665 * FLAT, {"standard_name": "geopotential", "units": "m**2 s**-2"}))
    assert sample(grid).forecasts.iloc[0, 4:].to_dict() == pytest.approx({"height_difference": 50})
    assert list(sample(grid, literal=True).forecasts)[3:] == ["t", "z"]
    assert list(sample(grid.assign_coords(plev=85000)).forecasts)[3:] == ["t", "z"]
    changing = xr.concat([grid, grid * 2], pd.Index(pd.date_range("2024-01-14", periods=2), name="time"))
    assert list(sample(changing).forecasts)[3:] == ["t", "z"]


def test_memory_does_not_grow_with_the_grid_and_the_times(sample, project, monkeypatch):
    times, axis = pd.date_range("2024-01-14", periods=200, freq="h"), np.linspace(40, 50, 100)
    values = np.broadcast_to(np.arange(200.0)[:, None, None], (200, 100, 100))
    sample(
        xr.Dataset({"t": (("time", *AXES), values)}, {"time": times, "lat": axis, "lon": axis}),
        np.c_[axis, axis][::3],
    )
    monkeypatch.setattr(grids, "SLAB_VALUES", 70_000)
    tracemalloc.start()
    found = read_tables(project(stations="s.csv", forecasts="grid.nc")).forecasts
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.size * values.itemsize / 4
    np.testing.assert_allclose(found["t"], (found["time"] - times[0]) / pd.Timedelta("1h"))
