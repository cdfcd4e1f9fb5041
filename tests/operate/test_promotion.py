"""The rule by which the champion's place is earned."""

from dataclasses import replace

import pytest

from stationgcn.config.settings import Settings
from stationgcn.data.simulation import simulate
from stationgcn.model.training import train
from stationgcn.operate.promotion import judge

SMALL = {"target": "temperature", "model": {"hidden": 8, "members": 2}, "training": {"epochs": 5}}


@pytest.fixture(scope="module")
def trainings(network):
    settings = Settings.parse({"task": "correct", **SMALL})
    return {day: train(network.until(day), settings) for day in (100, 102, 140)}


def with_errors_scaled(training, factor):
    rows = training.held_out
    return replace(
        training, held_out=rows.assign(value=rows.observed + factor * (rows.value - rows.observed))
    )


@pytest.mark.parametrize(
    ("factor", "promoted"), [(0.5, True), (1.019, True), (1.021, False), (float("nan"), False)]
)
def test_a_new_model_may_be_two_percent_worse(trainings, network, factor, promoted):
    champion = trainings[100]
    verdict = judge(
        with_errors_scaled(champion, factor), champion.model, champion.held_out, network.until(100)
    )
    assert verdict.promoted is promoted


def test_new_cases_judge_the_champion_by_what_it_predicts_for_them(trainings, network):
    champion, new, tables = trainings[100], trainings[140], network.until(140)
    verdict = judge(new, champion.model, champion.held_out, tables)

    cases = new.held_out[new.held_out.time > network.day(100)].merge(
        champion.model.predict_tables(tables, network.day(90)), on=["station", "issue_time", "time"]
    )
    assert "cases since 2024-04-10" in verdict.reason
    assert verdict.figures == pytest.approx(
        {
            "cases": len(cases),
            "rmse": ((cases.value_x - cases.observed) ** 2).mean() ** 0.5,
            "champion_rmse": ((cases.value_y - cases.observed) ** 2).mean() ** 0.5,
        },
        rel=1e-4,
    )


def test_too_few_new_cases_leave_it_to_the_held_out_ones(trainings, network):
    champion = trainings[100]
    verdict = judge(trainings[102], champion.model, champion.held_out, network.until(102))
    assert "both held out" in verdict.reason and verdict.figures["cases"] > 500


def test_a_model_that_cannot_be_compared_is_not_promoted(trainings, network):
    champion = trainings[100]
    assert not judge(champion, champion.model, None, network.until(100)).promoted


def two_trainings(**keys):
    """On an hourly record less its last day, and on all of it."""
    tables = simulate(5, 400, step="1h", leads=0)
    settings = Settings.parse(SMALL | keys | {"training": {"epochs": 1}})
    earlier = replace(tables, observations=tables.observations.iloc[:-100])
    return train(earlier, settings), train(tables, settings), tables


def test_forecasts_are_judged_by_the_same_rule():
    champion, new, tables = two_trainings(task="forecast", horizon="3h")
    for factor in (0.5, 2):
        verdict = judge(with_errors_scaled(new, factor), champion.model, champion.held_out, tables)
        assert verdict.promoted == (factor < 1) and verdict.figures["cases"] > 1000


def test_fills_are_always_judged_on_the_same_gaps():
    champion, new, tables = two_trainings(task="fill")
    assert "both held out" in judge(new, new.model, new.held_out, tables).reason

    twin = judge(new, new.model, champion.held_out, tables)  # held out were other gaps
    assert "hidden from both" in twin.reason and twin.figures["rmse"] == twin.figures["champion_rmse"]
    part = new.model.part
    calibration = replace(part.calibration, stage_weights=part.calibration.stage_weights + 20)
    spoiled = replace(new.model, parts={"temperature": replace(part, calibration=calibration)})
    assert not judge(replace(new, model=spoiled), champion.model, champion.held_out, tables).promoted
