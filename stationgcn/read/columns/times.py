"""From dates as people write them to UTC."""

import re
import unicodedata

import numpy as np
import pandas as pd

from stationgcn.read.columns.cells import distinct
from stationgcn.read.columns.names import LEAD_UNITS, plain
from stationgcn.read.reading import Reading

EARLIEST, LATEST = np.datetime64("1700-01-01"), np.datetime64("2200-01-01")
LAST_SHORT_YEAR = 68  # two digits up to this mean 20xx and later ones 19xx, as in POSIX
EXCEL_DAY_OF_1970 = 25569  # a spreadsheet's number for 1 January 1970
SECONDS_PER_DAY = 86400
LARGEST_TIME_S, LARGEST_LEAD_S = 1e12, 1e10  # larger numbers are refused before they can overflow
SPACING_SAMPLE_STATIONS = 50  # at most; it bounds the time that `usual_spacing` takes

_COMPACT = re.compile(r"((?:1[89]|2[01])\d\d)(\d\d)(\d\d)(?:[T_ -]?(\d\d)(\d\d)?(\d\d)?)?(?=Z?$| \d\d?:)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?![\d:])")
_UNIX = re.compile(r"\d{9}|1\d{9}|1\d{12}")
_ZONED = re.compile(r"[T ]\d.*(Z|[-+]\d\d(:?\d\d)?)$")
_END_OF_DAY = re.compile(r"(?<=[T ])24(?=(:?00){0,2}(Z|[-+][\d:]+)?$)")


def parse_times(columns: list[pd.Series], series: list[pd.Series], reading: Reading) -> np.ndarray:
    """UTC to the second, NaT where empty. `series` tells apart the rows that may share a time."""
    first = columns[0]
    if len(columns) == 1 and pd.api.types.is_datetime64_any_dtype(first):
        stamps = pd.DatetimeIndex(first)
        without_zone = stamps.tz_convert(None) if stamps.tz else stamps
        times = without_zone.to_numpy().astype("datetime64[s]", copy=False)
        local = np.full(len(times), stamps.tz is None)
    else:
        codes, rows = distinct(*columns)
        times, local = _from_text(_joined(rows, reading), codes, first, reading)
    reading.refuse(first, (times < EARLIEST) | (times >= LATEST), "is not between 1700 and 2200; mend it")
    if reading.source.zone and local.any():
        times = np.where(local, _to_utc(times, series, reading), times)
    return times


def parse_leads(column: pd.Series, reading: Reading) -> np.ndarray:
    """Durations from timedeltas, text such as `12h`, or numbers whose unit is stated."""
    if pd.api.types.is_timedelta64_dtype(column):
        return column.to_numpy().astype("timedelta64[s]")
    codes, rows = distinct(column)
    texts = pd.Series([text.replace(",", ".") for (text,) in rows])
    numbers = pd.to_numeric(texts, errors="coerce")
    suffix = re.sub(r"^(leadtime|lead|forecast)", "", plain(str(column.name)))
    unit = reading.source.lead_unit or LEAD_UNITS.get(suffix)
    if unit is None:
        reading.refuse(
            column, (numbers.abs() > 0).to_numpy()[codes], "has no unit; add, say, `lead_unit: 1h`"
        )
    spelled = pd.to_timedelta(
        texts.str.replace(r"d$", "D", regex=True).where(numbers.isna()), errors="coerce"
    )
    seconds = (numbers * pd.Timedelta(unit or 0).total_seconds()).fillna(spelled.dt.total_seconds())
    unread = ~(seconds.abs() < LARGEST_LEAD_S) & (texts != "")
    reading.refuse(column, unread.to_numpy()[codes], "is not a duration; write it like 12 or 12h")
    return seconds.round().to_numpy().astype("timedelta64[s]")[codes]


