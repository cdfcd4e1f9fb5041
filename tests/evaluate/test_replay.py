from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError, simulate
from stationgcn.config.settings import Settings
from stationgcn.evaluate.backtest.folds import Fold, known_at_start, plan_folds, shown_in
from stationgcn.evaluate.backtest.replay import join, replay
from stationgcn.evaluate.scores import score_table
from stationgcn.model.training import train

TABLES = simulate(6, 120)
START = pd.Timestamp("2024-03-20")
DAY = timedelta(days=1)
TASKS = {"correct": {}, "forecast": {"horizon": "2d"}, "fill": {}}
RIVALS = ["linear", "boosted"]
LEAST_GAIN = 0.2  # share of the best classical baseline's RMSE; the learned methods gain 0.24 to 0.69 here
MOST_LOSS_TO_LINEAR = 0.15  # share of the ridge regression's RMSE; two epochs need not beat it


def settings_of(task="correct", **keys):
    tiny = {"model": {"hidden": 8, "members": 2}, "training": {"epochs": 2}}
    return Settings.parse({"task": task, "target": "temperature", **tiny, **TASKS[task], **keys})


def nudged(rows):
    """The tables with other temperatures in some rows of observations."""
    seen = TABLES.observations
    return replace(TABLES, observations=seen.assign(temperature=seen.temperature + 0.7 * rows))


@pytest.fixture(scope="module", params=TASKS)
def done(request):
    settings = settings_of(request.param)
    replays = [replay(Fold(START, None), edges, TABLES, settings) for edges in (True, False)]
    return settings, replays[0].rows, join(replays, TABLES)


def test_a_fold_predicts_what_train_and_predict_would(done):
    settings, _, result = done
    seen, runs = TABLES.observations, TABLES.forecasts
    past = replace(TABLES, observations=seen[seen.time < START], forecasts=runs[runs.issue_time < START])
    model = train(past, settings).model
    expected = model.predict_tables(shown_in(Fold(START, None), TABLES, model), START)
    pd.testing.assert_frame_equal(result.predictions, expected)


@pytest.fixture(scope="module")
def rmse(done):
    settings, _, result = done
    methods = ["value", *result.training.model.baselines, *RIVALS, "no_edges"]
    assert result.cases[methods].notna().all(axis=None)
    return score_table(result.cases, methods, settings).rmse


@pytest.mark.parametrize("method", ["value", *RIVALS])
def test_each_learned_method_clearly_beats_the_best_classical_baseline(method, done, rmse):
    """A rival whose rows were out of line with the model's would fail here too."""
    _, _, result = done
    best_baseline = rmse[list(result.training.model.baselines)].min()
    assert rmse[method] < (1 - LEAST_GAIN) * best_baseline


def test_the_model_keeps_up_with_the_linear_rival_and_gains_from_its_edges(rmse):
    assert rmse["value"] < (1 + MOST_LOSS_TO_LINEAR) * rmse["linear"]
    assert rmse["value"] < rmse["no_edges"]


def test_what_was_not_yet_known_changes_no_prediction(done):
    settings, rows, result = done
    if settings.task == "fill":  # it may look ahead, but not at what it is scored on
        keys = ["station", "time"]
        unknown = TABLES.observations.set_index(keys).index.isin(result.cases.set_index(keys).index)
        issued = rows.index
    else:
        unknown, issued = TABLES.observations.time > START, rows.index[rows.issue_time == START]
    assert unknown.any() and len(issued)
    again = replay(Fold(START, None), True, nudged(unknown), settings).rows
    pd.testing.assert_frame_equal(again.loc[issued], rows.loc[issued])


def test_held_out_stations_alone_are_scored_and_their_observations_reach_nothing():
    settings, fold = settings_of(), Fold(START, None, ("S2",))
    replays = [replay(fold, edges, TABLES, settings) for edges in (True, False)]
    result = join(replays, TABLES, fold.hold_out)
    assert set(zip(result.cases.station, result.cases.status, strict=True)) == {("S2", "new_station")}
    assert "S2" not in result.training.model.history["site"]["station"]
    again = replay(fold, True, nudged(TABLES.observations.station == "S2"), settings)
    pd.testing.assert_frame_equal(again.rows, replays[0].rows)


@pytest.mark.parametrize(
    ("keys", "observed", "issued"), [({}, 1, 1), ({"delay": "3d", "forecast_delay": "2d"}, 3, 2)]
)
def test_training_waits_for_the_delays(keys, observed, issued):
    past = known_at_start(Fold(START, None), TABLES, settings_of(**keys))
    assert past.observations.time.max() == START - observed * DAY
    assert past.forecasts.issue_time.max() == START - issued * DAY


def test_the_default_delay_of_one_step_holds_between_steps_too():
    past = known_at_start(Fold(START + DAY / 2, None), TABLES, settings_of())
    assert past.observations.time.max() == START - DAY


@pytest.mark.parametrize("seed", range(6))
def test_folds_cover_each_scored_issue_once_and_none_is_empty(seed):
    rng, task = np.random.default_rng(seed), list(TASKS)[seed % 3]
    seen = TABLES.observations[~TABLES.observations.time.between("2024-03-01", "2024-04-05")]
    start, every = pd.Timestamp("2024-02-01") + rng.integers(500) * DAY / 24, int(rng.integers(2, 15)) * DAY
    folds = plan_folds(replace(TABLES, observations=seen), settings_of(task), start, every)
    issues = seen.time
    if task == "correct":
        issues = TABLES.forecasts.issue_time[TABLES.forecasts.time.isin(seen.time)]
    issues = issues[issues >= start]
    inside = np.array([issues.between(fold.start, fold.end or issues.max()) for fold in folds])
    assert (inside.sum(axis=0) == 1).all()
    assert inside.any(axis=1).all()


@pytest.mark.parametrize(
    ("start", "hold_out", "message"),
    [
        ("2030-01-01", (), "no case to score"),
        ("2020-01-01", (), "no observation is known by then"),
        ("2024-03-20", ("S22",), "did you mean 'S2'"),
        ("2024-03-20", tuple(TABLES.stations.station), "no station is left"),
    ],
)
def test_a_backtest_that_cannot_work_is_refused(start, hold_out, message):
    with pytest.raises(InputError, match=message):
        (fold,) = plan_folds(TABLES, settings_of(), pd.Timestamp(start), None, hold_out)
        replay(fold, True, TABLES, settings_of())
