"""A forecast only ever meets an observation of the same span, in the same units."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

import stationgcn
from stationgcn import InputError
from stationgcn.config.project import load_project
from stationgcn.evaluate.backtest.folds import Fold
from stationgcn.evaluate.backtest.replay import join, replay
from stationgcn.evaluate.cases import with_observations
from stationgcn.model.preparation import prepare
from stationgcn.model.training import train
from stationgcn.operate.inspection import inspect_project
from stationgcn.read.sources import read_tables

HOUR = pd.Timedelta("1h")
WEATHER = stationgcn.simulate(5, 24 * 70, step="1h", leads=0, outages=0)
RUNS = pd.date_range("2024-01-02", periods=66)
RAIN = {"rain": {"kind": "precipitation"}}
DAILY_MINIMUM = {"tmin": {"from": "temperature", "statistic": "min", "period": "1d"}}


def hourly(name):
    """[time, station]"""
    return WEATHER.observations.pivot(index="time", columns="station", values=name)


def perfect(name, spans, statistic="sum", *, runs=RUNS, column=None):
    """Forecasts of what was measured. `spans` gives the hours that each lead covers."""
    parts = []
    for lead, span in spans.items():
        values = hourly(name).rolling(span).agg(statistic).loc[runs + lead * HOUR].round(6)
        rows = values.rename_axis("time").stack().rename(column or name).reset_index()
        parts.append(rows.assign(issue_time=rows["time"] - lead * HOUR))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture
def project_of(tmp_path):
    def write(forecasts, observations=WEATHER.observations, *, seen=(), issued=(), **keys):
        project = {
            "name": "p",
            "task": "correct",
            "model": {"hidden": 8, "members": 2},
            "training": {"epochs": 3},
        }
        tables = {
            "stations": (WEATHER.stations, {}),
            "observations": (observations, seen),
            "forecasts": (forecasts, issued),
        }
        for name, (rows, options) in tables.items():
            if rows is not None:
                rows.to_parquet(tmp_path / f"{name}.parquet")
                project[name] = {"path": f"{name}.parquet", **dict(options)}
        (tmp_path / "p.yml").write_text(yaml.safe_dump(project | keys))
        return load_project(tmp_path / "p.yml")

    return write


def cases_of(project):
    """Predictions of the last ten runs, with the observations that they are verified against."""
    tables = read_tables(project)
    model = train(tables, project.settings).model
    return with_observations(model.predict_tables(tables, RUNS[-10]), tables, model)


def seen_by_the_model(project, table):
    inspect_project(project, project.folder / "seen")
    return pd.read_parquet(project.folder / "seen" / f"{table}.parquet")


SIX_HOURLY = dict.fromkeys([6, 12, 18, 24], 6)
UNEVEN = {1: 1, 2: 1, 3: 1, 6: 3, 9: 3, 12: 3, 18: 6, 24: 6}
TOTALS = {"running_totals": ["rain"]}


@pytest.mark.parametrize(
    ("given", "options", "declared", "expected"),
    [
        pytest.param(SIX_HOURLY, {}, {}, SIX_HOURLY, id="six-hour totals"),
        pytest.param(SIX_HOURLY, {}, {"period": "6h"}, SIX_HOURLY, id="declared"),
        pytest.param(UNEVEN, {}, {}, UNEVEN, id="uneven leads"),
        pytest.param({lead: lead for lead in UNEVEN}, TOTALS, {}, UNEVEN, id="since the run began"),
        pytest.param({6: 6, 7: 7, 8: 8}, TOTALS, {}, {6: 6, 7: 1, 8: 1}, id="late first lead"),
        pytest.param({3: 3, 6: 6, 9: 3, 12: 6}, TOTALS, {}, dict.fromkeys([3, 6, 9, 12], 3), id="buckets"),
        pytest.param(UNEVEN, {}, {"period": "12h"}, {12: 12, 24: 12}, id="finer leads added up"),
        pytest.param({24: 24, 30: 24}, {"interval": "1d"}, {}, {24: 24, 30: 24}, id="rolling totals"),
    ],
)
def test_a_perfect_forecast_of_rain_stays_perfect_beside_hourly_gauges(
    project_of, given, options, declared, expected
):
    variables = {"rain": RAIN["rain"] | declared}
    cases = cases_of(project_of(perfect("rain", given), issued=options, target="rain", variables=variables))
    truth = cases.merge(perfect("rain", expected), how="left")["rain"]
    assert len(cases) == 10 * 5 * len(expected) and truth.mean() > 0.1
    np.testing.assert_allclose(cases["raw"], truth, atol=1e-4)
    np.testing.assert_allclose(cases["observed"], truth, atol=1e-4)
    assert (cases["value"] - truth).abs().mean() < 0.02 * truth.mean()


@pytest.mark.parametrize(
    ("forecasts", "keys"),
    [
        pytest.param(perfect("temperature", {24: 24, 48: 24}, "min", column="tmin"), {}, id="its own column"),
        pytest.param(perfect("temperature", dict.fromkeys(range(1, 50), 1)), {}, id="hourly leads"),
        pytest.param(perfect("temperature", {30: 24}, "min", column="tmin"), {}, id="days that end at six"),
        pytest.param(
            perfect("temperature", dict.fromkeys(range(1, 50), 1)),
            {"day_starts": "07:00+01:00"},
            id="day_starts",
        ),
        pytest.param(
            perfect("temperature", {24: 24}, "min", column="tmin", runs=RUNS.union(RUNS + 12 * HOUR)),
            {},
            id="two runs a day",
        ),
    ],
)
def test_a_perfect_daily_minimum_stays_perfect_beside_hourly_observations(project_of, forecasts, keys):
    cases = cases_of(project_of(forecasts, target="tmin", variables=DAILY_MINIMUM, **keys))
    minimum = hourly("temperature").rolling(24).min().stack().rename("truth").reset_index()
    truth = cases.merge(minimum, how="left")["truth"]
    assert len(cases) >= 50
    np.testing.assert_allclose(cases["value"], truth, atol=0.02)
    if keys:
        assert set(cases["time"].dt.hour) == {6}


def test_each_members_minimum_is_taken_before_their_mean(project_of):
    runs = perfect("temperature", dict.fromkeys(range(1, 25), 1)).assign(temperature=0.0)
    cold_at = {"a": 3, "b": 20}
    members = pd.concat(
        runs.assign(member=m, temperature=-4.0 * (runs["time"].dt.hour == h)) for m, h in cold_at.items()
    )
    rows = seen_by_the_model(project_of(members, target="tmin", variables=DAILY_MINIMUM), "forecasts")
    assert set(rows["tmin"]) == {-4}


def test_a_daily_step_sums_the_forecasts_as_it_does_the_gauges_over_local_days(project_of):
    local = WEATHER.observations.assign(time=WEATHER.observations["time"] + 8 * HOUR)
    forecasts = perfect("rain", dict.fromkeys(range(1, 49), 1))
    project = project_of(
        forecasts, local, seen={"timezone": "UTC+8"}, target="rain", variables=RAIN, step="1d"
    )
    pairs = seen_by_the_model(project, "forecasts").merge(
        seen_by_the_model(project, "observations"), on=["station", "time"]
    )
    assert len(pairs) == 5 * len(RUNS) and set(pairs["time"].dt.hour) == {16}
    np.testing.assert_allclose(pairs["rain_x"], pairs["rain_y"], atol=1e-3)


def test_totals_that_cannot_make_up_a_day_are_refused_with_a_mend_that_works(project_of):
    keys = {"target": "rain", "variables": RAIN, "step": "1d"}
    forecasts = perfect("rain", dict.fromkeys(range(6, 49, 6), 6))
    with pytest.raises(InputError, match=r"no run covers a whole 1d sum of rain.*`day_starts`"):
        inspect_project(project_of(forecasts, day_starts="23:00", **keys))
    assert len(
        seen_by_the_model(project_of(forecasts, day_starts="00:00", **keys), "forecasts")
    ) == 2 * 5 * len(RUNS)


def test_a_total_is_missing_after_a_lead_that_its_run_lacks(project_of):
    totals = perfect("rain", {lead: lead for lead in (1, 2, 3, 4)})
    lacking = totals[~((totals["issue_time"] == RUNS[5]) & (totals["time"].dt.hour == 2))]
    rows = seen_by_the_model(project_of(lacking, issued=TOTALS, target="rain", variables=RAIN), "forecasts")
    assert set(rows.loc[rows["issue_time"] == RUNS[5], "time"].dt.hour) == {1, 4}


def one_station(minutes, **columns):
    return pd.DataFrame({"station": "S1", "time": RUNS[0] + pd.to_timedelta(minutes, "min"), **columns})


def on_the_step(project_of, rows, target, **keys):
    return seen_by_the_model(project_of(None, rows, task="fill", target=target, **keys), "observations")[
        target
    ]


@pytest.mark.parametrize("spacing", [1, 10, 60])
def test_stamps_a_few_seconds_off_belong_to_their_step(project_of, spacing):
    jitter = np.random.default_rng(0).integers(-9, 10, 60) / 60
    rows = one_station(np.arange(60) * spacing + jitter, t=np.arange(60.0))
    assert on_the_step(project_of, rows, "t").tolist() == list(range(60))


@pytest.mark.parametrize(("reports", "is_kept"), [(1, False), (8, False), (9, True)])
def test_a_step_needs_three_quarters_of_its_usual_reports(project_of, reports, is_kept):
    minutes = np.r_[5:65:5, 120 - 5 * np.arange(reports), 125:185:5]
    rows = one_station(minutes, t=np.random.default_rng(0).normal(size=len(minutes)))
    assert on_the_step(project_of, rows, "t", step="1h").notna().tolist() == [True, is_kept, True]


@pytest.mark.parametrize(("amounts", "total"), [([2.0, 5, 6], 6), ([5.0, 2, 1], 8)])
def test_extra_reports_are_subtotals_if_they_rise_and_else_add_up(project_of, amounts, total):
    routine = one_station(np.arange(24) * 60 + 51, rain=0.0)
    wet = [one_station(hour * 60 + np.array([16, 33, 51]), rain=amounts) for hour in (5, 9)]
    rows = pd.concat([routine, *wet]).drop_duplicates("time", keep="last")
    assert on_the_step(project_of, rows, "rain", step="1h", variables=RAIN).sum() == 2 * total


def test_a_backtest_of_fill_hides_reports_and_scores_daily_minima(project_of):
    project = project_of(None, task="fill", target="tmin", variables=DAILY_MINIMUM)
    tables, fold = read_tables(project), Fold(RUNS[45], None)
    cases = join([replay(fold, edges, tables, project.settings) for edges in (True, False)], tables).cases
    minimum = hourly("temperature").rolling(24).min().stack().rename("truth").reset_index()
    cases = cases[cases["time"] <= minimum["time"].max()]  # the last day lacks an hour
    assert 5 < len(cases) < 70
    np.testing.assert_allclose(cases["observed"], cases.merge(minimum, how="left")["truth"], atol=1e-4)


def test_the_tables_are_not_written_over_the_projects_own(project_of):
    project = project_of(None, task="fill", target="temperature")
    with pytest.raises(InputError, match="the project's stations lie there"):
        inspect_project(project, project.folder)


# Units

HOURLY_RUNS = perfect("temperature", {6: 1, 12: 1})
IN_KELVIN = HOURLY_RUNS.assign(temperature=HOURLY_RUNS["temperature"] + 273.15)
CELSIUS, KELVIN = {"units": {"temperature": "degC"}}, {"units": {"temperature": "K"}}


@pytest.mark.parametrize(
    ("keys", "shift"),
    [
        pytest.param({"seen": CELSIUS, "issued": KELVIN}, 0, id="the observations' by default"),
        pytest.param({"issued": KELVIN, "variables": {"temperature": {"units": "°C"}}}, 0, id="declared"),
        pytest.param(
            {"seen": CELSIUS, "issued": KELVIN, "variables": {"temperature": {"units": "K"}}},
            273.15,
            id="in K",
        ),
        pytest.param(
            {"seen": CELSIUS, "issued": KELVIN | {"offset": {"temperature": -273.15}}}, 0, id="not twice"
        ),
    ],
)
def test_both_tables_are_brought_to_the_projects_units(project_of, keys, shift):
    cases = cases_of(project_of(IN_KELVIN, target="temperature", **keys))
    truth = cases.merge(HOURLY_RUNS)["temperature"] + shift
    np.testing.assert_allclose(cases[["value", "raw", "observed"]], np.tile(truth, (3, 1)).T, atol=0.01)


def test_units_are_asked_for_where_a_side_states_none_and_the_two_differ(project_of):
    with pytest.raises(
        InputError,
        match=r"degC}` under `observations` and `units: {temperature: K}` under `forecasts`",
    ):
        inspect_project(project_of(IN_KELVIN, target="temperature"))
    with pytest.raises(InputError, match=r"with `units: {temperature: degC}` under `observations`$"):
        inspect_project(project_of(IN_KELVIN, target="temperature", issued=KELVIN))


def test_what_cannot_be_converted_is_refused_for_a_target_and_kept_for_a_predictor(project_of):
    forecasts = HOURLY_RUNS.assign(humidity=0.004)
    units = {
        "seen": {"units": {"humidity": "%", "temperature": "degC"}},
        "issued": {"units": {"humidity": "kg m-3"}},
    }
    assert set(
        seen_by_the_model(project_of(forecasts, target="temperature", **units), "forecasts")[
            "humidity"
        ].round(4)
    ) == {np.float32(0.004)}
    with pytest.raises(InputError, match="humidity in kg m-3 cannot be converted to %"):
        inspect_project(project_of(forecasts, target="humidity", **units))


def test_a_steady_factor_that_may_be_bias_is_pointed_out_and_not_refused(project_of):
    forecasts = perfect("wind_speed", {6: 1, 12: 1}).assign(wind_speed=lambda rows: 3.4 * rows["wind_speed"])
    assert any(
        "3.4" in note and "learned as bias" in note
        for note in inspect_project(project_of(forecasts, target="wind_speed")).notes
    )


def test_a_model_keeps_its_units_when_a_feed_announces_others(project_of, tmp_path):
    project = project_of(HOURLY_RUNS, target="temperature", seen=CELSIUS)
    train(read_tables(project), project.settings).model.save(tmp_path / "model")
    model = stationgcn.load(tmp_path / "model")
    expected = model.predict_tables(read_tables(project))
    fahrenheit = WEATHER.observations.assign(temperature=WEATHER.observations["temperature"] * 1.8 + 32)
    later = project_of(
        IN_KELVIN, fahrenheit, target="temperature", issued=KELVIN, seen={"units": {"temperature": "F"}}
    )
    pd.testing.assert_frame_equal(
        model.configured(later.settings).predict_tables(read_tables(later)), expected, atol=1e-3
    )
    with pytest.raises(InputError, match="trained on values in degC; train again"):
        model.configured(
            project_of(HOURLY_RUNS, target="temperature", variables={"temperature": {"units": "K"}}).settings
        )


# Bounds


@pytest.mark.parametrize(
    ("name", "change", "declared", "bounds"),
    [
        ("humidity", lambda values: values, {}, (0, 100)),
        ("humidity", lambda values: values / 100, {}, (0, 1)),
        ("humidity", lambda values: values + 3, {}, (0, None)),
        ("humidity", lambda values: values.mask(values.index == 9, 250), {}, (0, 100)),
        ("humidity", lambda values: values, {"max": 105}, (0, 105)),
        ("wind_speed", lambda values: values, {}, (0, None)),
        ("wind_speed", lambda values: values - 5, {}, (None, None)),
        ("temperature", lambda values: values, {}, (None, None)),
    ],
)
def test_known_quantities_are_bounded_unless_the_project_or_the_data_say_otherwise(
    project_of, name, change, declared, bounds
):
    rows = WEATHER.observations.assign(**{name: change(WEATHER.observations[name])})
    project = project_of(None, rows, task="fill", target=name, variables={name: declared})
    variable = prepare(read_tables(project), project.settings).settings.variable(name)
    assert (variable.min, variable.max) == bounds


def test_no_quantile_of_humidity_lies_beyond_saturation():
    tables = replace(WEATHER, observations=WEATHER.observations.head(3000))
    keys = {"task": "forecast", "target": "humidity", "horizon": "12h", "quantiles": [0.001, 0.999]}
    model = stationgcn.fit(tables.observations, None, tables.stations, training={"epochs": 1}, **keys)
    assert model.predict(tables.observations)["q99.9"].max() == 100


@pytest.mark.parametrize(
    ("stated", "mend"),
    [({}, {"offset": {"temperature": -273.15}}), (CELSIUS, KELVIN)],
    ids=["offset", "units"],
)
def test_the_mend_for_a_feed_that_silently_changed_its_units_works(project_of, stated, mend):
    project = project_of(HOURLY_RUNS, target="temperature", seen=stated)
    model = train(read_tables(project), project.settings).model
    expected = model.predict_tables(read_tables(project))
    with pytest.raises(InputError, match=f"forecasts: the units of 'temperature' .*`{next(iter(mend))}"):
        model.predict_tables(read_tables(project_of(IN_KELVIN, target="temperature", seen=stated)))
    mended = read_tables(project_of(IN_KELVIN, target="temperature", seen=stated, issued=mend))
    pd.testing.assert_frame_equal(model.predict_tables(mended), expected, atol=1e-3)


# Networks and runs that are not all alike


def pairs_of(project):
    forecasts, observations = (seen_by_the_model(project, table) for table in ("forecasts", "observations"))
    return forecasts.merge(observations, on=["station", "time"], suffixes=("", "_observed")).dropna()


@pytest.mark.parametrize("slow", [["S1"], ["S1", "S2", "S3", "S4"]])
@pytest.mark.parametrize(("spans", "step"), [(SIX_HOURLY, "1h"), (dict.fromkeys(range(1, 25), 1), "1d")])
def test_hourly_and_six_hourly_gauges_each_meet_their_own_span(project_of, slow, spans, step):
    totals = perfect("rain", SIX_HOURLY).drop(columns="issue_time")
    seen = WEATHER.observations[["station", "time", "rain"]]
    mixed = pd.concat([seen[~seen["station"].isin(slow)], totals[totals["station"].isin(slow)]])
    pairs = pairs_of(project_of(perfect("rain", spans), mixed, target="rain", step=step))
    assert pairs["station"].nunique() == 5
    np.testing.assert_allclose(pairs["rain"], pairs["rain_observed"], atol=1e-3)


def test_a_gauge_that_reports_too_seldom_for_the_period_is_left_out_by_name(project_of):
    totals = perfect("rain", SIX_HOURLY).drop(columns="issue_time").query("station == 'S1'")
    mixed = pd.concat([WEATHER.observations[["station", "time", "rain"]].query("station != 'S1'"), totals])
    project = project_of(perfect("rain", {1: 1, 2: 1}), mixed, target="rain")
    assert set(pairs_of(project)["station"]) == {"S2", "S3", "S4", "S5"}
    assert any("S1 report too seldom for a 1h sum" in note for note in inspect_project(project).notes)


def test_runs_with_another_spacing_and_nothing_at_lead_zero_meet_no_wrong_span(project_of):
    hourly_runs = perfect("rain", dict.fromkeys(range(1, 7), 1))
    slower_runs = perfect("rain", {3: 3, 6: 3}, runs=RUNS + 12 * HOUR)
    at_the_start = perfect("rain", {0: 1}).assign(rain=0.0)
    pairs = pairs_of(project_of(pd.concat([hourly_runs, slower_runs, at_the_start]), target="rain"))
    assert len(pairs) == len(hourly_runs)
    np.testing.assert_allclose(pairs["rain"], pairs["rain_observed"], atol=1e-3)


def test_a_model_reads_a_lone_run_by_its_own_spacing_and_the_restarts_of_training(project_of):
    def lone_run(amounts):
        run = pd.DataFrame({"station": "S1", "issue_time": RUNS[-1], "rain": amounts.values()})
        return run.assign(time=RUNS[-1] + pd.to_timedelta(list(amounts), "h"))

    project = project_of(perfect("rain", {3: 3, 6: 6, 9: 3, 12: 6}), issued=TOTALS, target="rain")
    model = train(read_tables(project), project.settings).model
    never_falls = project_of(lone_run({3: 0.0, 6: 1, 9: 2, 12: 4}), issued=TOTALS, target="rain")
    assert model.predict_tables(read_tables(never_falls, **model.layout.reading))["raw"].tolist() == [
        0,
        1,
        2,
        2,
    ]

    assert model.predict(lone_run(dict.fromkeys(range(1, 13), 1.0)))["raw"].tolist() == [3] * 4
    assert model.predict(lone_run({3: 1.0, 6: 1, 12: 1}))["raw"].tolist() == [1] * 3
    assert model.predict(lone_run({6: 1.0, 12: 1})).empty


def test_rates_and_amounts_meet_over_the_same_span(project_of):
    in_mm_per_hour = {"units": {"rain": "mm/h"}}
    pairs = pairs_of(
        project_of(
            perfect("rain", SIX_HOURLY), target="rain", seen=in_mm_per_hour, issued={"units": {"rain": "mm"}}
        )
    )
    np.testing.assert_allclose(pairs["rain"], pairs["rain_observed"], atol=1e-3)
    np.testing.assert_allclose(
        pairs["rain"].mean(), perfect("rain", SIX_HOURLY)["rain"].mean() / 6, rtol=1e-4
    )


def test_a_daily_extreme_is_not_made_of_one_instant_a_day(project_of):
    with pytest.raises(InputError, match="temperature comes every 1d, too seldom to make tmin"):
        inspect_project(
            project_of(perfect("temperature", {24: 1, 48: 1}), target="tmin", variables=DAILY_MINIMUM)
        )
