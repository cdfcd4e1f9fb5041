"""With hourly steps, six-hourly runs and unequal delays, nothing that comes later changes an issue.

Every variable is disturbed, in every way: other values, spikes, stuck sensors and missing rows.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from stationgcn import simulate
from stationgcn.config.settings import Settings
from stationgcn.model.training import train

HOUR = pd.Timedelta("1h")
TABLES = simulate(8, 900, step="1h", leads=15, issue_every=6, members=2, outages=0.1)
OBSERVED = ["temperature", "humidity", "wind_speed", "wind_direction", "rain"]
PREDICTORS = ["temperature", "cloud", "wind_speed", "wind_direction", "rain"]
TRAINED_UNTIL, ISSUE = pd.Timestamp("2024-01-28"), pd.Timestamp("2024-02-02 12:00")
OBSERVATION_DELAY = pd.Timedelta("90min")
RUN_DELAYS = {"correct": 0 * HOUR, "forecast": 4 * HOUR}  # `correct` issues at the run's own time


@cache
def model_of(task, target="temperature"):
    seen, runs = TABLES.observations, TABLES.forecasts
    past = replace(
        TABLES,
        observations=seen[seen["time"] < TRAINED_UNTIL],
        forecasts=runs[runs["issue_time"] < TRAINED_UNTIL],
    )
    settings = {
        "task": task,
        "target": target,
        "horizon": "5h",
        "delay": OBSERVATION_DELAY,
        "forecast_delay": RUN_DELAYS[task],
        "variables": {"rain": {"kind": "precipitation"}, "wind_direction": {"kind": "direction"}},
        "model": {"hidden": 8, "members": 2},
        "training": {"epochs": 5},
    }
    return train(past, Settings.parse(settings)).model


def known_from(task, table):
    rows = getattr(TABLES, table)
    return (
        rows["time"] + OBSERVATION_DELAY if table == "observations" else rows["issue_time"] + RUN_DELAYS[task]
    )


def disturbed(table, where, variables, how="shifted"):
    rows, rng = getattr(TABLES, table).copy(), np.random.default_rng(0)
    values = rows.loc[where, variables]
    if how == "missing":
        return rows[~where | (rng.random(len(rows)) < 0.5)]
    rows.loc[where, variables] = {
        "shifted": values + rng.uniform(0.2, 0.6, values.shape) * rows[variables].std().to_numpy(),
        "spiky": values + 200 * (rng.random(values.shape) < 0.05),
        "stuck": rows[variables].mask(where).groupby(rows["station"]).ffill()[where],
    }[how]
    return rows


def inputs_and_rows(model, **tables):
    """Those of the issue, from a range that also holds later issues, as a backtest's does."""
    tables = replace(TABLES, **tables)
    task = model.task_on(tables)
    samples = task.samples(ISSUE.to_datetime64(), (ISSUE + 48 * HOUR).to_datetime64())
    inputs = task.cut(samples, model.part.features).inputs[samples.issue_time == ISSUE]
    rows = model.predict_tables(tables, ISSUE, ISSUE + 48 * HOUR, baselines=True).query(
        "issue_time == @ISSUE"
    )
    assert len(rows) >= 40
    return inputs, rows


@pytest.mark.parametrize("how", ["shifted", "spiky", "stuck", "missing"])
@pytest.mark.parametrize("target", ["temperature", "rain", "wind_direction"])
@pytest.mark.parametrize("task", ["correct", "forecast"])
def test_what_was_not_yet_known_changes_no_input_and_no_row(task, target, how):
    model = model_of(task, target)
    later = {
        table: disturbed(table, known_from(task, table) > ISSUE, variables, how)
        for table, variables in (("observations", OBSERVED), ("forecasts", PREDICTORS))
    }
    (inputs, rows), (other_inputs, other_rows) = inputs_and_rows(model), inputs_and_rows(model, **later)
    np.testing.assert_allclose(other_inputs, inputs, atol=1e-4, rtol=1e-5)
    pd.testing.assert_frame_equal(other_rows, rows, atol=1e-3)


@pytest.mark.parametrize(
    ("table", "variable"),
    [*(("observations", name) for name in OBSERVED), *(("forecasts", name) for name in PREDICTORS)],
)
@pytest.mark.parametrize("task", ["correct", "forecast"])
def test_the_newest_known_value_of_every_variable_does_count(task, table, variable):
    known = known_from(task, table)
    newest = disturbed(table, known == known[known <= ISSUE].max(), [variable])
    (inputs, _), (other_inputs, _) = (
        inputs_and_rows(model_of(task)),
        inputs_and_rows(model_of(task), **{table: newest}),
    )
    assert np.abs(other_inputs - inputs).max() > 0.01
