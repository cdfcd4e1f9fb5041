"""Quality control, and the check of units."""

import numpy as np
import pytest

from stationgcn import InputError, simulate
from stationgcn.config.settings import Settings
from stationgcn.data.profile import Profile, profile_of
from stationgcn.data.quality import lookback, screen
from stationgcn.data.units import check_units
from stationgcn.model.preparation import prepare


@pytest.fixture(scope="module")
def hourly():
    """No kind is declared."""
    chosen = Settings.parse({"task": "forecast", "target": "temperature", "horizon": "3h"})
    return prepare(simulate(15, 600, step="1h", leads=0, outages=0), chosen)


def changed(data, name, where, change, array="observed"):
    """A copy in which `change`, a function or values, applies to part of one variable."""
    data = data.copy(deep=True)
    values = data[array].sel({data[array].dims[0]: name}).values
    values[where] = change(values[where]) if callable(change) else change
    return data


def rejected(record, name, where, change, **settings):
    data, chosen = (
        changed(record.data, name, where, change),
        Settings.parse(record.settings.model_dump() | settings),
    )
    screened = screen(data, chosen, record.profile, look_ahead=chosen.task == "fill")
    np.testing.assert_array_equal(screened["observed"], data["observed"])
    return np.argwhere(screened["rejected"].sel(variable=name).values).tolist(), screened.attrs["notes"]


def test_sound_data_are_kept(hourly):
    assert not hourly.data["rejected"].any()


def test_impossible_values_are_masked_and_counted(hourly):
    cells, notes = rejected(hourly, "rain", np.s_[9, 2], -0.5, variables={"rain": {"kind": "precipitation"}})
    assert cells == [[9, 2]]
    assert notes == ["observations: values of rain masked by quality control: 1 impossible"]


def test_a_frozen_network_is_found_looking_back_and_whole_when_filling(hourly):
    frozen = np.s_[100:125], 4.0
    cells, _ = rejected(hourly, "temperature", *frozen)
    assert {time for time, _ in cells} == set(range(107, 125))
    cells, _ = rejected(hourly, "temperature", *frozen, task="fill")
    assert len(cells) == 15 * 24


def test_a_freeze_in_the_training_data_does_not_hide_itself(hourly):
    data = changed(hourly.data, "temperature", np.s_[100:300, :3], 4.0)
    found = screen(data, hourly.settings, profile_of(data, hourly.settings))["rejected"]
    assert found.sel(variable="temperature")[125:300, :3].all()


@pytest.mark.parametrize(("name", "value"), [("rain", 0), ("wind_speed", 0), ("humidity", 100)])
def test_dry_spells_calms_and_saturation_are_kept(hourly, name, value):
    assert rejected(hourly, name, np.s_[100:400, 3], value)[0] == []


def test_a_lone_spike_is_masked_but_not_one_that_a_neighbour_shares(hourly):
    assert rejected(hourly, "temperature", np.s_[200, 3], lambda t: t + 25)[0] == [[200, 3]]
    assert rejected(hourly, "temperature", np.s_[200:], lambda t: t + 25)[0] == []


def test_a_cloudburst_on_one_station_is_kept(hourly):
    assert rejected(hourly, "rain", np.s_[200, 3], 150)[0] == []


def test_one_station_in_kelvin_stays_masked(hourly):
    cells, _ = rejected(hourly, "temperature", np.s_[500:, 3], lambda t: t + 273)
    assert cells == [[time, 3] for time in range(500, 600)]


@pytest.mark.parametrize("seed", range(4))
def test_a_verdict_depends_only_on_the_lookback(hourly, seed):
    rng, data = np.random.default_rng(seed), hourly.data
    for start in rng.integers(0, 590, 40):
        data = changed(
            data,
            "temperature",
            np.s_[start : start + rng.geometric(0.05), rng.integers(15)],
            rng.choice([4, 60, np.nan]),
        )
    profile = Profile.model_validate_json(hourly.profile.model_dump_json())
    whole = screen(data, hourly.settings, profile)["rejected"]
    assert whole.any()
    for time in rng.choice(data.indexes["time"], 12):
        part = data.sel(time=slice(time - np.timedelta64(lookback(hourly.settings)), time))
        assert screen(part, hourly.settings, profile)["rejected"][:, -1].equals(whole.sel(time=time))


@pytest.fixture(scope="module")
def year():
    """Trained on January and February; the data of the whole year."""
    chosen, tables = Settings.parse({"task": "correct", "target": "temperature"}), simulate(12, 365)
    record = prepare(tables, chosen)
    return (
        record.data,
        record.settings,
        profile_of(record.data.isel(time=slice(60), issue_time=slice(60)), record.settings),
    )


def days(data, first, last, *, without=None):
    return data.isel(
        {"time": slice(first, last), "issue_time": slice(first, last)}
        | ({without: slice(0)} if without else {})
    )


@pytest.mark.parametrize("without", [None, "time", "issue_time"])
def test_no_later_season_is_taken_for_other_units(year, without):
    data, settings, profile = year
    for last in range(61, 365, 15):
        for first in (last - 1, last - 30):
            assert check_units(days(data, first, last, without=without), settings, profile) is None


CHANGES = {"kelvin": lambda t: t + 273.15, "fahrenheit": lambda t: 1.8 * t + 32}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(
    ("arrays", "since", "period", "without", "table"),
    [
        (["observed"], 0, (300, 330), None, "observations"),
        (["forecast"], 329, (300, 330), None, "forecasts"),
        (["observed"], 325, (300, 330), "issue_time", "observations"),
        (["forecast"], 0, (60, 61), "time", "forecasts"),
        (["observed", "forecast"], 0, (40, 70), None, "observations"),
        (["observed", "forecast"], 0, (170, 200), None, "observations"),
    ],
)
def test_a_change_of_units_is_refused_by_name(year, change, arrays, since, period, without, table):
    data, settings, profile = year
    for array in arrays:
        data = changed(data, "temperature", np.s_[since:], change, array)
    with pytest.raises(InputError, match=f"{table}: the units of 'temperature' seem to have changed"):
        check_units(days(data, *period, without=without), settings, profile)


@pytest.mark.parametrize(("name", "factor"), [("wind_speed", 3.6), ("humidity", 0.01), ("rain", 1000)])
def test_other_factors_are_refused(year, name, factor):
    data, settings, profile = year
    with pytest.raises(InputError, match=f"observations: the units of '{name}'"):
        check_units(days(changed(data, name, np.s_[:], lambda v: v * factor), 100, 160), settings, profile)


@pytest.mark.parametrize("arrays", [["observed"], ["forecast"], ["observed", "forecast"]])
@pytest.mark.parametrize(
    ("name", "change"),
    [("rain", lambda r: r + 400), ("wind_speed", lambda w: w * 8), ("temperature", lambda t: t + 22)],
)
def test_record_weather_is_not_refused(year, arrays, name, change):
    data, settings, profile = year
    for array in arrays:
        data = changed(data, name, np.s_[197:], change, array)
    assert check_units(days(data, 170, 200), settings, profile) is None
