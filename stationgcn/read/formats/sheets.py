"""Tables that people can read: delimited text and Excel. The header need not be on the first line."""

import bz2
import csv
import gzip
import io
import lzma
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import BinaryIO

import pandas as pd
from charset_normalizer import from_bytes

from stationgcn.read.columns.cells import MISSING_WORDS, as_text
from stationgcn.read.columns.names import COORDINATES, familiar, match_roles, plain
from stationgcn.read.reading import Reading, listed

# The layout of a file is told from its top.
TOP_LINES = 500  # where the header is looked for
BODY_LINES = 20  # the last of those, taken for rows of data: they show the separator and the width
MOST_UNIT_LINES = 3  # between the header and the data
LONGEST_LINE = 100_000  # characters looked at; the csv module refuses a cell of over 131,072

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that need no `encoding`
ENCODING_SAMPLE_BYTES = 2**16

_OPENERS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DECIMAL_COMMA = re.compile(r"\s*[-+]?(\d+,(\d\d?|\d{4,})|0,\d+)\s*")
# A digit that is not part of a unit such as m2 or s-1
_FIGURE = re.compile(r"(?<![^\W_])(?<![\w^]-)(?<!\^)\d")


def read_text(path: Path, reading: Reading) -> tuple[pd.DataFrame, Reading]:
    """The table, with keys as text, and a reading that knows its first line and its decimal mark."""
    source = reading.source
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        encoding = source.encoding or _encoding(file, reading)
        file.seek(0)
        text = io.TextIOWrapper(file, encoding)
        lines = [line.strip("\ufeff\n") for line in islice(text, TOP_LINES + (source.header or 0))]
        if not any(line.strip() for line in lines):
            return pd.DataFrame(), reading
        separator = source.separator or _separator(lines, reading)
        rows = _split(lines, separator)
        names, start = _header(rows, reading)
        decimal = source.decimal or _decimal_mark(rows[start:], separator)
        reading = replace(reading, first_line=start + 1, decimal=decimal)
        text.seek(0)
        for _ in range(start):
            text.readline()
        return _body(text, names, separator, reading), reading


