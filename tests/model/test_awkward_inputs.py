"""Inputs that differ from training in ways that operation brings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError, simulate
from stationgcn.model.training import train

DAY = pd.Timedelta("1D")


def last_run(world):
    return world.past().forecasts.query("issue_time == issue_time.max()")


def test_a_forecast_whose_weather_model_is_lost_widens_its_interval(world):
    model = world.model("forecast")
    usual, lost = (
        world.cases(model.predict_tables(tables, world.cut + 3 * DAY))
        for tables in (world.tables, replace(world.tables, forecasts=None))
    )
    assert lost["width"].mean() > 1.3 * usual["width"].mean()
    assert lost["inside"].mean() > 0.8


def test_a_wild_run_marks_the_forecast_as_extrapolated(world):
    runs = world.tables.forecasts.assign(cloud=lambda rows: rows["cloud"] + 0.9 * (rows["station"] == "S01"))
    rows = world.model("forecast").predict_tables(replace(world.tables, forecasts=runs), world.cut)
    assert (rows.loc[rows["station"] == "S01", "status"] == "extrapolated").mean() > 0.5


def test_a_correction_with_no_observations_for_weeks_keeps_an_honest_interval(world):
    runs = world.tables.forecasts
    cases = world.cases(
        world.model("correct").predict(
            runs[~runs["station"].isin(world.new) & (runs["issue_time"] > world.cut + 20 * DAY)]
        )
    )
    assert set(cases["status"]) == {"stale"}
    assert cases["inside"].mean() > 0.8


def test_a_new_sites_rows_or_one_late_row_erase_no_carried_history(world):
    seen, model = world.tables.observations, world.model("correct")
    month = seen[seen["time"].between(world.cut - 30 * DAY, world.cut - DAY)]
    new_site = month[month["station"] == "S03"].merge(world.tables.stations)
    late = month[month["station"] == "S01"].head(1)
    for extra in (new_site, late):
        pd.testing.assert_frame_equal(
            model.predict(pd.concat([extra, last_run(world)])), model.predict(last_run(world)), atol=1e-3
        )


def test_coordinates_in_rows_move_no_known_station(world):
    model, run = world.model("correct"), last_run(world)
    grid_points = world.tables.stations.assign(elevation=0.0, latitude=lambda rows: rows["latitude"].round(1))
    pd.testing.assert_frame_equal(model.predict(run.merge(grid_points)), model.predict(run))


def test_a_lead_that_training_never_met_is_extrapolated(world):
    model, run = world.model("correct"), last_run(world)
    later = run.assign(time=run["time"] + 5 * DAY)
    usual, untrained = (model.predict(rows)["status"] for rows in (run, later))
    assert (usual == "ok").mean() > 0.8
    assert set(untrained[usual == "ok"]) == {"extrapolated"}


def test_mean_rain_is_unbiased_and_beats_the_raw_forecast_on_a_short_record(world):
    cases = train(simulate(6, 150), world.settings("correct", "rain", training={})).held_out
    assert cases["value"].mean() == pytest.approx(cases["observed"].mean(), rel=0.15)
    assert ((cases["value"] - cases["observed"]) ** 2).mean() < (
        (cases["raw"] - cases["observed"]) ** 2
    ).mean()


def test_tiny_units_are_corrected_as_well_as_usual_ones(world):
    past, errors = world.past(), []
    for unit in (1, 1e-9):
        seen, runs = (
            table.assign(temperature=table["temperature"] * unit)
            for table in (past.observations, past.forecasts)
        )
        cases = train(replace(past, observations=seen, forecasts=runs), world.settings("correct")).held_out
        errors.append(np.abs(cases["value"] - cases["observed"]).mean() / unit)
    assert errors[1] == pytest.approx(errors[0], rel=0.03)


def test_no_step_lies_beyond_the_horizon(world):
    cases = train(
        simulate(3, 300, step="1h", leads=0),
        world.settings("forecast", horizon="150min", variables={}, training={"epochs": 1}),
    ).held_out
    assert (cases["time"] - cases["issue_time"]).max() == pd.Timedelta("2h")


def test_a_centre_exactly_on_the_bound_is_predicted_with_the_errors_it_was_calibrated_with(world):
    """In long spells persistence is the best median, so both stages are dropped and a dry centre is zero."""
    tables, rng = simulate(4, 1000, step="1h", leads=0, outages=0), np.random.default_rng(0)
    rows = tables.observations[["station", "time"]].sort_values(["station", "time"])
    spell = np.cumsum(rng.random(len(rows)) < 0.05)
    amount = (rng.random(len(rows)) < 0.3) * rng.gamma(2, 1.5, len(rows))
    rows["rain"] = (amount[spell] * rng.lognormal(0, 0.2, len(rows))).round(2)
    keys = {"horizon": "1h", "variables": {"rain": {"kind": "precipitation"}}, "thresholds": [0]}
    settings = world.settings(
        "forecast", "rain", **keys, model={"loss": "mae", "hidden": 8}, training={"epochs": 2}
    )
    training = train(replace(tables, observations=rows), settings)
    assert training.chosen["linear_weight"] == training.chosen["network_weight"] == 0
    assert training.held_out.query("persistence == 0")["p_above_0"].mean() < 0.2


@pytest.mark.parametrize("task", ["correct", "forecast", "fill"])
def test_rows_from_the_future_change_nothing_and_are_refused_alone(world, task):
    model, tables = world.model(task), world.past()
    rows = pd.concat([tables.observations.tail(200), tables.forecasts.tail(32)], ignore_index=True)
    a_century = pd.Timedelta(days=36_500)
    future = rows.assign(time=rows["time"] + a_century, issue_time=rows["issue_time"] + a_century)

    pd.testing.assert_frame_equal(model.predict(pd.concat([rows, future])), model.predict(rows))
    with pytest.raises(InputError, match="dated after now"):
        model.predict(future)