def of_some_stations(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of enough stations to show how the network reports."""
    station, ids = pd.factorize(rows["station"], sort=True)
    stride = (len(ids) - 1) // SPACING_SAMPLE_STATIONS + 1
    return rows if stride <= 1 else rows[station % stride == 0]


def usual_spacing(rows: pd.DataFrame) -> pd.Timedelta | None:
    """The median time between a station's successive rows."""
    sample = of_some_stations(rows[["station", "time"]])
    station, times = pd.factorize(sample["station"])[0], sample["time"].to_numpy()
    order = np.lexsort((times, station))
    gaps = np.diff(times[order])[np.diff(station[order]) == 0]
    gaps = gaps[gaps > np.timedelta64(0, "s")]
    gaps = gaps if len(gaps) else np.diff(np.unique(rows["time"]))
    return pd.Timedelta(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else None


def _joined(rows: list[tuple[str, ...]], reading: Reading) -> list[str]:
    """One text from a date and a clock, or from year, month, day, hour and minute."""
    if not rows or len(rows[0]) == 1 or reading.source.time_format:
        return [" ".join(row) if all(row) else "" for row in rows]
    size = 3 if len(rows[0]) > 2 and any(re.fullmatch(r"\d{4}", row[0]) for row in rows) else 1
    clocks = [":".join(part.zfill(2) for part in row[size:]) for row in rows]
    if any(re.fullmatch(r"\d{3,4}", clock) for clock in clocks):
        clocks = [f"{clock.zfill(4)[:2]}:{clock[-2:]}" for clock in clocks]
    texts = []
    for row, clock in zip(rows, clocks, strict=True):
        date = "-".join(row[:size]).removesuffix(" 00:00:00")
        whole = _YEAR_FIRST.match(clock) or _YEAR_LAST.match(clock) or _COMPACT.match(clock)
        if not all(row):
            texts.append("")
        elif whole:  # the clock's column has the date as well
            texts.append(clock)
        else:
            texts.append(f"{date} {clock}:00" if len(clock) == 2 else f"{date} {clock}")
    return texts


def _from_text(
    texts: list[str], codes: np.ndarray, column: pd.Series, reading: Reading
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time, and whether it came without a zone."""
    form = reading.source.time_format
    texts = [unicodedata.normalize("NFKC", text).strip() for text in texts]
    texts = ["" if text.lower() in ("na", "nan", "nat", "null", "none") else text for text in texts]
    if form in ("excel", "unix"):
        numbers = pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce")
        seconds = (numbers - EXCEL_DAY_OF_1970) * SECONDS_PER_DAY if form == "excel" else numbers
        times = seconds.where(seconds.abs() < LARGEST_TIME_S).round().to_numpy().astype("datetime64[s]")
        local = np.full(len(texts), form == "excel")
    else:
        spelled = texts if form else _year_first(texts, codes, column, reading)
        next_day = np.array([bool(_END_OF_DAY.search(text)) for text in spelled])
        spelled = [_END_OF_DAY.sub("00", text) for text in spelled]
        try:
            times = _parse(spelled, form or "ISO8601")
        except (ValueError, re.error) as error:
            raise reading.error(f"`time_format`: {error}; write it like '%d.%m.%Y %H:%M'") from None
        for index in np.flatnonzero(np.isnat(times) & (not form)):
            if _is_in_words(spelled[index]):
                times[index] = _parse([spelled[index]], "mixed")[0]
        times = times + next_day * np.timedelta64(1, "D")
        local = np.array([not _ZONED.search(text) for text in spelled])
    unread = np.isnat(times) & np.array([text != "" for text in texts])
    if unread.any():
        mend = f"it does not fit `time_format: {form}`" if form else "mend it, or give a `time_format`"
        serial = "" if form else " (`excel` for a spreadsheet's day numbers)"
        _refuse(column, texts, codes, unread, reading, f"is not a time; {mend}{serial}")
    return times[codes], local[codes]


def _year_first(texts: list[str], codes: np.ndarray, column: pd.Series, reading: Reading) -> list[str]:
    """Respell as ISO 8601. The order of day and month comes from the whole column, or is asked for."""
    matches = [_YEAR_LAST.match(text) for text in texts]
    first, second, year = (np.array([int(m[part]) if m else 0 for m in matches]) for part in (1, 2, 3))
    day_first, month_first = (first > 12).any(), (second > 12).any()
    mend = "give `time_format`, such as '%d/%m/%Y %H:%M' or '%m/%d/%y'"
    if day_first and month_first:
        _refuse(
            column, texts, codes, second > 12, reading, "has the month first, but other rows have the day"
        )
    if not day_first and not month_first:
        _refuse(column, texts, codes, first != second, reading, f"could have day or month first; {mend}")
    if not month_first:
        short = (first > 0) & (year < 100)
        _refuse(column, texts, codes, short, reading, f"could have day or year first; {mend}")
    spelled = []
    for text, match in zip(texts, matches, strict=True):
        if match:
            day, month = (match[1], match[2]) if day_first else (match[2], match[1])
            text = f"{_full_year(match[3])}-{month}-{day}{text[match.end() :]}"
        elif _UNIX.fullmatch(text) and not (text.startswith("19") and _COMPACT.match(text)):
            text = f"{np.datetime64(int(text[:10]), 's')}Z"
        elif match := _COMPACT.match(text):
            clock = " " + ":".join(part or "00" for part in match.groups()[3:]) if match[4] else ""
            text = f"{match[1]}-{match[2]}-{match[3]}{clock}{text[match.end() :]}"
        elif re.fullmatch(r"[\d.,]+", text):
            text = "?"  # a bare number, which ISO 8601 would take for a year
        text = _YEAR_FIRST.sub(r"\1-\2-\3", text, count=1).replace("_", " ")
        spelled.append(re.sub(r" ?(UTC|GMT)$", "Z", text))
    return spelled


def _full_year(year: str) -> str:
    if len(year) == 4:
        return year
    return f"20{year}" if int(year) <= LAST_SHORT_YEAR else f"19{year}"


def _is_in_words(text: str) -> bool:
    """A whole date with a month's name or AM and PM, and no zone that is only an abbreviation."""
    words = set(re.findall(r"[a-z]{2,}", text.lower()))
    known = (
        r"[ap]m|st|nd|rd|th|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)\w*"
    )
    numbers = re.findall(r"\d+", re.sub(r"\d+:[\d:]+", "", text))
    whole = len(numbers) > 1 and any(len(number) == 4 for number in numbers)
    return whole and bool(words) and all(re.fullmatch(known, word) for word in words)


def _parse(texts: list[str], form: str) -> np.ndarray:
    stamps = pd.to_datetime(texts, format=form, utc=True, errors="coerce")
    return stamps.tz_convert(None).to_numpy().astype("datetime64[s]")


def _refuse(
    column: pd.Series, texts: list[str], codes: np.ndarray, faulty: np.ndarray, reading: Reading, message: str
) -> None:
    if faulty.any():
        shown = pd.Series(np.array(texts, object)[codes], column.index, object, column.name)
        reading.refuse(shown, faulty[codes], message)


def _to_utc(times: np.ndarray, series: list[pd.Series], reading: Reading) -> np.ndarray:
    """Of an hour that the clock shows twice, a series' earlier row is summer time."""
    codes, stamps = pd.factorize(times, use_na_sentinel=False)
    summer, winter = (
        pd.DatetimeIndex(stamps)
        .tz_localize(reading.source.zone, ambiguous=np.full(len(stamps), dst), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy()
        for dst in (True, False)
    )
    utc = summer[codes]
    reading.count("rows at a time that the clock skipped", (np.isnat(utc) & ~np.isnat(times)).sum())
    is_doubled = np.abs(winter - summer) > np.timedelta64(0, "s")
    if len(twice := np.flatnonzero(is_doubled[codes])):
        groups = pd.Series(twice).groupby([codes[twice], *(distinct(s.iloc[twice])[0] for s in series)])
        known = times[~np.isnat(times)]
        oldest_first = known[0] <= known[-1]
        occurrence = groups.cumcount(ascending=oldest_first).to_numpy()
        later = twice[occurrence % 2 == 1]
        utc[later] = winter[codes[later]]
        reading.count("rows in an hour that the clock showed twice, told apart by their order", len(twice))
    return utc
