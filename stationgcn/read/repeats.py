"""The one rule for rows that share a key.

They are revisions, and the last value holds. But where many keys repeat and a column of labels tells the
rows apart, they are different things, such as two instruments, and the user must say what is meant.
"""

import calendar
import re

import numpy as np
import pandas as pd

from stationgcn.read.columns.cells import as_text, coded
from stationgcn.read.reading import Reading, listed

MOST_REVISED = 0.01  # share of the keys; more with different values is a pattern, not a few corrections
LEAST_TOLD_APART = 0.5  # share of the repeats that a column must explain; two columns may do so together
# A station has about as many labels as a key has rows, and uses each again. Any other column is a measurement
# or a time stamp.
MOST_LABELS_PER_ROW = 2
LEAST_USES = 2

# When the world's clocks change.
CLOCK_CHANGE_MONTHS = (3, 4, 9, 10, 11)
CLOCK_CHANGE_HOURS = (1, 2, 3)

_MOST_KEY_CODES = 2**61  # leaves room below the largest int64
_CLOCK_TIME = re.compile(r"\d\d?:\d\d(:\d\d)?")
_HOUR_WORD = re.compile(r"hour|hr|time|tid|stunde|heure|hora|uur", re.I)


def merge_repeats(
    rows: pd.DataFrame, keys: list[str], labels: pd.DataFrame, reading: Reading
) -> pd.DataFrame:
    """One row per key. Of the values given for one key, the last that is not missing holds."""
    code = _key_codes(rows, keys)
    ordered = code if (code[1:] > code[:-1]).all() else np.sort(code)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeats):
        return rows
    repeated = pd.Series(code).isin(repeats).to_numpy()
    groups = rows[repeated].groupby(keys, sort=False, dropna=False)
    first, last = groups.first(), groups.last()
    conflicts = last[(first.ne(last) & last.notna()).any(axis=1)].reset_index()
    reading.count("rows merged with another of the same key", len(repeats))
    reading.count("keys given with different values, of which the last holds", len(conflicts))

    if len(conflicts) and not reading.source.timezone and is_clock_change(conflicts["time"]).all():
        hours = listed(conflicts["time"].dt.floor("h").unique())
        reading.doubt(f"the hour {hours} comes twice, as in local time; if times are local, set `timezone`")
    if len(conflicts) > MOST_REVISED * (len(rows) - len(repeats)) and not reading.source.repeats:
        _object_if_told_apart(code[repeated], rows["station"][repeated], labels[repeated], reading)
    return pd.concat([rows[~repeated], last.reset_index()], ignore_index=True)


def is_clock_change(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    """Whether each lies early on a Sunday of a month in which clocks change."""
    times = pd.DatetimeIndex(times)
    on_sunday = times.day_of_week == calendar.SUNDAY
    return on_sunday & times.hour.isin(CLOCK_CHANGE_HOURS) & times.month.isin(CLOCK_CHANGE_MONTHS)


def _key_codes(rows: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """One integer for all of a row's keys, since integers sort fast."""
    code, size = np.zeros(len(rows), np.int64), 1
    for key in reversed(keys):
        codes, cells = coded(rows[key])
        if size * len(cells) > _MOST_KEY_CODES:
            code, size = pd.factorize(code)[0], len(rows)
        code *= len(cells) + 1
        code += codes
        size *= len(cells) + 1
    return code


def _object_if_told_apart(
    key: np.ndarray, station: pd.Series, labels: pd.DataFrame, reading: Reading
) -> None:
    """All arguments run along the rows whose key repeats."""
    rows_per_key = pd.Series(key).value_counts()
    told_apart = {}
    for name, column in labels.items():
        if pd.api.types.is_float_dtype(column) and (column.dropna() % 1 != 0).any():
            continue
        label = pd.Series(pd.factorize(column.astype(str))[0])
        at_stations = label.groupby(station.to_numpy()).nunique()
        are_few = at_stations.max() <= MOST_LABELS_PER_ROW * rows_per_key.max()
        if are_few and len(key) >= LEAST_USES * at_stations.sum():
            further_keys = label.groupby(key).nunique().sum() - len(rows_per_key)
            told_apart[str(name)] = further_keys / (len(key) - len(rows_per_key))
    best = max(told_apart, key=lambda name: told_apart[name], default=None)
    if best is not None and told_apart[best] >= LEAST_TOLD_APART:
        values = [as_text(value) for value in labels[best].dropna().unique()]
        mends = f"{_mend_by_columns(best, values, reading)}, `where: {{{best}: {values[0]!r}}}` to choose one"
        reading.object_to(
            f"rows with the same station and time differ, and {best!r} ({listed(values, 4)}) tells them "
            f"apart; give {mends}, or `repeats: last` if the later row is to hold"
        )


def _mend_by_columns(name: str, values: list[str], reading: Reading) -> str:
    """The `columns` that makes the label a part of the key."""
    is_hour = bool(_HOUR_WORD.search(name)) and all(value.isdigit() for value in values)
    if is_hour or all(map(_CLOCK_TIME.fullmatch, values)):
        role, purpose = "time", "if it is the hour"
    elif reading.table == "forecasts":
        return f"`columns: {{member: {name}}}` to average them as an ensemble"
    else:
        role, purpose = "station", "to keep each as a station"
    return f"`columns: {{{role}: [{', '.join([*reading.roles.get(role, ['NAME']), name])}]}}` {purpose}"
