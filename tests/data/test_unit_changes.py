"""Units that differ between the two tables in training, or from those of training in prediction."""

import numpy as np
import pytest

from stationgcn import InputError, simulate
from stationgcn.config.settings import Settings
from stationgcn.data.profile import Profile, profile_of
from stationgcn.data.unit_changes import check_units
from stationgcn.data.unit_mismatch import Mismatch, compare_sides
from stationgcn.model.preparation import prepare
from stationgcn.read.columns.quantities import quantity_named

IN_UNITS = {"degC": lambda t: t, "K": lambda t: t + 273.15, "degF": lambda t: 1.8 * t + 32}


def sides(mean, spread, error):
    """Observations, and forecasts of them without bias."""
    rng = np.random.default_rng(0)
    observed = rng.normal(mean, spread, 300)
    return observed, observed + rng.normal(0, error, 300)


def showers():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=600)
    return [np.maximum(cloud + rng.normal(0, 0.5, 600) - 1, 0) for _ in range(2)]


@pytest.mark.parametrize("mean_c", [-12, 0.5, 30])
@pytest.mark.parametrize("observed_units", IN_UNITS)
@pytest.mark.parametrize("forecast_units", IN_UNITS)
def test_two_temperature_scales_are_named(mean_c, observed_units, forecast_units):
    observed, forecast = sides(mean_c, 4, 2)
    found = compare_sides(IN_UNITS[observed_units](observed), IN_UNITS[forecast_units](forecast + 1))
    if observed_units == forecast_units:
        assert not (found and found.is_of_units)
    else:
        assert found == Mismatch(found.description, True, observed_units, forecast_units)


@pytest.mark.parametrize("factor", [100, 0.01, 1000, 0.001])
@pytest.mark.parametrize("bias", [0.5, 1, 2])
@pytest.mark.parametrize("values", [sides(1000, 8, 1), sides(35, 8, 4), showers()], ids=["hPa", "%", "mm"])
def test_a_factor_of_100_or_more_is_one_of_units_despite_bias(values, bias, factor):
    observed, forecast = values
    found = compare_sides(observed, forecast * bias * factor)
    assert found.is_of_units
    assert found.description.startswith("by a factor of about")


def test_a_small_steady_factor_is_only_pointed_out():
    observed, forecast = sides(6, 2, 0.5)
    assert compare_sides(observed, 3.4 * forecast) == Mismatch("by a factor of about 3.4", False)
    assert compare_sides(observed, 1.2 * forecast) is None


def test_what_is_no_temperature_is_not_taken_for_fahrenheit():
    observed, forecast = sides(20, 5, 1)
    assert not compare_sides(observed, 1.8 * forecast + 32, may_be_temperature=False).is_of_units


@pytest.mark.parametrize(
    ("observed", "forecast"),
    [([], []), ([np.nan, 1], [1, np.nan]), ([0] * 50, [0.01] * 50), ([0] * 49 + [9], [0.001] * 50)],
    ids=["empty", "no pair", "dry", "one missed shower"],
)
def test_too_little_evidence_is_no_mismatch(observed, forecast):
    assert compare_sides(np.array(observed), np.array(forecast)) is None


def test_a_stray_value_does_not_hide_a_factor():
    observed, forecast = sides(1000, 8, 1)
    observed[7] = 1e20
    assert compare_sides(observed, 100 * forecast) == Mismatch("by a factor of about 100", True)


def changed(data, name, where, change, array="observed"):
    """A copy in which `change`, a function or values, applies to part of one variable."""
    data = data.copy(deep=True)
    values = data[array].sel({data[array].dims[0]: name}).values
    values[where] = change(values[where]) if callable(change) else change
    return data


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


WIND_FACTORS = [3.6, 0.51, 1.85, 1.94]


def of_format_1(profile):
    newer = {"__all__": {"peak", "days", "seasons"}}
    older = profile.model_dump(exclude={"ratios": True, "observations": newer, "forecasts": newer})
    return Profile.model_validate(older)


@pytest.mark.parametrize("factor", WIND_FACTORS)
@pytest.mark.parametrize("array", ["observed", "forecast"])
@pytest.mark.parametrize("period", [(70, 107), (100, 107), (70, 140)])
def test_wind_in_other_units_than_the_other_table_is_refused_within_days(year, factor, array, period):
    data, settings, profile = year
    given = days(changed(data, "wind_speed", np.s_[100:], lambda w: w * factor, array), *period)
    for stored in (profile, of_format_1(profile)):
        with pytest.raises(InputError, match=r"a `scale` and an `offset` for it, or train again"):
            check_units(given, settings, stored)


def test_a_feed_that_has_been_mended_is_accepted(year):
    data, settings, profile = year
    data = changed(data, "wind_speed", np.s_[100:130], lambda w: w * 1.94)
    assert check_units(days(data, 70, 133), settings, profile) is None


def test_a_few_windy_stations_do_not_stand_for_the_network(year):
    data, settings, profile = year
    data = changed(data, "wind_speed", np.s_[:], lambda w: w * 3.6)
    data = changed(data, "wind_speed", np.s_[:, 2:], np.nan)
    assert check_units(days(data, 100, 160), settings, profile) is None


@pytest.fixture(scope="module")
def hourly():
    """Observations alone: trained on 60 days of 120."""
    chosen = Settings.parse({"task": "fill", "target": "wind_speed"})
    record = prepare(simulate(12, 120 * 24, step="1h", leads=0), chosen)
    return record.data, record.settings, profile_of(record.data.isel(time=slice(60 * 24)), record.settings)


@pytest.mark.parametrize("first_day", [60, 90])
def test_observed_wind_alone_in_km_h_is_refused_within_weeks(hourly, first_day):
    data, settings, profile = hourly
    data = changed(data, "wind_speed", np.s_[80 * 24 :], lambda w: w * 3.6)
    data = data.isel(time=slice(first_day * 24, 110 * 24))
    with pytest.raises(InputError, match="observations: the units of 'wind_speed'"):
        check_units(data, settings, profile)
    check_units(data, settings, of_format_1(profile))  # its training may have been one calm fortnight


@pytest.mark.parametrize("factor", WIND_FACTORS)
def test_a_small_factor_is_refused_if_it_came_within_an_hour_but_not_as_a_season(hourly, factor):
    data, settings, profile = hourly
    smooth = data["observed"].rolling(time=24, min_periods=1).mean()  # as the mean of a wide network is
    data = data.assign(observed=smooth)
    sudden = changed(data, "wind_speed", np.s_[80 * 24 + 12 :], lambda w: w * factor)
    with pytest.raises(InputError, match="most stations leapt"):
        check_units(sudden.isel(time=slice(60 * 24, None)), settings, profile)

    onset = np.interp(np.arange(data.sizes["time"]), [80 * 24, 83 * 24], [1, min(factor, 2)])
    monsoon = changed(data, "wind_speed", np.s_[:], lambda w: w * onset[:, None])
    assert check_units(monsoon.isel(time=slice(60 * 24, None)), settings, profile) is None


@pytest.mark.parametrize(
    "name", ["t2m", "Tmax", "t_min", "TX", "soil_temp_10cm", "dew_point", "tmax_c", "T (K)"]
)
def test_temperatures_are_known_by_name(name):
    assert quantity_named(name).is_temperature
