"""From cells as people write them to ids and numbers."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from stationgcn.read.columns.quantities import quantity_named
from stationgcn.read.reading import Reading, listed

MISSING_WORDS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "M", "-", "--", "---", "#N/A"]
_NOTHING = re.compile(r"[-–—.?*/]*|n/?a|n\.a\.|<na>|nan|null|none|m|missing|vrb|#[\w/]+[!?]?", re.I)
_COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
_DEGREES = {point: 22.5 * index for index, point in enumerate(_COMPASS.split())}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark} ']\d{{3}})+(\D\d*)?") for mark in ".,"}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or one
FORMULA = r"'*[-=+@]"  # the start of text that a spreadsheet would run, and of its quoted forms

# No station variable takes the first of these. The second are real pressures, ranges or fluxes at times.
SURE_CODES = (-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -32767, -32768, -2147483647)
LIKELY_CODES = (-99, -99.9, -99.99, -888, -8888, 999, 999.9, 9999, 9999.9, 99999, 999999, 32767, 65535)
SCALED_CODES = (-0.9999, -9.999, 9.999, 99.99, 99.999, -99.999)  # codes that went through a change of units
LEAST_FILL_VALUE = 1e30  # any larger size is a code, as NetCDF's 9.97e36 is

# A likely code counts as one if it lies far outside the variable's range.
RANGE_QUANTILES = (0.0001, 0.9999)
FAR_BELOW_FACTOR, FAR_ABOVE_FACTOR = 2, 3  # times the range's lower and upper end, stretched to include zero
RANGE_SAMPLE_SIZE = 1_000_000  # a longer column is thinned to fewer values than this


def as_text(cell: object) -> str:
    """A cell as trimmed text. Whole numbers have no `.0`."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return unicodedata.normalize("NFC", text.strip().strip("\0"))


def coded(column: pd.Series) -> tuple[np.ndarray, list]:
    """The distinct cells, and every row's index among them: -1 where it is empty."""
    if isinstance(column.dtype, pd.CategoricalDtype):  # as they are, which spares a pass over the rows
        codes, cells = column.array.codes, column.array.categories.tolist()
        used = np.zeros(len(cells) + 1, bool)
        used[codes] = True
        return codes, [cell if present else "" for cell, present in zip(cells, used, strict=False)]
    codes, found = pd.factorize(column)
    return codes, found.tolist()


