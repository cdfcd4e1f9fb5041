"""Nothing can have been observed or issued after now."""

from dataclasses import replace

import pandas as pd

from stationgcn.read.columns.rows import Rows
from stationgcn.read.reading import Reading, listed

DATED_BY = {"observations": "time", "forecasts": "issue_time"}

FAST_CLOCK = pd.Timedelta(minutes=5)  # a logger's clock may be this far ahead of ours
EASTERNMOST_ZONE = pd.Timedelta(hours=14)  # a date with no zone begins there this long before it does in UTC
# Tomorrow's forecasts all come at once, though a fixed lead gives each an issue time of its own.
DAY_AHEAD_FORECASTS = pd.Timedelta(days=1)


def until_now(rows: Rows) -> Rows:
    """Leave out the rows dated after now, and name those that hold a value."""
    reading, frame = rows.reading, rows.frame
    if reading.table not in DATED_BY or not len(frame):
        return rows
    stamps, now = frame[DATED_BY[reading.table]], pd.Timestamp.now("UTC").tz_localize(None)
    if stamps.max() <= now:
        return rows

    is_ahead = stamps > now + _allowance(stamps, reading)
    has_value = frame[list(rows.stated)].notna().any(axis=1)
    if (named := is_ahead & has_value).any():
        stations, last = listed(frame["station"][named].unique()), stamps[named].max()
        reading.count(f"rows dated after now, left out (at {stations}, up to {last} UTC)", named.sum())
        reading.note("times with no zone are UTC; give local ones a `timezone`, or in pandas `tz_localize`")
    kept = ~is_ahead.to_numpy()
    return replace(rows, frame=frame[kept], labels=rows.labels[kept])


def _allowance(stamps: pd.Series, reading: Reading) -> pd.Timedelta:
    """How far after now a sound row may be dated."""
    source = reading.source
    if source.lead is not None and "issue_time" not in reading.roles:
        return DAY_AHEAD_FORECASTS
    if source.timezone is None and stamps.eq(stamps.dt.normalize()).all():
        return EASTERNMOST_ZONE
    return FAST_CLOCK
