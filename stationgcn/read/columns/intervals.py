"""Values that cover an interval: stamps at its start, and totals that keep running."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stationgcn.config.schema import format_duration
from stationgcn.read.columns.rows import Rows
from stationgcn.read.columns.times import usual_spacing
from stationgcn.read.reading import Reading
from stationgcn.read.stated import Stated

# A gauge's total
RESET_BELOW_SHARE = 0.5  # one that falls below this share of the last was reset; a smaller fall is noise
LONGEST_GAP_INTERVALS = 3  # a rise across a longer gap has no known time, and is missing
# A forecast's total restarts at a lead where its falls, over all runs and stations, are more than this share
# of the usual total. Packing makes far smaller falls.
RESTART_SHARE = 0.1

NO_TIME = pd.Timedelta(0)


def apply_intervals(rows: Rows) -> Rows:
    """Stamp each value at the end of its interval, and turn running totals into amounts per interval."""
    reading, source = rows.reading, rows.reading.source
    if reading.table == "stations" or not len(rows.frame):
        return rows
    frame, stated = rows.frame.copy(deep=False), dict(rows.stated)
    if source.stamp == "start":
        interval = _interval(rows)
        reading.note(f"times were moved {format_duration(interval)} on, to the end of their interval")
        frame["time"] += np.timedelta64(round(interval.total_seconds()), "s")

    for name, own in rows.stated.items():
        if name in source.running_totals and reading.table == "observations":
            frame[name] = _gauge_amounts(frame, name, _interval(rows))
            stated[name] = replace(own, statistic="sum", period=None)
        elif name in source.running_totals or (_periods_overlap(own) and not reading.literal):
            if not _periods_overlap(own):
                own = _as_total(frame, name, own, reading)
            frame[name], stated[name] = _since_the_lead_before(frame, name, own)
            reading.note(f"{name} runs on from lead to lead; each lead now holds its own part")
        elif source.interval and not own.lead_periods:
            stated[name] = replace(own, period=pd.Timedelta(source.interval))
    return replace(rows, frame=frame, stated=stated)


def _interval(rows: Rows) -> pd.Timedelta:
    interval = rows.reading.source.interval or usual_spacing(rows.frame)
    if interval is None:
        mend = "add, say, `interval: 1h`"
        raise rows.reading.error(f"one time alone does not show the length of its interval; {mend}")
    return pd.Timedelta(interval)


def _with_the_row_before(frame: pd.DataFrame, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that have a value, and the `time` and value of the row before each in its series."""
    series = [key for key in ("station", "issue_time", "member") if key in frame]
    known = frame[[*series, "time", name]].dropna().drop_duplicates([*series, "time"], keep="last")
    known = known.sort_values("time")
    return known, known.groupby(series)[["time", name]].shift()


def _gauge_amounts(frame: pd.DataFrame, name: str, interval: pd.Timedelta) -> pd.Series:
    """How much a running total has risen since the report before."""
    now, before = _with_the_row_before(frame, name)
    was_reset = now[name] < RESET_BELOW_SHARE * before[name]
    rise = (now[name] - before[name]).mask(was_reset, now[name]).clip(lower=0)
    after_gap = now["time"] - before["time"] > LONGEST_GAP_INTERVALS * interval
    return rise.mask(after_gap & (rise > 0))


def _as_total(frame: pd.DataFrame, name: str, stated: Stated, reading: Reading) -> Stated:
    """A forecast's running total starts with its run, and may restart regularly."""
    restarts = _restarts(frame, name) if reading.restarts is None else reading.restarts.get(name)
    leads = pd.TimedeltaIndex((frame["time"] - frame["issue_time"]).unique())
    periods = {lead: lead % restarts or min(restarts, lead) if restarts else lead for lead in leads}
    return replace(stated, statistic="sum", lead_periods=periods, restarts=restarts)


def _restarts(frame: pd.DataFrame, name: str) -> pd.Timedelta | None:
    """How often a forecast's total starts again, judged by the leads after which it falls."""
    now, before = _with_the_row_before(frame, name)
    lead_before = before["time"] - now["issue_time"]
    falls = (before[name] - now[name]).clip(lower=0).groupby(lead_before).mean()
    leads = falls.index[(falls > RESTART_SHARE * now[name].mean()) & (falls.index > NO_TIME)]
    return pd.Timedelta(seconds=np.gcd.reduce(leads.total_seconds().astype(int))) if len(leads) else None


def _periods_overlap(stated: Stated) -> bool:
    """Whether a sum or a mean has the same start at several leads."""
    starts = [lead - period for lead, period in stated.lead_periods.items()]
    return stated.statistic in ("sum", "mean") and len(set(starts)) < len(starts)


def _since_the_lead_before(frame: pd.DataFrame, name: str, stated: Stated) -> tuple[pd.Series, Stated]:
    """Take from each value what the lead before holds. Where a run lacks that lead, it is missing."""
    period = pd.Series(stated.lead_periods).sort_index()  # by lead
    lead = period.index.to_series()
    now, before = _with_the_row_before(frame, name)
    row_lead, row_lead_before = (rows["time"] - now["issue_time"] for rows in (now, before))

    # The lead before is the one that most runs have there, among those with the same start.
    start = lead - period
    usual_before = row_lead_before.groupby(row_lead).median().reindex(lead.index)
    shares_start = usual_before > start
    own_period = lead - usual_before.where(shares_start, start)

    def per_row(by_lead: pd.Series) -> np.ndarray:
        return by_lead.reindex(row_lead).to_numpy()

    earlier_part = before[name].where(row_lead_before == per_row(usual_before))
    earlier_part = earlier_part.where(per_row(shares_start).astype(bool), 0)
    if stated.statistic == "sum":
        own_part = (now[name] - earlier_part).clip(lower=0)  # packing can make a total fall a little
    else:  # mean × period = earlier mean × earlier period + own mean × own period
        earlier_share = per_row((period - own_period) / own_period.where(own_period > NO_TIME))
        own_part = now[name] + (now[name] - earlier_part) * earlier_share
    return own_part, replace(stated, period=None, lead_periods=own_period.to_dict())
