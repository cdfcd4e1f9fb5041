"""Values that cover an interval: stamps at its start, and totals that keep running."""

import numpy as np
import pandas as pd

from stationgcn.config.schema import format_duration
from stationgcn.read.columns.times import usual_spacing
from stationgcn.read.reading import Reading

RESET_BELOW_SHARE = 0.5  # a total that falls below this share of the last was reset; a smaller fall is noise
LONGEST_GAP_INTERVALS = 3  # a rise across a longer gap has no known time, and is missing


def apply_intervals(rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Stamp each value at the end of its interval, and turn running totals into amounts per interval."""
    source = reading.source
    if reading.table == "stations" or not len(rows) or (source.stamp == "end" and not source.running_totals):
        return rows
    interval = source.interval or usual_spacing(rows)
    if interval is None:
        raise reading.error(
            "one time alone does not show the length of its interval; add, say, `interval: 1h`"
        )
    if source.stamp == "start":
        reading.note(f"times were moved {format_duration(interval)} on, to the end of their interval")
        rows = rows.assign(time=rows["time"] + np.timedelta64(round(interval.total_seconds()), "s"))
    series = [key for key in ("station", "issue_time", "member") if key in rows]
    for name in source.running_totals:
        totals = rows[[*series, "time", name]].dropna().drop_duplicates([*series, "time"], keep="last")
        rows = rows.assign(**{name: _amounts(totals.sort_values("time"), series, name, interval)})
    return rows


def _amounts(totals: pd.DataFrame, series: list[str], name: str, interval: pd.Timedelta) -> pd.Series:
    """How much a running total has risen since the row before. `totals` is sorted by time."""
    total = totals[name]
    before = totals.groupby(series)[["time", name]].shift()
    if "issue_time" in series:  # a run starts from nothing
        return (total - before[name].fillna(0)).clip(lower=0)
    was_reset = total < RESET_BELOW_SHARE * before[name]
    rise = (total - before[name]).mask(was_reset, total).clip(lower=0)
    after_gap = totals["time"] - before["time"] > LONGEST_GAP_INTERVALS * interval
    return rise.mask(after_gap & (rise > 0))
