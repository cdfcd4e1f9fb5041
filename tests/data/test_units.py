"""Units that differ between the two tables in training, or from those of training in prediction."""

import numpy as np
import pytest

from stationgcn.data.unit_mismatch import Mismatch, compare_sides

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
