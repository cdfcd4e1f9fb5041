"""Simulated networks on which the right behaviour is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError, fit, simulate
from stationgcn.model.training import train

TASKS = ["correct", "forecast", "fill"]


def later_cases(world, task, target="temperature", **keys):
    """Predictions after training ended. For `fill`, of every seventh row, which is hidden."""
    model = world.model(task, target).configured(world.settings(task, target, **keys))
    tables = world.only(lambda rows: (task != "fill") | (rows.index % 7 > 0))
    predictions = model.predict_tables(tables, world.cut, baselines=True)
    return world.cases(predictions[predictions["status"] != "observed"], target)


@pytest.mark.parametrize("task", TASKS)
def test_each_task_beats_its_baselines_with_honest_intervals(world, task):
    cases = later_cases(world, task)
    for baseline in world.model(task).baselines:
        assert cases["error"].mean() < 0.9 * (cases[baseline] - cases["observed"]).abs().mean()
    assert 0.83 < cases["inside"].mean() < 0.97


def test_weather_that_travels_east_is_forecast_better_with_the_graph(world):
    tables, errors = simulate(20, 700, step="1h", leads=0), []
    for graph in ({}, {"max_neighbours": 0}):
        cases = train(
            tables, world.settings("forecast", horizon="2h", graph=graph, training={"epochs": 3})
        ).held_out
        errors.append((cases["value"] - cases["observed"]).abs().mean())
    assert errors[0] < 0.75 * errors[1]


@pytest.mark.parametrize("task", TASKS)
def test_a_silent_district_gets_sensible_values_and_wider_intervals(world, task):
    trained = world.past().stations
    district, start = trained.nlargest(4, "longitude")["station"], world.cut + pd.Timedelta("30D")
    silent = world.only(lambda rows: ~(rows["station"].isin(district) & (rows["time"] >= world.cut)))
    cases = world.cases(world.model(task).predict_tables(silent, start))
    theirs, usual = cases[cases["station"].isin(district)], later_cases(world, task)
    assert set(theirs["status"]) == {"stale"}
    assert theirs["error"].mean() < 0.4 * theirs["observed"].std()
    assert theirs["width"].mean() > usual.loc[usual["station"].isin(district), "width"].mean()


@pytest.mark.parametrize("task", TASKS)
def test_a_new_site_works_at_once_and_improves_as_its_history_arrives(world, task):
    blind = world.only(lambda rows: ~rows["station"].isin(world.new))
    without = world.cases(world.model(task).predict_tables(blind, world.cut)).query("station in @world.new")
    known = later_cases(world, task).query("station in @world.new")
    assert set(without["status"]) == {"new_station"}
    assert known["status"].mode()[0] == "ok"
    assert known["error"].mean() < without["error"].mean() < 0.5 * without["observed"].std()
    assert known["width"].mean() < without["width"].mean()


def test_a_site_without_coordinates_is_refused_by_name(world):
    with pytest.raises(InputError, match=r"S03.*latitude"):
        world.model("correct").predict(world.tables.forecasts.tail(32))


@pytest.mark.parametrize("task", TASKS)
def test_rain_is_never_negative_and_has_a_real_chance_of_none(world, task):
    cases = later_cases(world, task, "rain", thresholds=[0, 2])
    assert cases[["value", "q05", "q50", "q95"]].min(axis=None) == 0
    assert (cases["q50"] == 0).mean() > 0.4
    assert cases["p_above_0"].mean() == pytest.approx((cases["observed"] > 0).mean(), abs=0.06)
    assert (cases["p_above_0"] >= cases["p_above_2"]).all()


@pytest.mark.parametrize("task", TASKS)
def test_winds_of_350_and_10_degrees_never_give_180(world, task):
    tables, rng = simulate(5, 120), np.random.default_rng(0)
    seen, runs = (
        table.assign(wind_direction=rng.choice([350, 10], len(table)) + rng.integers(-3, 4, len(table)))
        for table in (tables.observations, tables.forecasts)
    )
    tables = replace(tables, observations=seen, forecasts=runs)
    model = train(tables, world.settings(task, "wind_direction", training={"epochs": 3})).model
    numbers = model.predict_tables(tables, "2024-01-10")[["value", "q05", "q95"]].to_numpy()
    assert ((numbers >= 0) & (numbers <= 360)).all()
    assert np.minimum(numbers, 360 - numbers).max() < 45


def test_quantiles_never_cross_stay_in_bounds_and_agree_with_the_chances(world):
    levels = [0.025, 0.05, 0.3, 0.5, 0.95]
    cases = later_cases(world, "forecast", "humidity", quantiles=levels, thresholds=[70, 100])
    quantiles = cases[["q02.5", "q05", "q30", "q50", "q95"]].to_numpy()
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.max() == 100
    assert (cases["p_above_100"] == 0).all()
    for level, quantile in zip(levels, quantiles.T, strict=True):
        assert ((cases["p_above_70"] - (1 - level)) * (quantile - 70) >= -1e-3).all()


def test_intervals_follow_the_errors_seen_lately(world):
    seen = world.tables.observations
    noise = np.random.default_rng(0).normal(0, 3, len(seen)) * (seen["time"] >= world.cut)
    tables = replace(world.tables, observations=seen.assign(temperature=seen["temperature"] + noise))
    start = world.cut + pd.Timedelta("40D")
    cases = world.model("correct").predict_tables(tables, start).merge(tables.observations)
    assert cases["temperature"].between(cases["q05"], cases["q95"]).mean() > 0.75


def test_fill_gives_every_station_at_every_step_and_measurements_untouched(world):
    seen = world.past().observations.assign(temperature=lambda rows: rows["temperature"] * (1 + 1e-9))
    seen = seen[~seen["time"].between("2024-03-01", "2024-03-20")]
    filled = world.model("fill").predict(seen)
    assert len(filled) == 14 * len(pd.date_range(seen["time"].min(), seen["time"].max()))
    assert filled["value"].notna().all()
    kept = filled.merge(seen).query("status != 'replaced'")
    assert len(kept) == (filled["status"] == "observed").sum() > 0.99 * len(seen)
    assert (kept[["value", "q05", "q95"]].to_numpy() == kept[["temperature"]].to_numpy()).all()
    width = (filled["q95"] - filled["q05"])[filled["status"] != "observed"]
    blackout = filled["time"].between("2024-03-03", "2024-03-18")
    assert width[blackout].mean() > 2 * width[~blackout].mean()


@pytest.mark.parametrize("task", ["forecast", "fill"])
def test_intervals_hold_while_the_whole_network_is_silent(world, task):
    silent = world.only(lambda rows: rows["time"].dt.day.mod(15).between(1, 5))
    cases = world.cases(world.model(task).predict_tables(silent, "2024-02-01"))
    assert cases.loc[cases["time"].dt.day.mod(15) > 7, "inside"].mean() > 0.75


def test_fill_replaces_an_impossible_value_and_says_so(world):
    seen = world.past().observations.copy()
    seen.loc[seen.index[500], "humidity"] = 140
    row = world.model("fill", "humidity").predict(seen).merge(seen.iloc[[500]]).iloc[0]
    assert row["status"] == "replaced"
    assert row["value"] <= 100


@pytest.mark.parametrize("loss", ["mae", "crps"])
def test_other_losses_correct_too(world, loss):
    cases = train(world.past(), world.settings("correct", model={"hidden": 16, "loss": loss})).held_out
    assert (cases["value"] - cases["observed"]).abs().mean() < 0.7 * (
        cases["raw"] - cases["observed"]
    ).abs().mean()
    assert (cases["value"] == cases["q50"]).all() == (loss == "mae")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("stations", [1, 3])
def test_one_station_or_several_at_one_spot_work(task, stations):
    sites = pd.DataFrame({"station": list("abc")[:stations], "latitude": 50.0, "longitude": 8.0})
    tables = simulate(sites, 60, members=3)
    keys = {"task": task, "target": "temperature", "horizon": "1d", "training": {"epochs": 1}}
    model = fit(tables.observations, tables.forecasts, sites, **keys)
    predictions = model.predict(pd.concat([tables.observations, tables.forecasts]))
    assert predictions["value"].between(-15, 25).all()
    assert (predictions["q05"] <= predictions["q95"]).all()
    assert predictions["station"].nunique() == stations


def test_a_record_too_short_to_hold_anything_out_is_refused(world):
    with pytest.raises(InputError, match="longer record"):
        train(simulate(3, 3), world.settings("correct"))
