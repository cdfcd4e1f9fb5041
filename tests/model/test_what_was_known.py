"""A prediction depends on what was known at its issue time, and on nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stationgcn
from stationgcn.model.training import train
from stationgcn.read.tables import Tables

ISSUE = pd.Timestamp("2024-09-15")
DAY = pd.Timedelta("1D")


def assert_same(first, second):
    assert len(first)
    pd.testing.assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True), atol=1e-3)


def disturbed(table, where):
    """Every variable moves, by about a fifth of its standard deviation."""
    rng, values = np.random.default_rng(0), table.select_dtypes("float")
    moves = {name: 0.2 * column.std() * rng.lognormal(0, 0.5, len(table)) for name, column in values.items()}
    return table.assign(**{name: table[name] + move * where for name, move in moves.items()})


@pytest.mark.parametrize(
    ("task", "delay"), [("correct", 0), ("correct", 1), ("correct", 3), ("forecast", 0), ("forecast", 2)]
)
def test_observations_count_from_the_moment_they_are_known_and_no_sooner(world, task, delay):
    model, seen = (
        world.model(task).configured(world.settings(task, delay=f"{delay}d")),
        world.tables.observations,
    )
    usual, later, just_known = (
        model.predict_tables(replace(world.tables, observations=disturbed(seen, where)), ISSUE, ISSUE)
        for where in (0, seen["time"] + delay * DAY > ISSUE, seen["time"] + delay * DAY == ISSUE)
    )
    assert_same(usual, later)
    assert (usual["value"] - just_known["value"]).abs().mean() > 0.005


@pytest.mark.parametrize(("task", "delay"), [("correct", 0), ("forecast", 0), ("forecast", 1)])
def test_runs_not_yet_available_change_nothing(world, task, delay):
    model, runs = (
        world.model(task).configured(world.settings(task, forecast_delay=f"{delay}d")),
        world.tables.forecasts,
    )
    usual, later, available = (
        model.predict_tables(replace(world.tables, forecasts=disturbed(runs, where)), ISSUE, ISSUE)
        for where in (0, runs["issue_time"] + delay * DAY > ISSUE, runs["issue_time"] + delay * DAY == ISSUE)
    )
    assert_same(usual, later)
    assert (usual["value"] - available["value"]).abs().mean() > 0.05


def test_at_lead_zero_the_observation_being_predicted_is_not_used(world):
    past = world.past()
    past = replace(past, forecasts=past.forecasts.assign(issue_time=past.forecasts["issue_time"] + DAY))
    model, issue = train(past, world.settings("correct", delay="0h")).model, world.cut - 9 * DAY
    changed = replace(past, observations=disturbed(past.observations, past.observations["time"] == issue))
    usual, other = (
        model.predict_tables(tables, issue, issue).query("time == issue_time") for tables in (past, changed)
    )
    assert_same(usual, other)


@pytest.mark.parametrize("task", ["correct", "forecast"])
def test_the_latest_issue_alone_equals_the_same_issue_in_a_range(world, task):
    model, tables = world.model(task), world.tables
    seen, runs = tables.observations, tables.forecasts
    known = Tables(tables.stations, seen[seen["time"] <= ISSUE], runs[runs["issue_time"] <= ISSUE])
    assert_same(
        model.predict_tables(known), model.predict_tables(tables, world.cut).query("issue_time == @ISSUE")
    )


@pytest.mark.parametrize("task", ["correct", "forecast"])
def test_nothing_before_the_lookback_is_read(world, task):
    tables = stationgcn.simulate(world.tables.stations, 1000, outages=0.3)
    model = world.model(task)
    since = tables.observations["time"].max() - model.lookback
    seen, runs = (table[table["time"] >= since] for table in (tables.observations, tables.forecasts))
    assert len(seen) < len(tables.observations) / 2
    assert_same(model.predict_tables(Tables(tables.stations, seen, runs)), model.predict_tables(tables))


@pytest.mark.parametrize("task", ["correct", "forecast", "fill"])
def test_the_order_of_rows_stations_and_columns_changes_nothing(world, task):
    past = world.past()
    parts = {name: getattr(past, name) for name in ("observations", "forecasts", "stations")}
    shuffled = {name: table.sample(frac=1, random_state=0).iloc[:, ::-1] for name, table in parts.items()}
    model = stationgcn.fit(**shuffled, **world.settings(task).model_dump())
    rows = pd.concat([past.observations, past.forecasts])
    assert_same(model.predict(rows.sample(frac=1, random_state=1)), world.model(task).predict(rows))


def test_a_model_carries_the_history_that_it_was_trained_with(world):
    past, model = world.past(), world.model("correct")
    run = past.forecasts[past.forecasts["issue_time"] == world.cut - DAY]
    assert_same(model.predict(run), model.predict_tables(past))


def test_passed_observations_replace_the_carried_ones(world):
    past, model = world.past(), world.model("correct")
    run, seen = past.forecasts[past.forecasts["issue_time"] == world.cut - DAY], past.observations
    warmer = seen[seen["time"] > world.cut - 60 * DAY].assign(
        temperature=lambda rows: rows["temperature"] + 1
    )
    change = model.predict(pd.concat([warmer, run]))["value"] - model.predict(run)["value"]
    assert 0.3 < change.mean() < 1.2
