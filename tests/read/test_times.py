"""Dates, zones, leads and intervals."""

import numpy as np
import pandas as pd
import pytest

from stationgcn import InputError


def stamps(tables, column="time", table="observations"):
    return getattr(tables, table)[column].dt.strftime("%Y-%m-%d %H:%M").tolist()


def one_column(*times):
    return "station;time;t\n" + "".join(f"A;{time};{value}\n" for value, time in enumerate(times))


@pytest.mark.parametrize(
    "time",
    [
        *("2024-01-31 18:00", "2024-01-31T18:00:00.000Z", "2024-01-31 18:00 UTC", "2024-01-31T13:00-05:00"),
        *("2024/1/31 18:00", "31.01.2024 18:00", "1/31/2024 6:00 PM", "1/31/24 18:00", "31 Jan 2024 18:00"),
        *("January 31, 2024 18:00", "2024013118", "202401311800", "20240131T1800Z", "20240131 18:00"),
        *("1706724000", "1706724000000"),
    ],
)
def test_usual_spellings_give_one_time(read, time):
    assert stamps(read(one_column(time))) == ["2024-01-31 18:00"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("date,time", "2024-01-31,24:00"),
        ("Datum,Tijd (UTC)", "31-01-2024,24:00:00"),
        ("YYYYMMDD,HH", "20240131,24"),
        ("date,time", "20240131,2400"),
        ("year,month,day,hour", "2024,2,1,0"),
        ("year,month,day,hour,minute", "2024,1,31,24,0"),
        ("date,time", "2024-02-01,2024-02-01 00:00"),
    ],
)
def test_time_in_several_columns_and_the_end_of_the_day(read, header, cells):
    assert stamps(read(f"station,{header},t\nA,{cells},1\n")) == ["2024-02-01 00:00"]


def test_one_row_settles_day_and_month_for_the_file(read):
    assert stamps(read(one_column("01/02/2024", "13/02/2024")))[0] == "2024-02-01 00:00"
    assert stamps(read(one_column("01/02/2024", "02/13/2024")))[0] == "2024-01-02 00:00"


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (
            ["01/01/2024", "01/02/2024"],
            "line 3: time '01/02/2024' could have day or month first.*time_format",
        ),
        (["13/01/2024", "01/14/2024"], "line 3: .*month first, but other rows"),
        (["24/01/31"], "day or year first"),
        (["2024-01-13", "2024-13-01"], "line 3: time '2024-13-01' is not a time"),
        (["2024-01-13 12:00 CET"], "is not a time"),
        (["12:00"], "is not a time"),
        (["2024"], "is not a time"),
        (["45322.75"], "excel"),
        (["2024-01-13", "9999-12-31"], "line 3: time '9999-12-31' is not between 1700 and 2200"),
    ],
)
def test_doubtful_times_are_never_guessed(read, times, message):
    with pytest.raises(InputError, match=message):
        read(one_column(*times))


@pytest.mark.parametrize(("time", "form"), [("01.02.24 18", "%d.%m.%y %H"), ("45323,75", "excel")])
def test_a_time_format_settles_it(read, time, form):
    assert stamps(read(one_column(time), time_format=form)) == ["2024-02-01 18:00"]


def test_a_zone_applies_only_to_times_that_state_none(read):
    tables = read(one_column("2024-07-01 12:00", "2024-07-01T12:00Z", "2024-07-02"), timezone="UTC+5:30")
    assert stamps(tables) == ["2024-07-01 06:30", "2024-07-01 12:00", "2024-07-01 18:30"]


@pytest.mark.parametrize("order", [1, -1])
def test_local_time_with_a_missing_and_a_doubled_hour(read, order):
    utc = pd.date_range("2024-03-30 23:00", periods=4, freq="h").union(
        pd.date_range("2024-10-26 23:00", periods=4, freq="h")
    )
    local = utc.tz_localize("UTC").tz_convert("Europe/Berlin").strftime("%Y-%m-%d %H:%M")
    rows = [f"{station},{time},{value}\n" for value, time in enumerate(local) for station in "AB"][::order]
    found = read("station,time,t\n" + "".join(rows), timezone="Europe/Berlin").observations
    assert len(found) == 16
    assert (found["time"] == utc[found["t"].astype(int)]).all()


def test_a_time_that_the_clock_skipped_is_counted(read):
    tables = read(one_column("2024-03-31 01:00", "2024-03-31 02:00"), timezone="Europe/Berlin")
    assert stamps(tables) == ["2024-03-31 00:00"]
    assert "observations: rows at a time that the clock skipped: 1" in tables.notes


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("issue_time,time", "2024-01-13,2024-01-14 12:00", {}),
        ("run,lead_hours", "2024-01-13,36", {}),
        ("run,lead (days)", "2024-01-13,1.5", {}),
        ("run,lead", "2024-01-13,36h", {}),
        ("run,lead", "2024-01-13,6", {"lead_unit": "6h"}),
        ("valid_time,lead", "2024-01-14 12:00,1 days 12:00:00", {}),
        ("time", "2024-01-14 12:00", {"lead": "36h"}),
        ("date", "2024-01-13", {"lead": "36h", "columns": {"issue_time": "date"}}),
    ],
)
def test_any_two_of_issue_time_valid_time_and_lead(read, header, cells, options):
    tables = read(f"station,{header},t\nA,{cells},1\n", table="forecasts", **options)
    assert stamps(tables, "issue_time", "forecasts") == ["2024-01-13 00:00"]
    assert stamps(tables, "time", "forecasts") == ["2024-01-14 12:00"]
    assert list(tables.forecasts) == ["station", "issue_time", "time", "t"]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("time", "2024-01-13", "no column 'issue_time'.*a `lead` column, or a fixed `lead"),
        ("run,lead", "2024-01-13,1", "line 2: lead '1' has no unit.*lead_unit"),
        ("date,lead", "2024-01-13,1h", "date could be the issue time or the valid time"),
        ("issue_time,time", "2024-01-14,2024-01-13", "file.csv, line 2: .*before its issue_time.*swapped"),
        ("issue_time,time", "2024-01-14,2042-01-15", "over 400 days"),
    ],
)
def test_forecasts_must_say_when_they_were_issued(read, header, cells, message):
    with pytest.raises(InputError, match=message):
        read(f"station,{header},t\nA,{cells},1\n", table="forecasts")


def test_stamps_at_the_start_move_to_the_end_of_their_interval(read):
    content = one_column("2024-01-13 00:00", "2024-01-13 03:00")
    assert stamps(read(content, stamp="start")) == ["2024-01-13 03:00", "2024-01-13 06:00"]
    assert stamps(read(content, stamp="start", interval="1h")) == ["2024-01-13 01:00", "2024-01-13 04:00"]


def test_running_totals_become_amounts(read):
    totals = {0: 5, 1: 7, 2: 6.9, 3: 0.5, 4: -9999, 5: 1.5, 20: 4, 21: 4}
    rows = "".join(f"A,2024-01-13 {hour:02}:00,{total}\n" for hour, total in totals.items())
    tables = read("station,time,t\n" + rows, running_totals="t")
    np.testing.assert_allclose(tables.observations["t"], [np.nan, 2, 0, 0.5, np.nan, 1, np.nan, 0])


def test_a_forecasts_total_starts_again_with_each_run(read):
    rows = "A,2024-01-13,6h,1\nA,2024-01-13,12h,4\nA,2024-01-14,6h,5\nA,2024-01-14,12h,5\n"
    tables = read("station,run,lead,t\n" + rows, table="forecasts", running_totals="t")
    assert tables.forecasts["t"].tolist() == [1, 3, 5, 0]
