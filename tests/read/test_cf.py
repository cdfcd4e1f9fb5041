"""What CF attributes say of values and times."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stationgcn import InputError
from stationgcn.read.sources import read_tables
from stationgcn.read.stated import Stated

START, HOUR = pd.Timestamp("2024-01-13"), pd.Timedelta("1h")
SINCE = {"units": "hours since 2024-01-13"}
VALUES = [1.0, 2.0, 3.0, 4.0]


@pytest.fixture
def series(project):
    """Write variables along four times as they are given, and read them as one station's."""

    def run(variables, *, time=SINCE, hours=(0, 6, 12, 18), literal=False, **options):
        xr.Dataset(variables, {"time": ("time", list(hours), time)}).to_netcdf("o.nc")
        return read_tables(project(observations={"path": "o.nc", "station": "A", **options}), literal=literal)

    return run


def hours_of(table):
    return ((table["time"] - START) / HOUR).tolist()


def with_bounds(**methods):
    variables = {
        name: ("time", VALUES, {"units": "mm", "cell_methods": text}) for name, text in methods.items()
    }
    return variables | {"edges": (("time", "two"), [[0, 6], [6, 12], [12, 18], [18, 24]])}


BOUNDED = SINCE | {"bounds": "edges"}


@pytest.mark.parametrize("first", [0, 3, 6])
@pytest.mark.parametrize(
    ("methods", "statistic"),
    [("time: sum", "sum"), ("area: time: mean (interval: 1 h)", "mean"), ("time: minimum area: mean", "min")],
)
def test_a_value_is_stamped_at_the_end_of_its_bounds(series, first, methods, statistic):
    tables = series(with_bounds(t=methods), time=BOUNDED, hours=np.arange(4) * 6 + first)
    assert hours_of(tables.observations) == [6, 12, 18, 24]
    assert tables.stated["observations"] == {"t": Stated("mm", statistic, 6 * HOUR)}
    assert not any("edges" in note for note in tables.notes)


def test_starts_are_moved_once_and_not_at_all_in_a_literal_reading(series):
    assert hours_of(series(with_bounds(t="time: sum"), time=BOUNDED, stamp="start").observations)[0] == 6
    literal = series(with_bounds(t="time: sum"), time=BOUNDED, literal=True)
    assert hours_of(literal.observations)[0] == 0
    assert literal.stated["observations"]["t"].period == 6 * HOUR


def test_an_instant_beside_a_sum_keeps_its_time(series):
    tables = series(with_bounds(t="time: point", rain="time: sum"), time=BOUNDED)
    found = tables.observations.sort_values("time")
    assert hours_of(found.dropna(subset="t")) == [0, 6, 12, 18]
    assert hours_of(found.dropna(subset="rain")) == [6, 12, 18, 24]
    assert tables.stated["observations"]["t"] == Stated("mm")
    assert not tables.objections


def test_the_bounds_of_leads_give_a_period_for_each(read):
    about_lead = {"units": "hours", "standard_name": "forecast_period", "bounds": "edges"}
    xr.Dataset(
        {
            "t": ("step", [1.0, 2.0], {"cell_methods": "time: maximum"}),
            "edges": (("step", "two"), [[0, 3], [3, 9]]),
        },
        {"step": ("step", [1.5, 6], about_lead), "issue_time": START},
    ).to_netcdf("f.nc")
    tables = read(path="f.nc", table="forecasts", station="A")
    assert hours_of(tables.forecasts) == [3, 9]
    assert tables.stated["forecasts"]["t"].lead_periods == {3 * HOUR: 3 * HOUR, 9 * HOUR: 6 * HOUR}


PACKED = {"scale_factor": 0.1, "add_offset": 100.0}


