"""From tables to arrays: the step, resampling, limits and refusals."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stationgcn import InputError, simulate
from stationgcn.config.settings import Settings
from stationgcn.data.dataset import to_dataset
from stationgcn.data.inference import infer_layout
from stationgcn.read.tables import check_tables
from stationgcn.tasks.registry import task_of

SITE = pd.DataFrame({"station": ["A"], "latitude": 50.0, "longitude": 8.0})
KINDS = {"rain": {"kind": "precipitation"}, "wind_direction": {"kind": "direction"}}
START = pd.Timestamp("2024-01-13")


def settings(**keys):
    return Settings.parse({"task": "fill", "target": "t"} | keys)


def dataset(observations, forecasts=None, stations=SITE, **keys):
    tables, chosen = check_tables(stations, observations, forecasts), settings(**keys)
    return to_dataset(tables, chosen, infer_layout(tables, chosen, main_table=task_of(chosen).main_table))


def at(minutes, **columns):
    return pd.DataFrame(
        {"station": "A", "time": START + pd.to_timedelta(minutes, "min"), "t": 1.0, **columns}
    )


def series(data, name):
    return data["observed"].sel(variable=name).values[:, 0]


def test_gaps_stay_gaps_so_that_lags_are_in_time():
    np.testing.assert_array_equal(
        series(dataset(at([0, 60, 120, 300], t=[1, 2, 3, 4])), "t"), [1, 2, 3, np.nan, np.nan, 4]
    )


def test_faster_observations_are_resampled_by_kind_into_the_step_that_ends_after_them():
    rows = at([30, 60, 90, 120], t=[1, 3, 5, 9], rain=[1, 2, 0, 4], wind_direction=[350, 10, 80, 100])
    data = dataset(rows, step="1h", variables=KINDS)
    assert data.indexes["time"].hour.tolist() == [1, 2]
    assert [series(data, name).tolist() for name in ("t", "rain", "wind_direction")] == [
        [2, 7],
        [3, 4],
        [0, 90],
    ]


def test_a_sum_with_gaps_is_missing_and_an_impossible_value_spoils_no_mean():
    rows = at([10, 20, 30, 40, 50, 60, 70, 80], t=[1, 1, 1, 1, 1, 500, 500, 500], rain=1.0)
    data = dataset(rows, step="1h", variables={"rain": KINDS["rain"], "t": {"max": 100}})
    np.testing.assert_array_equal(series(data, "rain"), [6, np.nan])
    assert series(data, "t").tolist() == [1, 500]


@pytest.mark.parametrize("seed", range(5))
def test_a_step_does_not_depend_on_later_rows(seed):
    rng = np.random.default_rng(seed)
    minutes = np.unique(np.r_[0, 30, 60, 120, rng.integers(121, 900, 60)])
    rows = at(minutes, **{name: rng.uniform(0, 360, len(minutes)) for name in ("t", *KINDS)})
    chosen, whole = settings(step="1h", variables=KINDS), check_tables(SITE, rows)
    layout = infer_layout(whole, chosen)
    trained = to_dataset(whole, chosen, layout)
    for end in (120, 60 * rng.integers(3, 14)):
        early = to_dataset(check_tables(SITE, rows[minutes <= end]), chosen, layout, trained)["observed"]
        xr.testing.assert_equal(early, trained["observed"].sel(time=early["time"]))


@pytest.mark.parametrize(
    ("minutes", "step", "offset"),
    [
        (np.arange(20) * 60 + 53, 60, 53),
        (np.arange(20) * 60 + np.arange(20) ** 2 % 7, 60, 0),
        (np.arange(20) * 1440 + 60 * (5 + (np.arange(20) > 15)), 1440, 360),  # the end of summer time
    ],
)
def test_the_step_is_the_usual_spacing(minutes, step, offset):
    layout = infer_layout(check_tables(SITE, at(minutes)), settings())
    assert (layout.step, layout.offset) == (timedelta(minutes=step), timedelta(minutes=offset))


def test_members_give_a_mean_and_a_spread():
    members = at([60] * 3, issue_time=START, member=[1, 2, 3], t=[350, 0, 10], u=[1, 2, np.nan])
    data = dataset(at([0, 60]), members, task="correct", variables={"t": {"kind": "direction"}})
    assert data["forecast"].values.ravel().tolist() == [0, 1.5]
    assert data["spread"].item() == pytest.approx(10)


def test_the_order_of_rows_and_stations_changes_nothing():
    tables, chosen = simulate(6, 20, members=2), {"task": "correct", "target": "temperature"}
    frames = tables.observations, tables.forecasts, tables.stations
    shuffled = dataset(*(frame.sample(frac=1, random_state=0) for frame in frames), **chosen)
    xr.testing.assert_allclose(shuffled, dataset(*frames, **chosen))


def test_a_code_is_missing_only_where_training_put_it_far_outside_the_values():
    chosen = settings()
    layout = infer_layout(check_tables(SITE, at([0, 60, 120], t=[5, 9999, 7], p=[1003, 999.9, 1010])), chosen)
    data = to_dataset(check_tables(SITE, at([180, 240], t=[999.9, 6], p=[999.9, 9999])), chosen, layout)
    np.testing.assert_allclose(data["observed"].values[..., 0], [[999.9, np.nan], [np.nan, 6]])
    assert "observations: codes far outside the values of t (999.9): 1" in data.attrs["notes"]


def test_empty_columns_and_stations_without_a_place_are_left_out_with_a_note():
    data = dataset(pd.concat([at([0, 60], spare=np.nan), at([0], station="B")]))
    assert data["observed"].shape == (1, 2, 1)
    assert "B" in data.attrs["notes"][0]
    assert "spare" in data.attrs["notes"][1]


def test_prediction_keeps_the_layout_and_adds_stations_to_the_known_ones():
    chosen, trained = settings(), check_tables(SITE.assign(station="03"), at([0, 60], station="03", u=2))
    layout = infer_layout(trained, chosen)
    known = to_dataset(trained, chosen, layout)
    rows = at(
        [120, 120], station=["3", "0"], U=5, extra=1, latitude=[None, 51], longitude=[None, 9], elevation=7
    )
    data = to_dataset(check_tables(None, rows), chosen, layout, known)
    assert data["station"].values.tolist() == ["0", "03"]
    assert data["site"].values.tolist() == [[51, 9, 7], [50, 8, 7]]
    assert data["observed"].values.tolist() == [[[1, 1]], [[5, 5]]]
    with pytest.raises(InputError, match="no column 'u', which the model was trained with"):
        to_dataset(check_tables(None, rows.rename(columns={"U": "u2"})), chosen, layout, known)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observations": at([])}, "no rows"),
        ({"observations": at([0])}, "one time"),
        ({"target": "tt"}, "target 'tt'; .*did you mean 't'"),
        ({"observations": at([0, 60], t=np.nan)}, "'t' has no values"),
        ({"stations": None}, "no latitude and longitude"),
        ({"stations": SITE.assign(station="B")}, r"no station in common .*\(A against B\)"),
        ({"forecasts": at([60], issue_time=START, station="B")}, "no station in common"),
        ({"forecasts": at([6000], issue_time=START)}, "no time in common"),
        ({"observations": at([-40_000_000, 0, 1, 2, 3])}, "no rows between 1947.* and 2024-01-13T00:00"),
        ({"observations": at(np.arange(5) * 100_000), "step": "1s"}, "limit of 5,000,000 steps"),
        ({"forecasts": at(np.arange(2001), issue_time=START)}, "2,001 leads"),
        ({"observations": at(np.cumsum([0, 31, 29, 31, 30, 31]) * 1440)}, "months differ"),
    ],
)
def test_bad_input_is_refused_before_any_large_array(arguments, message):
    with pytest.raises(InputError, match=message):
        dataset(**{"observations": at([0, 60])} | arguments)


def test_messages_name_the_file():
    tables = replace(check_tables(SITE, at([0, 60])), places={"observations": "daily.csv"})
    with pytest.raises(InputError, match=r"daily.csv: no column of numbers for the target 'rain'"):
        infer_layout(tables, settings(target="rain"))
