"""Quality control."""

import numpy as np
import pytest

from stationgcn import simulate
from stationgcn.config.settings import Settings
from stationgcn.data.profile import Profile, profile_of
from stationgcn.data.quality import lookback, screen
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
