"""`verify` and its alarms."""

import json
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from stationgcn.config.settings import Settings
from stationgcn.data.simulation import simulate
from stationgcn.evaluate.cases import with_observations
from stationgcn.flows.predict import predict
from stationgcn.flows.schedule import scheduled
from stationgcn.flows.verify import verify
from stationgcn.model.training import train
from stationgcn.operate.alarms import find_alarms
from stationgcn.operate.summaries import score_summary
from stationgcn.operate.verification import verify_issued

NEW_YEAR, DAY = pd.Timestamp("2025-01-01"), pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def tables():
    return simulate(20, 2 * 366)


@pytest.fixture(scope="module")
def model(tables):
    past = replace(
        tables,
        observations=tables.observations[tables.observations.time < NEW_YEAR],
        forecasts=tables.forecasts[tables.forecasts.issue_time < NEW_YEAR],
    )
    keys = {"task": "correct", "target": "temperature", "model": {"hidden": 16}, "training": {"epochs": 10}}
    return train(past, Settings.parse(keys)).model


def issued_in_the_year(model, tables):
    return with_observations(model.predict_tables(tables, NEW_YEAR, baselines=True), tables, model)


@pytest.fixture(scope="module")
def cases(model, tables):
    return issued_in_the_year(model, tables)


def alarms_on(day, cases, model):
    """Those of a run that has the observations up to `day`."""
    return find_alarms(cases[cases.time <= day], "raw", model.settings)


def shifted(table, rows, by):
    return table.assign(temperature=table.temperature + by * rows)


def test_a_year_of_daily_runs_with_no_change_raises_at_most_one_alarm(cases, model):
    days = pd.date_range(NEW_YEAR, periods=365)
    assert sum(len(alarms_on(day, cases, model)) for day in days) <= 1


@pytest.mark.parametrize(("day", "size"), [(40, 2), (130, -2), (220, 2), (310, -2)])
def test_a_jump_of_two_degrees_raises_the_alarm_within_a_week(tables, model, day, size):
    upgrade = NEW_YEAR + day * DAY
    forecasts = shifted(tables.forecasts, tables.forecasts.issue_time >= upgrade, size)
    cases = issued_in_the_year(model, replace(tables, forecasts=forecasts))

    week = [alarm for late in range(1, 7) for alarm in alarms_on(upgrade + late * DAY, cases, model)]
    assert (week[0].kind, week[0].stations) == ("bias-jump", ())
    assert f"{size:+}"[0] in week[0].message and f"{upgrade + DAY:%Y-%m-%d}" in week[0].message


def test_a_moved_sensor_is_named(tables, model):
    seen = tables.observations
    reported = seen.time[(seen.station == "S07") & (seen.time > NEW_YEAR + 100 * DAY)]
    moved = reported[reported.diff(14) == 14 * DAY].iloc[0] - 7 * DAY  # no outage a week either side
    observations = shifted(seen, (seen.station == "S07") & (seen.time >= moved), 6)
    cases = issued_in_the_year(model, replace(tables, observations=observations))
    week = {(a.kind, a.stations) for late in range(7) for a in alarms_on(moved + late * DAY, cases, model)}
    assert week == {("bias-jump", ("S07",))}


def test_stations_where_correction_does_harm_are_named(cases, model):
    harmed = cases.assign(value=cases.value + 5 * cases.station.isin(["S03", "S11"]))
    (alarm,) = alarms_on(NEW_YEAR + 100 * DAY, harmed, model)
    assert (alarm.kind, sorted(alarm.stations)) == ("harm", ["S03", "S11"]) and "'S11'" in alarm.message


def test_intervals_that_have_lost_their_coverage_raise_an_alarm(cases, model):
    narrow = cases.assign(**{q: cases.q50 + (cases[q] - cases.q50) / 3 for q in ("q05", "q95")})
    assert [alarm.kind for alarm in alarms_on(NEW_YEAR + 100 * DAY, narrow, model)] == ["coverage"]