@pytest.mark.parametrize(
    ("stored", "said"),
    [
        (np.float32([-0.2, -0.1, 0.1, 0.2]), {"valid_range": [-0.1, 0.1]}),
        (np.int32([1, 2, 3, 4]), {"valid_min": 2, "valid_max": 3}),
        (np.int16([1, 2, 3, 4]), {"valid_range": np.int16([2, 3]), **PACKED}),
        (np.int16([1, 2, 3, 4]), {"valid_range": np.int16([2, 3]), "scale_factor": -0.1}),
        (np.int16([1, 2, 3, 4]), {"valid_range": np.float32([100.2, 100.3]), **PACKED}),
        (np.int8([0, 1, -6, -5]), {"valid_range": np.int8([1, -6]), "_Unsigned": "true"}),
    ],
)
def test_values_outside_the_valid_range_are_masked_and_counted(series, stored, said):
    tables = series({"t": ("time", stored, said)})
    assert hours_of(tables.observations.dropna()) == [6, 12]
    assert "observations: values of t outside its valid range, left out: 2" in tables.notes
    assert series({"t": ("time", stored, said)}, literal=True).observations["t"].count() == 4


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([1, 4, 2, 1], {"flag_values": [1, 2, 4], "flag_meanings": "good not_failed bad_data"}),
        ([0, 3, 1, 0], {"flag_masks": [1, 2], "flag_meanings": "low_battery bad_data"}),
        ([0, 5, 3, 0], {"flag_masks": [3, 3], "flag_values": [1, 3], "flag_meanings": "bad_data good"}),
        (list("GBGG"), {"flag_values": "G B", "flag_meanings": "good bad_data"}),
    ],
)
def test_flags_mask_values_and_are_no_predictors(series, flags, said):
    variables = {"t": ("time", VALUES, {"ancillary_variables": "check"}), "check": ("time", flags, said)}
    tables = series(variables)
    assert tables.observations.dropna()["t"].tolist() == [1, 3, 4]
    assert "check" not in tables.observations
    assert "observations: values of t that check marks bad_data, left out: 1" in tables.notes


@pytest.mark.parametrize(
    ("since", "first"),
    [
        ("2024-01-13 00:00:00 +02:00", -2),
        ("2024-01-13 00:00:00-06:00", 6),
        ("2024-1-13 0:0:0 -6:00", 6),
        ("2024-01-13T00:00:00Z", 0),
        ("2024-01-13 00:00 UTC", 0),
        ("2024-01-13 00:00:00", -8),
        ("2024-01-13", -8),
    ],
)
def test_timezone_is_only_for_times_that_state_none(series, since, first):
    tables = series({"t": ("time", VALUES)}, time={"units": f"hours since {since}"}, timezone="UTC+8")
    assert hours_of(tables.observations)[0] == first


@pytest.mark.parametrize("calendar", ["360_day", "noleap"])
def test_a_model_calendar_is_refused_with_a_mend_that_works(series, read, calendar):
    with pytest.raises(InputError, match=f"time is in the calendar {calendar}.*convert_calendar"):
        series({"t": ("time", VALUES)}, time=SINCE | {"calendar": calendar})
    xr.load_dataset("o.nc").convert_calendar("standard", align_on="date").to_netcdf("real.nc")
    assert hours_of(read(path="real.nc", station="A").observations) == [0, 6, 12, 18]


def test_a_scalar_may_have_the_name_of_a_dimension(read):
    with netCDF4.Dataset("o.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", 4)
        file.createDimension("two", 2)
        file.createVariable("time", "f8", "time").setncatts(SINCE)
        file["time"][:] = range(4)
        file.createVariable("t", "f4", "time")[:] = VALUES
        file.createVariable("two", "i4")
        file.createVariable("pair", "f4", ("time", "two"))
    assert read(path="o.nc", station="A").observations["t"].tolist() == VALUES


def test_damaged_data_in_a_sound_header_are_bad_input(read, tmp_path):
    values = np.random.default_rng(0).random(20_000)
    cube = xr.Dataset({"t": ("time", values)}, {"time": ("time", np.arange(len(values)), SINCE)})
    cube.to_netcdf("o.nc", encoding={"t": {"zlib": True}})
    content = bytearray((tmp_path / "o.nc").read_bytes())
    content[40_000:-40_000] = bytes(len(content) - 80_000)
    with pytest.raises(InputError, match=r"damaged.nc: cannot be read"):
        read(bytes(content), path="damaged.nc", station="A")
