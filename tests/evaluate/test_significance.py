"""The test of significance, on simulated errors whose true scores are known."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from stationgcn.config.settings import Settings
from stationgcn.evaluate.differences import gain_table
from stationgcn.evaluate.significance import estimate_mean

SETTINGS = Settings(task="correct", target="x")
RECORDS, STATIONS = 1000, 4
RIVAL_SPREAD = 1.2  # the model's errors have the standard deviation 1
TRUE_GAIN = {"rmse": RIVAL_SPREAD - 1, "mae": (RIVAL_SPREAD - 1) * np.sqrt(2 / np.pi)}

# Weights on the white noise of the days before, and the lead in days.
ERRORS = {
    "independent days": (np.ones(1), 1),
    "autocorrelation 0.5": (0.5 ** np.arange(30), 1),
    "autocorrelation 0.8": (0.8 ** np.arange(30), 1),
    "overlapping 3-day leads": (np.ones(3), 3),
}


def simulated_cases(days, memory, lead_days, seed=0):
    """Many records. Half of an error's variance is shared by the stations, and half by the two methods."""
    rng = np.random.default_rng(seed)

    def noise(stations):
        white = rng.normal(size=(days + len(memory), RECORDS, stations))
        return signal.lfilter(memory / np.linalg.norm(memory), 1, white, axis=0)[len(memory) :]

    def field():
        return (noise(1) + noise(STATIONS)).ravel() / np.sqrt(2)

    keys = pd.date_range("2024-01-01", periods=days), range(RECORDS), range(STATIONS)
    cases = pd.MultiIndex.from_product(keys, names=["time", "record", "station"]).to_frame(index=False)
    shared = field()
    cases = cases.assign(
        issue_time=cases.time - pd.Timedelta(days=lead_days),
        observed=0.0,
        value=(shared + field()) / np.sqrt(2),
        raw=RIVAL_SPREAD * (shared + field()) / np.sqrt(2),
    )
    return cases[(cases.station == 0) | (rng.random(len(cases)) > 0.2)]  # outages make the days unequal


@pytest.mark.parametrize("days", [14, 30, 365])
@pytest.mark.parametrize("errors", ERRORS)
def test_the_95_percent_interval_holds_the_true_gain_about_that_often(errors, days):
    cases = simulated_cases(days, *ERRORS[errors])
    for score, truth in TRUE_GAIN.items():
        gains = gain_table(cases, ["raw"], SETTINGS, score=score, by="record")
        held = ((gains.gain - truth).abs() < gains.margin).mean()
        print(f"{errors}, {days} days, {score}: {held:.1%}")
        assert (0.93 if days == 365 else 0.87) <= held <= 0.98
        assert gains.sign.equals(np.sign(gains.gain) * (gains.gain.abs() > gains.margin))


def test_a_lasting_difference_under_daily_noise_widens_the_interval():
    slow, daily = np.random.default_rng(0).normal(size=(2, 465, RECORDS))
    slow = signal.lfilter([0.6], [1, -0.8], slow, axis=0)
    assert (estimate_mean((slow + daily)[100:]).sign() == 0).mean() > 0.91


def test_days_that_alternate_get_the_plain_t_interval():
    daily = 0.3 + np.resize([1.0, -1.0], 40)
    low, high = stats.ttest_1samp(daily, 0).confidence_interval()
    assert estimate_mean(daily[:, None]).margin.item() == pytest.approx((high - low) / 2)


@pytest.mark.filterwarnings("error")
def test_series_that_are_constant_short_or_empty_have_a_plain_answer():
    daily = np.tile([0.0, 1, -1, 1, 1, np.nan], (14, 1))
    daily[0, 3] = np.nan
    estimate = estimate_mean(daily, overlap_days=np.array([0, 0, 0, 0, 4, 0]))
    np.testing.assert_array_equal(estimate.sign(), [0, 1, -1, np.nan, np.nan, np.nan])


def test_scoring_does_not_import_torch():
    modules = "stationgcn.evaluate.verdict, stationgcn.operate.alarms"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True
    )
