"""Nothing can have been observed or issued after now."""

from dataclasses import replace

import pandas as pd

from stationgcn.read.columns.rows import Rows
from stationgcn.read.reading import listed

DATED_BY = {"observations": "time", "forecasts": "issue_time"}

FAST_CLOCK = pd.Timedelta(minutes=5)  # a logger's clock may be this far ahead of ours
EASTERNMOST_ZONE = pd.Timedelta(hours=14)  # a date with no zone begins there this long before it does in UTC


def until_now(rows: Rows) -> Rows:
    """Leave out the rows dated after now, and name those that hold a value."""
    reading, frame = rows.reading, rows.frame
    if reading.table not in DATED_BY or not len(frame):
        return rows
    stamps, now = frame[DATED_BY[reading.table]], pd.Timestamp.now("UTC").tz_localize(None)
    if stamps.max() <= now:
        return rows

    plain_dates = reading.source.timezone is None and stamps.eq(stamps.dt.normalize()).all()
    is_ahead = stamps > now + (EASTERNMOST_ZONE if plain_dates else FAST_CLOCK)
    has_value = frame[list(rows.stated)].notna().any(axis=1)
    if (named := is_ahead & has_value).any():
        stations, last = listed(frame["station"][named].unique()), stamps[named].max()
        which = f"at {stations}, up to {last:%Y-%m-%d %H:%M} UTC; local times need a `timezone`"
        reading.count(f"rows dated after now, left out ({which})", named.sum())
    kept = ~is_ahead.to_numpy()
    return replace(rows, frame=frame[kept], labels=rows.labels[kept])
