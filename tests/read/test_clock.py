"""Rows dated after now."""

import pandas as pd
import pytest

from stationgcn.config.errors import InputError
from stationgcn.read.sources import latest_time, read_tables
from stationgcn.read.tables import check_tables

DAY = pd.Timedelta(days=1)


def now():
    return pd.Timestamp.now("UTC").tz_localize(None).floor("s")


def observed(times, values=1.0):
    return pd.DataFrame({"station": [f"S{i}" for i in range(len(times))], "time": times, "t": values})


@pytest.mark.parametrize(("ahead", "kept"), [("-1h", 2), ("2min", 2), ("1h", 1), ("29D", 1)])
def test_an_observation_after_now_is_left_out_and_named(ahead, kept):
    tables = check_tables(observations=observed([now() - DAY, now() + pd.Timedelta(ahead)]))
    assert len(tables.observations) == kept
    assert sum("dated after now" in note and "at S1," in note for note in tables.notes) == 2 - kept


def test_a_run_counts_by_its_issue_time_and_not_by_its_valid_time():
    issued = pd.Series([now() - DAY, now() + DAY])
    tables = check_tables(forecasts=observed(issued + 5 * DAY).assign(issue_time=issued))
    assert tables.forecasts["station"].tolist() == ["S0"]


def test_a_plain_date_counts_once_it_has_begun_anywhere():
    today_in_kiritimati = pd.Timestamp.now("Pacific/Kiritimati").tz_localize(None).normalize()
    tables = check_tables(observations=observed([today_in_kiritimati, today_in_kiritimati + 2 * DAY]))
    assert tables.observations["time"].tolist() == [today_in_kiritimati]


def test_all_of_tomorrows_forecasts_are_kept_under_a_fixed_lead(read):
    tomorrow = pd.date_range(now().normalize() + DAY, periods=24, freq="h")
    rows = pd.DataFrame({"station": "A", "valid_time": [*tomorrow, tomorrow[0] + 29 * DAY], "t": 1.0})
    tables = read(rows.to_csv(index=False), table="forecasts", lead="1d")
    assert tables.forecasts["time"].tolist() == tomorrow.tolist()


def test_a_long_frame_may_repeat_its_row_labels():
    rows = observed([now() - DAY, now() + DAY]).rename(columns={"t": "value"})
    tables = check_tables(observations=pd.concat([rows.assign(variable=name) for name in ("t", "u")]))
    assert tables.observations[["station", "t", "u"]].values.tolist() == [["S0", 1.0, 1.0]]


def test_a_wide_file_loses_only_its_future_row(read):
    rows = pd.DataFrame({"time": [now() - DAY, now() + DAY], "A": [1, 2], "B": [3, 4]})
    assert sorted(read(rows.to_csv(index=False), wide="t").observations["t"]) == [1, 3]


def test_rows_that_wait_for_their_values_go_without_a_note():
    tables = check_tables(observations=observed([now() - DAY, now() + DAY], [1.0, None]))
    assert len(tables.observations) == 1 and not tables.notes


def test_local_times_are_kept_once_their_zone_is_given(read):
    text = observed([now() - DAY, now() + pd.Timedelta(hours=8)]).to_csv(index=False)
    assert len(read(text).observations) == 1
    assert len(read(text, timezone="Asia/Seoul").observations) == 2


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_latest_time_is_not_in_the_future(project, suffix):
    yesterday, path = now() - DAY, f"o.{suffix}"
    chosen = project(observations=path)

    getattr(observed([yesterday, now() + DAY]), f"to_{suffix}")(path, index=False)
    assert latest_time(chosen, "observations") == yesterday == read_tables(chosen).observations["time"].max()

    getattr(observed([now() + DAY]), f"to_{suffix}")(path, index=False)
    with pytest.raises(InputError, match="dated after now"):
        latest_time(chosen, "observations")
