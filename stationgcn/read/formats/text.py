"""Tables as text: delimited, or aligned in columns of fixed width."""

import csv
import io
import math
import re
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import pandas as pd
from charset_normalizer import from_bytes

from stationgcn.read.columns.cells import MISSING_WORDS
from stationgcn.read.columns.names import COORDINATES, familiar, match_roles, plain
from stationgcn.read.formats.aligned import CELL_MARK, delimited
from stationgcn.read.formats.headers import BODY_LINES, TOP_LINES, find_header, likeness
from stationgcn.read.reading import Reading

SEPARATORS = ";\t|,"  # the earlier one wins a tie
LONGEST_LINE = 100_000  # characters looked at; the csv module refuses a cell of over 131,072

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that need no `encoding`
ENCODING_SAMPLE_BYTES = 2**16

_DECIMAL_COMMA = re.compile(r"\s*[-+]?(\d+,(\d\d?|\d{4,})|0,\d+)\s*")


def read_text(path: Path, reading: Reading) -> tuple[pd.DataFrame, Reading]:
    """The table, with keys as text, and a reading that knows its first line and its decimal mark."""
    with path.open("rb") as file:
        encoding = reading.source.encoding or _encoding(file, reading)
        file.seek(0)
        with io.TextIOWrapper(file, encoding) as text:
            return _table(text, reading)


def _table(text: TextIO, reading: Reading, separator: str | None = None) -> tuple[pd.DataFrame, Reading]:
    source = reading.source
    lines = [line.strip("\ufeff\n")[:LONGEST_LINE] for line in islice(text, TOP_LINES + (source.header or 0))]
    if not any(line.strip() for line in lines):
        return pd.DataFrame(), reading
    separator = separator or source.separator or _separator(lines, reading)
    rows = _split(lines, separator)
    if separator == " " and (cut := delimited(text, lines, rows, reading)):
        return _table(io.StringIO(cut), reading, CELL_MARK)
    names, start = find_header(rows, reading, spaced=separator == " ")
    decimal = source.decimal or _decimal_mark(rows[start:], separator)
    reading = replace(reading, first_line=start + 1, decimal=decimal)
    text.seek(0)
    if start == 0 and text.read(1) != "\ufeff":
        text.seek(0)
    for _ in range(start):
        text.readline()
    return _body(text, names, separator, reading), reading


def _encoding(file: BinaryIO, reading: Reading) -> str:
    """The encoding of the file's first lines that are more than ASCII."""
    if not (sample := _first_beyond_ascii(file)):
        return "utf_8"
    # Only whether the bytes are valid may count. Judging how much a table looks like prose takes some
    # UTF-8 for Windows-1252 and garbles its ids, so the library is given a single byte to judge that by.
    match = from_bytes(
        sample,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise reading.error("not text in a usual encoding; give `encoding`, or its `format`")
    if match.encoding != "utf_8":
        reading.note(f"text was read as {match.encoding}")
    return match.encoding


def _first_beyond_ascii(file: BinaryIO) -> bytes:
    """The first block of whole lines that is more than ASCII, if any. The file is never held at once."""
    while block := file.read(ENCODING_SAMPLE_BYTES) + file.readline():
        if not block.isascii():
            return block + b" " * (len(block) % 2)  # completes a line end of UTF-16, which has two bytes
    return b""


def _body(text: TextIO, names: list[str], separator: str, reading: Reading) -> pd.DataFrame:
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

    def __init__(self, line: str, rest: TextIO) -> None:
        self._pending, self._rest = [line + "\n"], rest

    def read(self, size: int | None = -1) -> str:
        return self._pending.pop() if self._pending else self._rest.read(-1 if size is None else size)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """A row for each line. The lines on which a quoted cell goes on give empty ones."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    rows: list[list[str]] = []
    while (at := len(rows)) < len(lines):
        rest = (f"{line}\n" for line in islice(lines, at, None))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                rows.append(row)
                rows += [[]] * (at + reader.line_num - len(rows))
        except csv.Error:  # a stray quote, which must not swallow the lines below it
            rows.append(next(csv.reader([lines[len(rows)]], delimiter=separator, skipinitialspace=True)))
    return rows


def _separator(lines: list[str], reading: Reading) -> str:
    """Of the marks that split most rows, the one that gives the most familiar header; or else spaces."""
    text, known = "".join(lines), familiar(reading)
    splits = {mark: _split(lines, mark) for mark in SEPARATORS if mark in text}
    marks = [mark for mark, rows in splits.items() if _splits_most(rows)]
    if not marks:
        return " "
    if len(marks) > 1:
        marks.sort(key=lambda mark: max(likeness(row, known) for row in splits[mark]), reverse=True)
    if reading.source.names or any(likeness(row, known)[0] for row in splits[marks[0]]):
        return marks[0]
    # The mark may lie within cells, as a decimal comma does.
    has_spaced_header = any(likeness(row, known)[0] > 1 for row in _split(lines, " "))
    return " " if has_spaced_header else marks[0]


def _splits_most(rows: list[list[str]]) -> bool:
    body = [row for row in rows if len(row) > 1 or "".join(row).strip()][-BODY_LINES:]
    return sum(len(row) > 1 for row in body) >= len(body) / 2


def _decimal_mark(rows: list[list[str]], separator: str) -> str:
    """A comma if any cell is a number that can only have a decimal comma."""
    cells = (cell for row in rows for cell in row)
    return "," if separator != "," and any(_DECIMAL_COMMA.fullmatch(cell) for cell in cells) else "."
