import numpy as np
import pandas as pd
import pytest

from stationgcn.config.settings import GraphSettings, Settings, Variable
from stationgcn.data.transform import choose_transform
from stationgcn.features.fill.analysis import analyse
from stationgcn.features.fill.kriging import kriging_weights
from stationgcn.features.neighbours import Neighbours
from stationgcn.features.situation import Samples
from stationgcn.graph.stations import link_stations
from stationgcn.model.preparation import choose_transforms, link, pose_task, prepare
from stationgcn.read.tables import check_tables
from stationgcn.tasks.examples import time_folds

SITE = pd.DataFrame({"station": ["a"], "latitude": [50.0], "longitude": [8.0]})


def windows_of(observations, forecasts=None, **keys):
    data = prepare(check_tables(SITE, observations, forecasts), Settings(target="t", **keys))
    task = pose_task(choose_transforms(data, link(data)), data.settings)
    return task.cut(task.samples(), features=())


def test_the_running_bias_starts_from_nothing_and_reaches_a_constant_error():
    time, raw = pd.date_range("2024-01-01", periods=100), np.random.default_rng(0).normal(size=100)
    rows = pd.DataFrame({"station": "a", "time": time, "t": raw})
    forecasts = rows.assign(issue_time=time - pd.Timedelta("1D"))
    added = (
        windows_of(rows.assign(t=raw + 2), forecasts, task="correct").background.first_guess[:, 0, 0] - raw
    )
    np.testing.assert_allclose(added[:2], 0, atol=1e-6)  # a day's lead and a day's delay
    assert added[2] > 1
    assert added[-1] == pytest.approx(2, abs=0.01)


def test_persistence_and_yesterday_are_taken_by_time_and_not_by_row():
    rows = pd.DataFrame(
        {"station": "a", "time": pd.date_range("2024-01-01", periods=96, freq="h"), "t": range(96)}
    )
    baselines = windows_of(rows.drop(range(80, 85)), task="forecast", horizon="2h").baselines
    assert baselines["persistence"][-1, 0].tolist() == pytest.approx([95, 95])
    assert baselines["yesterday"][-1, 0].tolist() == pytest.approx([72, 73])


@pytest.mark.parametrize("seed", range(3))
def test_kriging_weights_are_a_mean_of_other_stations_with_a_record(seed):
    rng = np.random.default_rng(seed)
    graph = link_stations(rng.uniform([45, 5, 0], [47, 8, 900], (30, 3)), GraphSettings())
    values = np.where(rng.random((200, 30)) < 0.3, np.nan, rng.normal(size=(200, 30))).astype(np.float32)
    values[:, :5] = np.nan
    weights = kriging_weights(values, graph).toarray()
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert weights.min() >= 0
    assert not weights[:, :5].any()
    assert not weights.diagonal().any()


def test_a_gap_follows_the_neighbours_at_the_stations_own_offset():
    rng = np.random.default_rng(0)
    graph = link_stations(rng.uniform([50, 8, 0], [50.3, 8.3, 0], (6, 3)), GraphSettings())
    truth = (rng.normal(size=(300, 1)) + np.arange(6)).astype(np.float32)
    values = truth.copy()
    values[100:140, 5] = np.nan
    np.testing.assert_allclose(analyse(values, Neighbours(graph), 24).complete, truth, atol=0.1)


def test_only_amounts_crowded_against_zero_are_rooted():
    rng = np.random.default_rng(0)
    pm25, kelvin, celsius = rng.lognormal(3, 1, 999), 270 + rng.lognormal(1, 1, 999), rng.normal(5, 8, 999)
    scales = [choose_transform(values, Variable()) for values in (pm25, kelvin, celsius)]
    assert [(scale.kind, scale.low) for scale in scales] == [("root", 0), ("linear", None), ("linear", None)]


@pytest.mark.parametrize("horizon", [1, 5, 24])
def test_no_valid_time_is_a_target_in_two_folds(horizon):
    issues = np.datetime64("2024-01-01T00:00:00") + np.arange(900) * np.timedelta64(3600, "s")
    samples = Samples(issues, issues[:, None] + np.arange(1, horizon + 1) * np.timedelta64(3600, "s"))
    folds = time_folds(samples, 4)
    times = [np.unique(samples.valid_time[folds == fold]) for fold in range(4)]
    assert min(map(len, times)) > 200
    assert len(np.unique(np.concatenate(times))) == sum(map(len, times))
