import numpy as np
import pytest
import torch
from scipy import stats

from stationgcn.data.transform import Transform
from stationgcn.distributions.distribution import ErrorQuantiles, ScaledErrors
from stationgcn.distributions.estimation import LEVELS, censored_quantiles
from stationgcn.distributions.logistic import LogisticHead
from stationgcn.network.head import Truth

UNBOUNDED = {"usual": 0, "low": None, "high": None, "censored": False, "training_range": (-50, 50)}
PLAIN = Transform(kind="linear", **UNBOUNDED)
DIRECTION = Transform(kind="circular", **UNBOUNDED | {"low": 0, "high": 360})
RAIN = Transform(kind="root", **UNBOUNDED | {"low": 0, "censored": True})


def normal(centre, spread, transform):
    """Two cases. The second's group has errors twice as large."""
    errors = ErrorQuantiles(LEVELS, stats.norm.ppf(LEVELS) * np.array([[1], [2]]))
    return ScaledErrors(np.full(2, centre), np.full(2, spread), np.arange(2), errors, transform, False)


def loss(name, transform, *, shift, spread, residual):
    truth = Truth(torch.tensor([residual]), first_guess=torch.zeros(1), weight=torch.ones(1))
    return float(LogisticHead(transform, name, 4).loss(torch.tensor([shift, np.log(spread)]), truth))


def test_normal_errors_give_the_normal_distribution():
    ours, exact = normal(10.0, 1.5, PLAIN), stats.norm(10, [1.5, 3])
    np.testing.assert_allclose(ours.mean(), 10)
    np.testing.assert_allclose(ours.quantile(0.9), exact.ppf(0.9))
    np.testing.assert_allclose(ours.exceedance(12), exact.sf(12), atol=1e-4)
    draws = ours.sample(20_000, np.random.default_rng(0))
    np.testing.assert_allclose(draws.mean(axis=0), 10, atol=0.05)
    np.testing.assert_allclose(draws.std(axis=0), [1.5, 3], rtol=0.02)


def test_rain_has_a_chance_of_exactly_zero_and_the_mean_of_its_amounts():
    rain, root = normal(0.5, 1.0, RAIN), stats.norm(0.5, 1)
    assert rain.exceedance(0)[0] == pytest.approx(root.sf(0), abs=1e-4)
    assert rain.exceedance(-1)[0] == 1
    assert rain.quantile(0.2)[0] == 0
    assert rain.mean()[0] == pytest.approx(root.expect(np.square, lb=0), rel=0.02)
    assert (rain.sample(20_000, np.random.default_rng(0))[:, 0] == 0).mean() == pytest.approx(0.309, abs=0.01)


def test_a_directions_quantiles_cross_north_but_never_the_far_side():
    assert normal(350.0, 20.0, DIRECTION).quantile(0.975)[0] == pytest.approx(29.2, abs=0.01)
    assert normal(350.0, 500.0, DIRECTION).quantile(0.975)[0] == pytest.approx(169.9)


@pytest.mark.parametrize(("residual", "transform"), [(1.3, PLAIN), (1.3, RAIN), (0.0, RAIN)])
def test_crps_equals_its_defining_integral(residual, transform):
    grid = np.linspace(-30, 30, 600_001)
    chance = stats.logistic(0.4, 0.7).cdf(grid) * (not transform.censored or grid >= 0)
    expected = np.trapezoid((chance - (grid >= residual)) ** 2, grid)
    assert loss("crps", transform, shift=0.4, spread=0.7, residual=residual) == pytest.approx(
        expected, abs=1e-3
    )


def test_a_direction_misses_the_short_way_round():
    assert loss("mse", DIRECTION, shift=350.0, spread=1, residual=10.0) == 20**2


def test_quantiles_are_recovered_from_values_cut_off_below():
    rng = np.random.default_rng(0)
    values, floors = rng.normal(size=50_000), rng.normal(-0.5, 1, 50_000)
    found = censored_quantiles(np.maximum(values, floors), values < floors)
    np.testing.assert_allclose(np.interp([0.1, 0.5, 0.9], LEVELS, found), [-1.282, 0, 1.282], atol=0.04)