def _encoding(file: BinaryIO, reading: Reading) -> str:
    """The encoding of the file's first lines that are more than ASCII."""
    # Only whether the bytes are valid may count. Judging how much a table looks like prose takes some
    # UTF-8 for Windows-1252 and garbles its ids, so the library is given a single byte to judge that by.
    match = from_bytes(
        _first_beyond_ascii(file),
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise reading.error("not text in a usual encoding; give `encoding`, or the extension of its format")
    if match.encoding != "utf_8":
        reading.note(f"text was read as {match.encoding}")
    return match.encoding


def _first_beyond_ascii(file: BinaryIO) -> bytes:
    """The first block of whole lines that is more than ASCII, if any. The file is never held at once."""
    while block := file.read(ENCODING_SAMPLE_BYTES) + file.readline():
        if not block.isascii():
            return block + b" " * (len(block) % 2)  # completes a line end of UTF-16, which has two bytes
    return b""


def _body(text: io.TextIOWrapper, names: list[str], separator: str, reading: Reading) -> pd.DataFrame:
    """The rows below the header. Those of a key stay as written, so that `007` and `NA` remain ids."""
    source, roles = reading.source, match_roles(names, reading)
    keys = [name for role in set(roles) - {*COORDINATES, "value"} for name in roles[role]]
    as_written = [plain(name) in map(plain, [*keys, *source.where]) for name in names]
    words = [word for word in MISSING_WORDS if not any(word in given for given in source.replace.values())]
    with warnings.catch_warnings(action="ignore"):  # of mixed types and long rows, both dealt with later
        table = pd.read_csv(
            _AfterLine(separator.join("id" if key else '""' for key in as_written), text),
            sep=r"\s+" if separator == " " else separator,
            names=range(len(names) + 1),  # one spare, which shows rows that are too long
            index_col=False,
            dtype={index: "category" for index, key in enumerate([*as_written, True]) if key},
            na_values={index: [""] if key else words for index, key in enumerate([*as_written, True])},
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            decimal="." if separator == reading.decimal else reading.decimal,
        )
    table = table.iloc[1:].reset_index(drop=True)
    spare = table.pop(len(names)).rename("the cell")
    mend = "quote cells that hold the separator, or give `separator` or `header`"
    reading.refuse(spare, spare.notna().to_numpy(), f"lies beyond the last column; {mend}")
    return table.set_axis(names, axis=1)


class _AfterLine(io.TextIOBase):
    """A stream with one line put first.

    Categories are the fastest way to read keys, but pandas turns them into numbers unless one is a word.
    """

    def __init__(self, line: str, rest: io.TextIOWrapper) -> None:
        self._pending, self._rest = [line + "\n"], rest

    def read(self, size: int | None = -1) -> str:
        return self._pending.pop() if self._pending else self._rest.read(size)


def read_excel(path: Path, reading: Reading) -> tuple[pd.DataFrame, Reading]:
    """The sheet that the source names, or else the first."""
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        sheet = reading.source.sheet or book.sheet_names[0]
        if len(book.sheet_names) > 1:
            reading.note(f"of {len(book.sheet_names)} sheets, {sheet!r} was read")
            reading = replace(
                reading, place=f"{reading.place} (`sheet: {sheet}` of {listed(book.sheet_names)})"
            )
        cells = book.parse(sheet, header=None, dtype=object, keep_default_na=False, na_values=[""])
    if cells.empty:
        return pd.DataFrame(), reading
    top = cells.head(TOP_LINES + (reading.source.header or 0)).fillna("").map(as_text)
    names, start = _header(top.to_numpy().tolist(), reading)
    return cells.iloc[start:].set_axis(names, axis=1), replace(reading, first_line=1)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    return [
        next(csv.reader([line[:LONGEST_LINE]], delimiter=separator, skipinitialspace=True), [])
        for line in lines
    ]


def _separator(lines: list[str], reading: Reading) -> str:
    """Of the marks that split most rows, the one that gives the most familiar header."""
    body = [line for line in lines if line.strip()][-BODY_LINES:]
    rows_split = {mark: sum(len(row) > 1 for row in _split(body, mark)) for mark in ";\t|,"}
    marks = [mark for mark, count in rows_split.items() if count >= len(body) / 2]
    known = familiar(reading)
    return max(marks or " ", key=lambda mark: max(_score(row, known) for row in _split(lines, mark)))


def _decimal_mark(rows: list[list[str]], separator: str) -> str:
    """A comma if any cell is a number that can only have a decimal comma."""
    cells = (cell for row in rows for cell in row)
    return "," if separator != "," and any(_DECIMAL_COMMA.fullmatch(cell) for cell in cells) else "."


def _score(row: list[str], known: set[str]) -> tuple[int, int]:
    """How much a row looks like a header: its familiar names, then its words."""
    words = [cell for cell in row if re.search(r"[^\W\d]", cell)]
    return len({plain(word) for word in words} & known), len(words)


def _header(rows: list[list[str]], reading: Reading) -> tuple[list[str], int]:
    """The column names, and the index of the first row of data: rows of units are passed over."""
    if line := reading.source.header:
        if line > len(rows):
            raise reading.error(f"`header: {line}` lies beyond the last line")
        at = line - 1
    else:
        known = familiar(reading)
        filled_cells = [sum(bool(cell.strip()) for cell in row) for row in rows if any(row)]
        width = mode(filled_cells[-BODY_LINES:] or [0])
        wide_enough = [index for index, row in enumerate(rows) if len(row) >= width - 1]
        at = max(wide_enough, key=lambda index: _score(rows[index], known))
    names = [as_text(cell.lstrip("#") if index == 0 else cell) for index, cell in enumerate(rows[at])]
    start = at + 1
    latest_start = min(len(rows), start + MOST_UNIT_LINES)
    while start < latest_start and not _FIGURE.search(" ".join(rows[start])):
        start += 1
    if start > at + 1 and any(re.search(r"\w", cell) for row in rows[at + 1 : start] for cell in row):
        reading.note("lines without figures below the header were taken for units and passed over")
    return [name or f"column {index + 1}" for index, name in enumerate(names)], start
