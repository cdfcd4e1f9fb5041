"""GRIB by level and step range."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from stationgcn import InputError
from stationgcn.read.columns.layouts import arrange
from stationgcn.read.formats.cubes import read_cube
from stationgcn.read.reading import Reading
from stationgcn.read.sources import read_tables

eccodes = pytest.importorskip("eccodes")

LATITUDES, LONGITUDES = np.arange(53, 48, -1.0), np.arange(-2, 3.0)
SLOPE = 10 * (LATITUDES[:, None] - 50) + LONGITUDES  # 12 at the station
RUN = pd.Timestamp("2024-01-13")
HOUR = pd.Timedelta("1h")
SITES = pd.DataFrame({"station": ["A"], "latitude": 51.25, "longitude": -0.5, "elevation": 700.0})


@pytest.fixture
def add(write_grib, tmp_path):
    def write(name, values, leads=(6,), *, runs=(RUN,), file="a.grib2", **keys):
        return write_grib(tmp_path / file, name, values, LATITUDES, LONGITUDES, runs, leads, **keys)

    return write


@pytest.fixture
def forecasts(project, tmp_path):
    """Read all GRIB files for a project with this target."""
    SITES.to_csv(tmp_path / "s.csv", index=False)

    def run(target="t2m", *, literal=False, **options):
        (tmp_path / "o.csv").write_text(f"station,time,{target}\nA,2024-01-13,1\n")
        source = {"path": "*.grib2", **options}
        return read_tables(project(target=target, stations="s.csv", forecasts=source), literal=literal)

    return run


@pytest.fixture
def as_stored(project):
    """The rows of one file, before anything is made of their periods."""

    def run(path, sites=SITES, *, literal=False, **options):
        source = project(forecasts={"path": str(path), **options}).sources("forecasts")[0]
        reading = Reading("forecasts", source, path.name, literal=literal)
        return arrange(read_cube(path, "grib", reading, sites), reading)

    return run


def hours(stated):
    return {lead / HOUR: period / HOUR for lead, period in stated.lead_periods.items()}


def test_fields_are_interpolated_and_state_their_units_and_ranges(add, as_stored):
    add("2t", 270 + SLOPE, [0, 6])
    rows = as_stored(add("tp", 0.001, [0, 6]))
    assert rows.frame["t2m"].tolist() == pytest.approx([282, 282])
    assert (rows.stated["t2m"].units, rows.stated["t2m"].statistic, hours(rows.stated["t2m"])) == (
        "K",
        None,
        {},
    )
    assert (rows.stated["tp"].units, rows.stated["tp"].statistic) == ("m", "sum")
    assert hours(rows.stated["tp"]) == {0: 0, 6: 6}


def test_a_literal_reading_takes_the_nearest_point_and_no_geopotential_as_orography(add, as_stored):
    add("2t", 270 + 10 * (LATITUDES[:, None] - 50))
    rows = as_stored(add("z", 980.665, typeOfLevel="surface"), literal=True)
    assert rows.frame.iloc[0, 3:].to_dict() == pytest.approx({"t2m": 280, "z": 980.665})
    assert rows.stated["t2m"].units == "K"


@pytest.fixture
def levels(add):
    add("2t", 280)
    add("t", 215, typeOfLevel="tropopause")
    add("t", 285, typeOfLevel="surface")
    add("t", 275, typeOfLevel="isobaricInhPa", level=850)
    add("t", 250, typeOfLevel="isobaricInhPa", level=500)


@pytest.mark.usefixtures("levels")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"t_tropopause": 215, "t_surface": 285, "t_850hPa": 275, "t_500hPa": 250}),
        ({"where": {"typeOfLevel": "surface"}}, {"t": 285}),
        ({"where": {"level": 850}}, {"t": 275}),
        ({"where": {"isobaricInhPa": 500}}, {"t": 250}),
        ({"where": {"level": [850, 500]}}, {"t_850hPa": 275, "t_500hPa": 250}),
        ({"keep": ["t_*hPa"]}, {"t_850hPa": 275, "t_500hPa": 250}),
        ({"literal": True}, {}),
    ],
)
def test_each_level_has_a_column_unless_one_is_chosen(forecasts, options, expected):
    assert forecasts(**options).forecasts.iloc[0, 3:].to_dict() == {"t2m": 280, **expected}


@pytest.mark.usefixtures("levels")
def test_an_ambiguous_variable_is_refused_with_mends_that_work(forecasts):
    with pytest.raises(InputError, match="t comes as t_tropopause, t_surface") as refusal:
        forecasts("t")
    mends = re.findall("`(.*?)`", str(refusal.value))
    assert [forecasts("t", **yaml.safe_load(mend)).forecasts["t"].item() for mend in mends] == [215, 215]
    with pytest.raises(InputError, match=r"`where` leaves no field of t, .* t_850hPa"):
        forecasts("t", where={"level": 925})
    with pytest.raises(InputError, match="`where` names 'height'"):
        forecasts(where={"height": 2})


def test_files_of_one_level_each_are_told_apart(add, forecasts):
    add("t", 275, [0, 6], typeOfLevel="isobaricInhPa", level=850, file="a.grib2")
    add("t", 250, [0, 6], typeOfLevel="isobaricInhPa", level=500, file="b.grib2")
    assert "level" in forecasts("t").objections[0]
    assert forecasts("t", where={"level": 850}).forecasts["t"].tolist() == [275, 275]
    both = forecasts("t", columns={"t": "t_850hPa", "aloft": "t_500hPa"}).forecasts
    assert both[["t", "aloft"]].to_numpy().tolist() == [[275, 250]] * 2


def test_fields_with_different_steps_lose_no_lead(add, as_stored):
    add("2t", 280, [0, 3, 6, 9, 12])
    rows = as_stored(add("10fg", 9, [(0, 6), (6, 12)], stepType="max"))
    (gust,) = set(rows.stated) - {"t2m"}
    assert rows.frame["t2m"].count() == 5
    np.testing.assert_array_equal(rows.frame[gust], [np.nan, np.nan, 9, np.nan, 9])
    assert (rows.stated[gust].statistic, hours(rows.stated[gust])) == ("max", {6: 6, 12: 6})


def test_runs_and_members_in_one_file(add, as_stored):
    runs = [RUN, RUN + 12 * HOUR]
    for member in (0, 1):
        path = add("2t", np.reshape([280, 290], (2, 1, 1, 1)) + member, runs=runs, number=member)
    found = as_stored(path).frame[["issue_time", "member", "t2m"]].to_numpy().tolist()
    assert found == [[runs[0], "0", 280], [runs[0], "1", 281], [runs[1], "0", 290], [runs[1], "1", 291]]
    assert as_stored(path, where={"number": 1}, columns={"member": "number"}).frame["t2m"].tolist() == [
        281,
        291,
    ]


@pytest.mark.parametrize("with_totals", [True, False])
def test_buckets_and_totals_in_a_file_for_each_lead(add, forecasts, with_totals):
    for start, end in [(0, 3), (0, 6), (6, 9), (6, 12)]:
        add("tp", (end - start) / 1024, [(start, end)], file=f"f{end}.grib2")
        if with_totals:
            add("tp", end / 1024, [end], file=f"f{end}.grib2")
    tables = forecasts("tp")
    assert tables.forecasts["tp"].tolist() == pytest.approx([3 / 1024] * 4)
    assert not tables.objections


def test_a_first_edition_total_that_is_marked_as_an_instant(tmp_path, as_stored):
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
    eccodes.codes_set_key_vals(message, {"paramId": 228, "step": 12})
    (tmp_path / "a.grib").write_bytes(eccodes.codes_get_message(message))
    stated = as_stored(tmp_path / "a.grib").stated["tp"]
    assert (stated.statistic, hours(stated)) == ("sum", {12: 12})


def test_fields_that_nothing_tells_apart_are_objected_to(add, forecasts):
    add("2t", 280, generatingProcessIdentifier=1)
    add("2t", 290, generatingProcessIdentifier=2)
    assert "several fields for one run" in forecasts().objections[0]
    assert not forecasts(repeats="last").objections
    assert forecasts(where={"generatingProcessIdentifier": 1}).forecasts["t2m"].tolist() == [280]


def test_only_the_surface_geopotential_is_orography_and_it_holds_at_every_lead(add, forecasts):
    add("2t", 280, [0, 6])
    add("z", 980.665, [0], typeOfLevel="surface")
    add("z", 50000, [0, 6], typeOfLevel="isobaricInhPa", level=500)
    found = forecasts().forecasts
    assert found["height_difference"].tolist() == pytest.approx([600, 600], abs=0.01)
    assert found["z"].tolist() == [50000, 50000]


def test_a_bitmap_directions_and_codes(add, forecasts):
    add("2t", np.where(LONGITUDES < 0, np.nan, 280 + LONGITUDES))
    add("10wdir", np.where(LONGITUDES < 0, 340, 10))
    add("ptype", np.where(LATITUDES[:, None] > 51, 5, 1))
    found = forecasts().forecasts.iloc[0, 3:].to_dict()
    assert found == pytest.approx({"t2m": 280, "wdir10": 355, "ptype": 1}, abs=0.001)


@pytest.mark.parametrize(
    "sample", ["reduced_gg_pl_32_grib2", "rotated_ll_sfc_grib2", "polar_stereographic_sfc_grib2"]
)
def test_other_grids(tmp_path, as_stored, sample):
    message = eccodes.codes_grib_new_from_samples(sample)
    latitude, longitude = (eccodes.codes_get_array(message, key) for key in ("latitudes", "longitudes"))
    eccodes.codes_set(message, "bitsPerValue", 24)
    eccodes.codes_set_values(message, latitude)
    (tmp_path / "a.grib").write_bytes(eccodes.codes_get_message(message))
    near = np.argsort(np.hypot(latitude - latitude[200], longitude - longitude[200]))[:3]
    places = {
        "latitude": [latitude[200], latitude[near].mean()],
        "longitude": [longitude[200], longitude[near].mean()],
    }
    found = as_stored(tmp_path / "a.grib", pd.DataFrame({"station": ["on", "between"], **places})).frame["t"]
    assert found[0] == pytest.approx(places["latitude"][0], abs=1e-4)
    assert found[1] == pytest.approx(places["latitude"][1], abs=0.3 if "reduced" in sample else 0.02)


def test_a_timezone_does_not_move_grib_times(add, forecasts):
    add("2t", 280)
    assert forecasts(timezone="UTC+8").forecasts["issue_time"].item() == RUN


@pytest.mark.parametrize("kept", [0, 3, 20, 150, -1])
def test_a_file_that_was_cut_short_is_bad_input(add, forecasts, kept):
    path = add("2t", SLOPE, [0, 6])
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"\.grib2"):
        forecasts()


@pytest.mark.parametrize("section", [1, 3, 4, 5, 6, 7])
def test_a_wrong_length_of_a_section_is_bad_input(add, forecasts, section):
    path = add("2t", SLOPE, [0, 6])
    content = bytearray(path.read_bytes())
    message = eccodes.codes_new_from_message(bytes(content))
    content[eccodes.codes_get(message, f"offsetSection{section}")] = 100
    path.write_bytes(content)
    with pytest.raises(InputError, match="message at byte 0 is damaged"):
        forecasts()