def test_one_bad_day_and_an_outage_raise_no_alarm(cases, model):
    bust = NEW_YEAR + 100 * DAY
    odd = cases.assign(raw=cases.raw + 8 * (cases.time == bust))
    odd = odd[~odd.time.between(bust + 10 * DAY, bust + 20 * DAY)]
    assert [alarm for late in range(30) for alarm in alarms_on(bust + late * DAY, odd, model)] == []


def test_forecasts_by_a_model_trained_on_their_outcome_do_not_count(tables, model):
    rows = model.predict_tables(tables, NEW_YEAR - 20 * DAY, NEW_YEAR + 5 * DAY, baselines=True)
    verification = verify_issued(rows.assign(trained_until=model.trained_until), tables, model)
    assert verification.cases.time.min() == NEW_YEAR


def test_verify_says_when_the_model_was_trained_on_all_that_it_issued(trained, network):
    network.deliver(trained, 90)
    issued = predict(trained).issued
    network.deliver(trained, 100)
    assert f"{issued} that do not count, since their model was trained on it" in verify(trained).summary


@pytest.mark.parametrize(("size", "shown"), [(1.0, "1.500"), (1e-9, "1.50e-09"), (0.0, "0.000")])
def test_small_scores_keep_their_digits(model, size, shown):
    scores = pd.DataFrame(
        {"bias": 0.0, "mae": size, "rmse": [1.5 * size, 2 * size], "cases": 9}, ["value", "raw"]
    )
    assert shown in score_summary(scores, model.settings, "verified")


def test_verify_scores_what_was_issued_and_logs_it(trained, network, stationgcn, store_of):
    assert "nothing was issued" in verify(trained).summary
    predict(trained, catch_up=True)
    assert "no issued forecast has its observation" in verify(trained).summary
    network.deliver(trained, 110)
    issued = predict(trained, catch_up=True).rows
    forecasts = network.until(110).forecasts  # a later rewrite of the files must not change the past
    shifted(forecasts, True, 1).to_parquet(trained.with_name("forecasts.parquet"))
    status, output, _ = stationgcn("verify", trained, "--report", trained.with_name("report.html"))

    store = store_of(trained)
    (run,) = store.client.search_runs([store.experiment_id], "tags.kind = 'verify'")
    pairs = issued.merge(network.until(110).observations)
    assert (
        status == 0
        and "No alarm." in output
        and "issued forecasts" in trained.with_name("report.html").read_text()
    )
    assert run.data.metrics["cases"] == len(pairs)
    assert run.data.metrics["mae"] == pytest.approx(np.abs(pairs.value - pairs.temperature).mean(), rel=1e-4)
    assert run.data.metrics["mae_raw"] == pytest.approx(
        np.abs(pairs.raw - pairs.temperature).mean(), rel=1e-4
    )
    files = Path(run.info.artifact_uri.removeprefix("file://"))
    for name, count in {"lead": 2, "station": 6}.items():
        assert len(json.loads((files / f"scores_by_{name}.json").read_text())["data"]) == 3 * count


def test_an_alarm_is_an_exit_status_and_an_event(trained, network, stationgcn, prefect_server, wait_for):
    predict(trained, catch_up=True)
    network.deliver(trained, 150)
    forecasts = network.until(150).forecasts
    shifted(forecasts, forecasts.issue_time >= network.day(145), 6).to_parquet(
        trained.with_name("forecasts.parquet")
    )
    predict(trained, catch_up=True)

    status, output, _ = stationgcn("verify", trained)
    assert status == 3 and "ALARM: the raw forecast's bias jumped by +" in output
    query = {"filter": {"event": {"prefix": ["stationgcn.alarm.bias-jump"]}}}
    event, *_ = wait_for(lambda: httpx.post(f"{prefect_server}/events/filter", json=query).json()["events"])
    assert event["resource"]["prefect.resource.id"] == "stationgcn.project.tiny"
    assert event["resource"]["prefect.resource.name"] == "tiny"
    assert "2024-05-26" in event["payload"]["message"]
    assert scheduled("verify", trained, return_state=True).name == "Alarm"