def distinct(*columns: pd.Series) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """The text of each distinct row, and every row's index among them. An empty cell is ''."""
    codes, cells = coded(columns[-1])
    texts: list[tuple[str, ...]] = [(as_text(cell),) for cell in (*cells, "")]
    if len(columns) == 1:
        return codes, texts
    earlier, starts = distinct(*columns[:-1])
    last = codes.astype(int) % len(texts)  # -1 becomes the index of the empty text
    codes, pairs = pd.factorize(earlier.astype(int) * len(texts) + last)
    return codes, [starts[pair // len(texts)] + texts[pair % len(texts)] for pair in pairs.tolist()]


def is_spelled_as(column: pd.Series, words: Iterable[str]) -> np.ndarray:
    """Which cells are one of the words, in any letter case, or the same whole number."""
    spellings = {word.casefold().removesuffix(".0") for word in words}
    codes, cells = distinct(column)
    return np.array([cell.casefold().removesuffix(".0") in spellings for (cell,) in cells])[codes]


def parse_ids(*columns: pd.Series, unquote: bool = False) -> pd.Categorical:
    """Ids as text, missing where empty. The parts of an id in several columns are joined by `-`.

    `unquote` takes off the apostrophe that keeps a spreadsheet from running an id such as `=1+1`.
    """
    codes, rows = distinct(*columns)
    ids = ["-".join(parts) if all(parts) else "" for parts in rows]
    ids = [re.sub(f"^'(?={FORMULA})", "", id_) for id_ in ids] if unquote else ids
    return pd.Categorical(pd.array([id_ or None for id_ in ids], dtype="str"))[codes]


def parse_numbers(column: pd.Series, reading: Reading, *, name: str, needed: bool) -> np.ndarray | None:
    """Floats with NaN for what is missing, or None for a column of something else.

    A cell that is no number is refused in a `needed` column, and counts as missing in others.
    """
    replace = reading.source.replace.get(name, {})
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy("float32" if column.dtype == "float32" else "float64", na_value=np.nan)
    elif (read := _from_text(column, reading, name, needed)) is not None:
        values = read
    else:
        return None
    given = [code for word in reading.source.missing if (code := _to_float(word, ",.")) is not None]
    is_code = (values >= LEAST_FILL_VALUE) | (values <= -LEAST_FILL_VALUE)
    is_code |= is_among(values, [*SURE_CODES, *given])
    if name in reading.source.converted:  # after conversion a code could no longer be recognised
        is_code |= is_among(values, far_codes(values[~is_code]))
    if is_code.any():
        reading.count(f"missing-value codes in {name} ({listed_codes(values[is_code])})", is_code.sum())
        values = np.where(is_code, np.nan, values)
    for old, new in replace.items():
        if _NUMBER.fullmatch(old):
            replaced = is_among(values, [float(old)])
            reading.count(f"values {old} of {name} replaced by {new:g}", replaced.sum())
            values = np.where(replaced, new, values)
    if name in reading.source.converted:
        values = values * reading.source.scale.get(name, 1) + reading.source.offset.get(name, 0)
    return values


def listed_codes(values: np.ndarray) -> str:
    return listed((f"{code:g}" for code in np.unique(values)), 3)


def is_among(values: np.ndarray, codes: list[float] | tuple[float, ...]) -> np.ndarray:
    """Whether each value equals a code, to the seven digits that any file keeps."""
    least = 0.999 * min(map(abs, codes), default=np.inf)  # spares most values the comparison
    found = (values >= least) | (values <= -least)
    if found.any():
        candidates = values[found].clip(-LEAST_FILL_VALUE, LEAST_FILL_VALUE)  # so that they fit a float32
        found[found] = np.isin(candidates.astype(np.float32), np.array(codes, np.float32))
    return found


def far_codes(values: np.ndarray) -> tuple[float, ...]:
    """The likely codes that lie far outside these values, whether or not they occur; scaled ones that do."""
    stride = 2 * (len(values) // RANGE_SAMPLE_SIZE) + 1
    sample = values[::stride]
    real = sample[np.isfinite(sample) & ~is_among(sample, [*LIKELY_CODES, *SCALED_CODES])]
    if not len(real):
        return ()
    low, high = np.quantile(real, RANGE_QUANTILES)
    far_below, far_above = FAR_BELOW_FACTOR * min(low, 0), FAR_ABOVE_FACTOR * max(high, 0)
    far = sample[(sample < far_below) | (sample > far_above)]
    scaled = [code for code in SCALED_CODES if is_among(far, [code]).any()]
    return (*(float(code) for code in LIKELY_CODES if not far_below <= code <= far_above), *scaled)


def _from_text(column: pd.Series, reading: Reading, name: str, needed: bool) -> np.ndarray | None:
    try:
        codes, cells = coded(column)
    except TypeError:  # lists or mappings in the cells
        codes, cells = coded(column.map(str))
    words = {
        index: unicodedata.normalize("NFKC", as_text(cell)).replace("−", "-")
        for index, cell in enumerate(cells)
        if not isinstance(cell, int | float | np.number)
    }
    values = np.array([np.nan if i in words else cell for i, cell in enumerate(cells)] + [np.nan], float)
    cells_like = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
    for index, word in list(words.items()):
        if (meaning := _meaning_of(word, name, reading)) is not None:
            values[index] = meaning
            if re.search(r"\w", words.pop(index)):
                what = "missing" if np.isnan(meaning) else f"{meaning:g}"
                reading.count(f"cells of {name} that say {word!r} and count as {what}", cells_like[index])
    if words and all(word.upper() in _DEGREES for word in words.values()) and np.isnan(values).all():
        reading.note(f"compass points in {name} were read as degrees")
        values[list(words)] = [_DEGREES[word.upper()] for word in words.values()]
        return values[codes]
    marks = _marks(words, column, codes, reading)
    unread = np.zeros(len(values), bool)
    for index, word in words.items():
        number = _to_float(word, marks)
        if number is None and name in ("latitude", "longitude"):
            number = _to_degrees(as_text(cells[index]), name)
        values[index], unread[index] = np.nan if number is None else number, number is None
    if needed:
        mend = "mend it, list it under `missing`, or give it a value under `replace`"
        reading.refuse(column, unread[codes], f"is not a number; {mend}")
    values, lost = values[codes], unread[codes].sum()
    if lost > np.isfinite(values).sum():
        return None
    examples = listed((words[index] for index in np.flatnonzero(unread).tolist()), 3)
    reading.count(f"cells of {name} that are not numbers ({examples}) and count as missing", lost)
    return values


def _meaning_of(word: str, name: str, reading: Reading) -> float | None:
    """The value that a word stands for, NaN if it means "missing", and `None` if it is no such word."""
    source = reading.source
    if word in source.replace.get(name, {}):
        return source.replace[name][word]
    if (word in source.missing and not _NUMBER.fullmatch(word)) or _NOTHING.fullmatch(word):
        return np.nan
    if word.casefold() == "calm":  # a speed of zero, but no direction
        quantity = quantity_named(name)
        return 0 if quantity and quantity.name == "wind speed" and not reading.literal else np.nan
    return None


def _marks(words: dict[int, str], column: pd.Series, codes: np.ndarray, reading: Reading) -> str:
    """The marks that are decimal in a column. Asks if `1,234` could be a thousand or one."""
    if reading.source.decimal:
        return reading.source.decimal
    doubtful = {index: word[-4] for index, word in words.items() if _EITHER_WAY.fullmatch(word)}
    shown = {
        match[1]
        for index, word in words.items()
        if index not in doubtful and (match := re.fullmatch(r"[-+\d ',.]*?([.,])\d+(e[-+]?\d+)?", word, re.I))
        if word.count(match[1]) == 1
    }
    if not shown and (foreign := [index for index, mark in doubtful.items() if mark != reading.decimal]):
        mend = 'say which mark is the decimal one: `decimal: "."` or `decimal: ","`'
        reading.refuse(column, codes == foreign[0], f"could hold decimals or thousands; {mend}")
    return "".join(shown) or reading.decimal


def _to_float(word: str, marks: str) -> float | None:
    """The number in a word whose decimal mark is one of `marks`."""
    for mark in marks:
        other = "." if mark == "," else ","
        has_thousands = len(marks) == 1 and _GROUPED[other].fullmatch(word)
        digits = re.sub(f"[{other} ']", "", word) if has_thousands else word
        if other not in digits and _NUMBER.fullmatch(digits := digits.replace(mark, ".")):
            return float(digits)
    return None


def _to_degrees(text: str, name: str) -> float | None:
    """A latitude or longitude such as 50° 58' 49" N."""
    from geopy import Point  # slow to import, and seldom needed

    text = text.replace(",", ".").replace("º", "°").replace("’", "'").replace("”", '"')
    with suppress(ValueError):
        return getattr(Point(f"{text}, 0" if name == "latitude" else f"0, {text}"), name)
    return None
