import numpy as np
import pandas as pd
import pytest
import scores
from scipy import stats

from stationgcn.config.settings import Settings
from stationgcn.distributions.columns import quantile_column
from stationgcn.evaluate.differences import gain_table
from stationgcn.evaluate.scores import CRPS_LEVELS, score_table

PLAIN = Settings(task="correct", target="x", thresholds=(1,))
CIRCULAR = Settings.parse({"task": "correct", "target": "x", "variables": {"x": {"kind": "direction"}}})


def normal_cases(seed=0, *, days=100, spread=1.0, levels=PLAIN.quantiles):
    """Three stations and two leads, with a calibrated normal forecast and a worse `raw`."""
    rng = np.random.default_rng(seed)
    keys = ["a", "b", "c"], pd.date_range("2024-01-01", periods=days), pd.to_timedelta([1, 2], "D")
    cases = pd.MultiIndex.from_product(keys, names=["station", "issue_time", "ahead"]).to_frame(index=False)
    value, miss, extra = spread * rng.normal(size=(3, len(cases)))
    return cases.assign(
        time=cases.issue_time + cases.ahead,
        value=value,
        observed=value + miss,
        raw=value + extra,
        p_above_1=stats.norm.sf(1, value, spread),
        **{quantile_column(level): stats.norm.ppf(level, value, spread) for level in levels},
    )


def test_scores_equal_those_of_the_scores_package():
    cases = normal_cases(levels=(*CRPS_LEVELS, 0.05, 0.95))
    ours, data = score_table(cases, ["value", "raw"], PLAIN), cases.to_xarray()
    for method in ("value", "raw"):
        pair = data[method], data.observed
        counts = scores.categorical.BinaryContingencyManager(
            *(1.0 * (part > 1) for part in pair)
        ).get_counts()
        theirs = {
            "bias": scores.continuous.additive_bias(*pair),
            "mae": scores.continuous.mae(*pair),
            "rmse": scores.continuous.rmse(*pair),
            "hits_1": counts["tp_count"],
            "misses_1": counts["fn_count"],
            "false_alarms_1": counts["fp_count"],
        }
        assert ours.loc[method, list(theirs)].tolist() == pytest.approx(list(map(float, theirs.values())))
    pinball = [
        scores.continuous.quantile_score(data[quantile_column(q)], data.observed, q) for q in CRPS_LEVELS
    ]
    assert ours.loc["value", "crps"] == pytest.approx(2 * np.mean(pinball), rel=1e-5)
    brier = scores.probability.brier_score(data.p_above_1, 1.0 * (data.observed > 1))
    assert ours.loc["value", "brier_1"] == pytest.approx(float(brier))
    assert ours.loc["value", "coverage"] == cases.observed.between(cases.q05, cases.q95).mean()


@pytest.mark.parametrize("levels", [CRPS_LEVELS, (0.05, 0.5, 0.95)])
def test_crps_of_a_normal_forecast_is_within_a_percent_of_the_exact_one(levels):
    cases = normal_cases(levels=levels)
    z = cases.observed - cases.value
    exact = np.mean(z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert score_table(cases, ["value"], PLAIN).loc["value", "crps"] == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_directions_score_the_same_wherever_north_lies(seed):
    cases = normal_cases(seed, spread=15)
    angles = ["value", "raw", "observed", "q05", "q50", "q95"]
    turned = cases.assign(**(cases[angles] + np.random.default_rng(seed).uniform(-40, 40)) % 360)
    expected = score_table(cases, ["value", "raw"], Settings(task="correct", target="x"))
    pd.testing.assert_frame_equal(score_table(turned, ["value", "raw"], CIRCULAR), expected, atol=1e-4)


def test_an_arc_that_passes_the_far_side_of_the_compass_still_covers():
    cases = pd.DataFrame({"value": 10, "q05": 200, "q50": 10, "q95": 195, "observed": [100, 300, 197]})
    assert score_table(cases, ["value"], CIRCULAR).loc["value", "coverage"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("group", ["station", "lead", "month"])
def test_groups_add_up_to_the_whole_on_cases_that_every_method_has(group):
    cases = normal_cases()
    cases.loc[::7, "raw"] = np.nan
    whole, parts = (score_table(cases, ["value", "raw"], PLAIN, by=by) for by in ([], [group]))
    assert whole.cases.tolist() == [cases.raw.count()] * 2
    for method in whole.index:
        part = parts.loc[method]
        assert len(part) > 1
        assert np.average(part.rmse**2, weights=part.cases) == pytest.approx(whole.rmse[method] ** 2)
        assert part.hits_1.sum() == whole.hits_1[method]


def test_a_measurement_equal_to_the_threshold_does_not_exceed_it():
    cases = pd.DataFrame({"value": [0.0], "observed": [0.1]}, dtype=np.float32)
    table = score_table(cases, ["value"], Settings(task="fill", target="x", thresholds=(0.1,)))
    assert table.loc["value", "misses_0.1"] == 0


def test_a_real_gain_is_beyond_chance_at_each_station_unless_the_record_is_too_short():
    cases = normal_cases(days=400)
    gains = gain_table(cases, ["raw"], PLAIN, by="station").loc["raw"]
    errors = score_table(cases, ["value", "raw"], PLAIN, by=["station"]).rmse
    np.testing.assert_allclose(gains.gain, errors["raw"] - errors["value"])
    assert (gains.sign == 1).all()
    assert gain_table(normal_cases(days=6), ["raw"], PLAIN).margin.isna().all()
