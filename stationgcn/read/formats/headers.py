"""The top of a table that people can read: title lines, a header or none, and rows of units."""

import re
from collections import Counter
from statistics import median_high, mode

from stationgcn.read.columns.cells import MISSING_WORDS, as_text
from stationgcn.read.columns.names import KEYS, familiar, match_roles, plain
from stationgcn.read.reading import Reading, listed
from stationgcn.read.stated import Stated
from stationgcn.read.units import usual_spelling

TOP_LINES = 500  # where the header is looked for
BODY_LINES = 20  # the last of those, taken for rows of data: they show the separator and the width
MOST_UNIT_LINES = 3  # between the header and the data

_LETTER = re.compile(r"[^\W\d]")
# A digit that is not part of a unit such as m2 or s-1
_FIGURE = re.compile(r"(?<![^\W_])(?<![\w^]-)(?<!\^)\d")
_NUMBER_OR_TIME = re.compile(r"\s*[-+−]?[.,]?\d")
_DECIMAL_OR_DATE = re.compile(r"\s*[-+−]?\d+[-.,/:]\d")
_STATISTICS = ("Min", "Max")  # in a logger's header. Pint would read a mega-inch.

Row = list[str]


def find_header(rows: list[Row], reading: Reading, *, spaced: bool = False) -> tuple[list[str], int]:
    """The column names, and the index of the first row of data. Units go into `reading.stated`.

    `spaced` says that the rows were split at spaces.
    """
    source = reading.source
    at = header_index(rows, reading, spaced=spaced)
    if source.names:
        names = list(source.names)
        _check_width(rows[at + 1 :], reading)
    else:
        if not source.header and _is_no_header(rows[at], rows[at + 1 :], reading):
            raise _no_header(rows, reading)
        names = [as_text(cell.lstrip("#") if index == 0 else cell) for index, cell in enumerate(rows[at])]
        names = [name or f"column {index + 1}" for index, name in enumerate(names)]
    return names, _read_units(rows, at, names, reading, spaced=spaced)


def header_index(rows: list[Row], reading: Reading, *, spaced: bool = False) -> int:
    """The row that is most like a header. With `names` it is the one before the data, which may be -1."""
    if line := reading.source.header:
        if line > len(rows):
            raise reading.error(f"`header: {line}` lies beyond the last line")
        return line - 1
    if reading.source.names:
        return _first_of_data(rows) - 1
    # Spaces also split names, so that only the numbers show how wide such a table must be.
    widths = [len(_numbers(row)) if spaced else len(_filled(row)) for row in _body(rows)]
    width = mode(widths or [0])
    known = familiar(reading)
    wide_enough = [index for index, row in enumerate(rows) if len(row) >= width - 1]
    return max(wide_enough, key=lambda index: likeness(rows[index], known))


def likeness(row: Row, known: set[str]) -> tuple[int, int]:
    """How much a row looks like a header: its familiar names, then its words."""
    words = list(filter(_LETTER.search, row))
    return len(known.intersection(map(plain, words))), len(words)


def _body(rows: list[Row]) -> list[Row]:
    return [row for row in rows if any(row)][-BODY_LINES:]


def _filled(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row) if cell.strip()]


def _numbers(row: Row) -> list[int]:
    """The columns in which a row has a number or a time."""
    return [index for index, cell in enumerate(row) if _NUMBER_OR_TIME.match(cell)]


def _is_no_header(row: Row, below: list[Row], reading: Reading) -> bool:
    """Whether the row that is most like a header is data or a title all the same."""
    if reading.source.wide:
        return False
    numbers = _numbers(row)
    familiar_names, _ = likeness(row, familiar(reading))
    if familiar_names and not numbers:
        return False
    body = _body(below)
    numeric_below = {index for other in body for index in _numbers(other)}
    words = {index for index in _filled(row) if row[index].strip() not in MISSING_WORDS} - set(numbers)
    if numbers and row[0].strip() and not words & numeric_below:
        return True
    if familiar_names:
        return False
    is_title = bool(numeric_below) and all(abs(len(other) - len(row)) > 1 for other in body)
    return is_title or any(map(_DECIMAL_OR_DATE.match, row))


