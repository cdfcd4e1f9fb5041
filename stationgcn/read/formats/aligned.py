"""Text in columns of fixed width, whose cells may hold spaces or be empty."""

import re
from collections.abc import Iterable
from itertools import islice, pairwise, zip_longest
from typing import TextIO

from stationgcn.read.formats.headers import Row, header_index
from stationgcn.read.reading import Reading

CELL_MARK = "\x1f"  # the unit separator of ASCII, which no cell holds
WIDEST_TABLE = 5000  # characters

_RULE = re.compile(r"[# ]*[-=]{2,}( +[-=]+)+ *")  # a run of dashes for each column
_NUMBER = re.compile(r"[-+−]?[\d.,]*")
_CLOCK = re.compile(r"(\d\d?:\d\d\S*)?")

Span = tuple[int, int]  # of characters in a line


def delimited(text: TextIO, top: list[str], rows: list[Row], reading: Reading) -> str | None:
    """The text with `CELL_MARK` between its cells; `None` if spaces part them well, or they are not aligned.

    `top` has the text's first lines, and `rows` those lines split at spaces.
    """
    at = header_index(rows, reading, spaced=True)
    rule = next((line for line in top[at + 1 : at + 3] if _RULE.fullmatch(line)), None)
    names = list(reading.source.names) or [name for name in rows[at] if name != "#"]
    if rule is None and all(len(row) == len(names) for row in rows[at + 1 :] if row):
        return None
    ruled = _starts(_filled_spans([rule])) if rule else []
    if ruled and len(names) != len(ruled) and not reading.source.names:
        names = _cut(top[at], ruled)
    if not _columns(_without_rules(top[at + 1 :]), ruled, len(names)):  # spares reading the rest
        return None
    text.seek(0)
    below = _without_rules(islice(text, at + 1, None))
    if not (starts := _columns(below, ruled, len(names))):
        return None
    above = [""] * at + [CELL_MARK.join(names)] if at >= 0 else []
    return "\n".join([*above, *(CELL_MARK.join(_cut(line, starts)) if line else "" for line in below)])


def _without_rules(lines: Iterable[str]) -> list[str]:
    trimmed = (line.rstrip().lstrip("\ufeff") for line in lines)
    return ["" if _RULE.fullmatch(line) else line for line in trimmed]


def _columns(lines: list[str], ruled: list[int], count: int) -> list[int] | None:
    """Where each of `count` columns starts: as ruled, unless that cuts a cell, and else as the lines show."""
    if max(map(len, lines), default=0) > WIDEST_TABLE:
        return None
    spans = _filled_spans(lines)
    cuts_a_cell = any(left < start < right for left, right in spans for start in ruled)
    starts = ruled if ruled and not cuts_a_cell else _starts(_joined(spans, count, lines))
    return starts if len(starts) == count else None


def _filled_spans(lines: list[str]) -> list[Span]:
    """The stretches between the places at which every line is blank."""
    places = zip_longest(*lines, fillvalue=" ")
    filled = "".join("x" if "".join(characters).strip() else " " for characters in places)
    return [match.span() for match in re.finditer("x+", filled)]


def _joined(spans: list[Span], count: int, lines: list[str]) -> list[Span]:
    """The spans with the words of one cell joined, down to `count`. Numbers are never joined.

    A time joins its date first; then the narrowest gap closes, before the words that the fewest lines have.
    Where that leaves a choice, the spans stay as they are.
    """
    surplus = len(spans) - count
    if surplus <= 0:
        return spans
    cells = {span: [line[slice(*span)].strip() for line in lines] for span in spans}
    of_words = {span for span in spans if not all(map(_NUMBER.fullmatch, cells[span]))}
    ranks = {
        right: (
            not all(map(_CLOCK.fullmatch, cells[right])),
            right[0] - left[1],
            sum(map(bool, cells[right])),
        )
        for left, right in pairwise(spans)
        if left in of_words and right in of_words
    }
    order = sorted(ranks, key=ranks.__getitem__)
    closed, kept = order[:surplus], order[surplus:]
    if closed and kept and ranks[closed[-1]] == ranks[kept[0]]:
        return spans
    return [span for span in spans if span not in closed]


def _starts(spans: list[Span]) -> list[int]:
    return [0, *(start for start, _ in spans[1:])]


def _cut(line: str, starts: list[int]) -> Row:
    return [line[start:end].strip() for start, end in zip_longest(starts, starts[1:])]
