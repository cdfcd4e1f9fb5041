"""Faults that users of similar tools report, where only a trained model shows the right behaviour."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stationgcn
from stationgcn import InputError, simulate
from stationgcn.config.project import load_project
from stationgcn.model.training import train
from stationgcn.read.sources import read_tables

TINY = {"model": {"hidden": 8, "members": 2}, "training": {"epochs": 3}}
KINDS = {"rain": {"kind": "precipitation"}, "wind_direction": {"kind": "direction"}}
TABLES = simulate(6, 130, leads=1, start="2024-04-01", outages=0.02)
SPLIT, ISSUE = pd.Timestamp("2024-07-20"), pd.Timestamp("2024-07-30")
ROWS = pd.concat([TABLES.observations, TABLES.forecasts], ignore_index=True)
IS_OBSERVED = ROWS["issue_time"].isna()


def fit(observations=TABLES.observations, stations=TABLES.stations, **settings):
    early = (table[table["time"] < SPLIT] for table in (observations, TABLES.forecasts))
    return stationgcn.fit(*early, stations, **{"task": "correct", "variables": KINDS} | TINY | settings)


@pytest.fixture(scope="module")
def model():
    return fit(target="temperature", delay="2d")


def issue(model, rows):
    predictions = model.predict(rows)
    return predictions[predictions["issue_time"] == ISSUE].reset_index(drop=True)


def test_later_values_change_nothing_fitted_and_the_delay_holds(model):
    before = issue(model, ROWS)
    unknown = IS_OBSERVED & (ROWS["time"] > ISSUE - pd.Timedelta(days=2))
    changed = ROWS.assign(temperature=ROWS["temperature"] + 5 * unknown)
    pd.testing.assert_frame_equal(issue(model, changed), before)
    known = IS_OBSERVED & (ROWS["time"] == ISSUE - pd.Timedelta(days=2))
    assert not issue(model, ROWS.assign(temperature=ROWS["temperature"] + 5 * known)).equals(before)


def test_a_reloaded_model_keeps_its_scales_and_its_checks(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = stationgcn.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(ROWS), model.predict(ROWS))
    assert (loaded.layout, loaded.profile) == (model.layout, model.profile)


@pytest.mark.parametrize(("scale", "shift"), [(1, 273.15), (1.8, 32)], ids=["kelvin", "fahrenheit"])
def test_a_vendors_change_of_units_is_refused(model, scale, shift):
    with pytest.raises(InputError, match="forecasts: the units of 'temperature'"):
        model.predict(
            ROWS.assign(temperature=ROWS["temperature"].where(IS_OBSERVED, lambda t: t * scale + shift))
        )


def test_a_renamed_column_is_refused(model):
    with pytest.raises(InputError, match="no column 'cloud'"):
        model.predict(ROWS.rename(columns={"cloud": "tcc"}))


def test_a_record_storm_is_extrapolated_and_rain_is_never_negative():
    model = fit(target="rain")
    storm = issue(model, ROWS.assign(rain=ROWS["rain"] + 300 * (ROWS["time"] > ISSUE)))
    assert set(storm["status"]) == {"extrapolated"}
    assert (storm["value"] > 100).all()
    assert (model.predict(ROWS)[["value", "q05"]] >= 0).all(axis=None)


def test_a_constant_series_and_a_station_without_elevation_train_normally():
    stations = TABLES.stations.assign(elevation=[np.nan, *TABLES.stations["elevation"][1:]], kind=1)
    constant = TABLES.observations.assign(humidity=80.0, snow=0.0)
    model = fit(constant, stations, task="forecast", target="humidity", horizon="2d")
    np.testing.assert_allclose(model.predict(constant)["value"], 80, atol=0.1)


def test_scattered_gaps_cost_no_windows_and_filled_values_say_so():
    observations = TABLES.observations.sample(frac=0.9, random_state=0)
    filled = fit(observations, task="fill", target="temperature").predict(observations)
    assert len(filled) == 6 * 130
    assert filled["value"].notna().all()
    measured = filled.merge(observations, how="left")["temperature"].notna()
    assert ((filled["status"] == "observed") == measured).all()


def test_long_windows_are_cut_on_demand():
    tables = simulate(20, 1500, step="1h", leads=0)
    settings = {"task": "forecast", "target": "temperature", "horizon": "1h", "window": "1000h"}
    tracemalloc.start()
    try:
        stationgcn.fit(
            tables.observations, None, tables.stations, **settings, **TINY | {"training": {"epochs": 1}}
        )
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    all_windows = 20 * 1500 * 1000 * 5 * 4  # bytes
    assert peak < all_windows / 2


def test_the_seoul_project_gives_the_same_predictions_for_a_semicolon_copy(tmp_path):
    truth = TABLES.observations.rename(columns={"temperature": "Next_Tmax", "humidity": "Next_Tmin"})
    names = {
        "issue_time": "Date",
        "temperature": "LDAPS_Tmax_lapse",
        "cloud": "LDAPS_Tmin_lapse",
        "rain": "Solar radiation",
    }
    sites = TABLES.stations.rename(columns={"latitude": "lat", "longitude": "lon", "elevation": "DEM"})
    table = (
        TABLES.forecasts.rename(columns=names)
        .merge(truth, on=["station", "time"])
        .merge(sites.assign(Slope=1.5))
    )
    project = shutil.copy(Path(__file__).parents[2] / "data" / "seoul.yml", tmp_path)
    predictions = []
    for habits in ({}, {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"}):
        table.drop(columns="time").to_csv(tmp_path / "Bias_correction_ucl.csv", index=False, **habits)
        loaded = load_project(project, ["model.hidden=8", "model.members=2", "training.epochs=3"])
        tables = read_tables(loaded)
        assert list(tables.forecasts)[3:] == ["tmax", "tmin", "Solar radiation"]
        predictions.append(train(tables, loaded.settings).model.predict_tables(tables))
    assert len(predictions[0]) > 0
    pd.testing.assert_frame_equal(*predictions, check_exact=True)