def _no_header(rows: list[Row], reading: Reading) -> Exception:
    row = rows[min(_first_of_data(rows), len(rows) - 1)]
    return reading.error(
        f"has no header line; list its {len(row)} columns in order, as in `names: [station, time, ...]`, "
        f"for rows such as {listed(map(as_text, row), 12)}. If a line does name them, give it as `header`"
    )


def _first_of_data(rows: list[Row]) -> int:
    """The first row that has as many numbers as most, or their width and the place of their first number."""
    body = [row for row in _body(rows) if _numbers(row)][::-1]  # of ties, `mode` takes the first
    if not body:
        return len(rows)
    count = median_high(len(_numbers(row)) for row in body)
    shape = mode((len(row), _numbers(row)[0]) for row in body)
    return next(
        index
        for index, row in enumerate(rows)
        if (numbers := _numbers(row)) and (len(numbers) >= count or (len(row), numbers[0]) == shape)
    )


def _check_width(rows: list[Row], reading: Reading) -> None:
    """Refuse `names` that are more or fewer than the cells of most rows. Empty cells may end a row."""
    given = len(reading.source.names)
    body = [row for row in _body(rows) if _filled(row)]
    misfits = [row for row in body if not _filled(row)[-1] < given <= len(row)]
    if len(misfits) > len(body) / 2:
        cells = listed(map(as_text, misfits[-1]), 12)
        raise reading.error(f"`names` lists {given} columns, but rows have {len(misfits[-1])}: {cells}")


def _read_units(rows: list[Row], at: int, names: list[str], reading: Reading, *, spaced: bool) -> int:
    """State the units that a row beside the header gives. Returns the index of the first row of data."""
    start = at + 1
    while start < len(rows) and not rows[start]:
        start += 1
    latest_start = min(len(rows), start + MOST_UNIT_LINES)
    while start < latest_start and _describes_columns(rows[start], names, reading):
        start += 1
    beside = [row for row in rows[at + 1 : start] if any(re.search(r"[\w%°]", cell) for cell in row)]
    if beside:
        reading.note("lines without figures below the header were taken for units and passed over")
    if at > 0 and _is_of_units(rows[at - 1], names, reading):
        beside.append(rows[at - 1])
    if spaced:  # spaces keep no empty cell, so a shorter row does not show whose units it has
        beside = [row for row in beside if len(row) == len(names)]
    candidates = [_units_by_name(row, names, reading) for row in beside]
    units = max(candidates, key=_count_known, default={})
    if _count_known(units):
        reading.stated.update({name: Stated(units=text) for name, text in units.items()})
    return start


def _describes_columns(row: Row, names: list[str], reading: Reading) -> bool:
    """Whether a row has no figures, or has units (`1` is one) and no figure for its time."""
    if not _FIGURE.search(" ".join(row)):
        return True
    times = match_roles(names, reading).get("time", [])
    cells = [cell for name, cell in zip(names, row, strict=False) if name in times]
    if not cells or any(character.isdigit() for cell in cells for character in cell):
        return False
    return _is_of_units(row, names, reading)


def _is_of_units(row: Row, names: list[str], reading: Reading) -> bool:
    """Whether a row spans the table and has known units for most variables, of two or more."""
    if len(row) != len(names):
        return False
    units = _units_by_name(row, names, reading)
    has_words = any(not _NUMBER_OR_TIME.match(text) for text in units.values())
    return len(units) > 1 and has_words and _count_known(units) > len(units) / 2


def _units_by_name(row: Row, names: list[str], reading: Reading) -> dict[str, str]:
    """The cells of a row that are not empty or of a key. A name that comes again gets its count."""
    roles = match_roles(names, reading)
    keys = {name for role in KEYS["forecasts"] for name in roles.get(role, [])}
    seen: Counter[str] = Counter()
    units = {}
    for name, text in zip(names, map(as_text, row), strict=False):
        seen[name] += 1
        if name not in keys and text not in (*MISSING_WORDS, *_STATISTICS):
            units[name if seen[name] == 1 else f"{name} #{seen[name]}"] = text
    return units


def _count_known(units: dict[str, str]) -> int:
    return sum(usual_spelling(text) is not None for text in units.values())
