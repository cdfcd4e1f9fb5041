"""Columns that say something of a variable beside them: its units, or flags on its values."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stationgcn.read.columns.cells import distinct, is_spelled_as
from stationgcn.read.columns.names import REPEAT_MARK, find, plain, require
from stationgcn.read.columns.rows import in_units
from stationgcn.read.reading import Reading, listed
from stationgcn.read.stated import Stated
from stationgcn.read.units import usual_spelling

UNITS_WORDS = ("unit", "units", "unitsofmeasure", "einheit")
FLAG_WORDS = ("flag", "flags", "source", "status", "quality", "qc", "qcflag", "qf")


def with_stated_units(
    values: np.ndarray, raw: pd.DataFrame, name: str, chosen: dict[str, str], reading: Reading
) -> tuple[np.ndarray, Stated]:
    """A variable's values in one unit, and all that is said of them.

    `chosen` has the header of every variable that is read. The source's options hold over the file.
    """
    source, header = reading.source, chosen[name]
    stated = reading.stated.get(header, Stated())
    if name in source.scale or name in source.offset:
        if name in source.units:
            reading.note(
                f"{name} is in the project's units after `scale` and `offset`, so `units` is not used"
            )
        return values, replace(stated, units=None, is_rescaled=True)
    if name in source.units:
        return values, replace(stated, units=usual_spelling(source.units[name]) or source.units[name])
    column = _companion(header, UNITS_WORDS, list(raw.columns), list(chosen.values()))
    if column is None:
        _object_to_unassigned_units(raw, name, reading)
        return values, replace(stated, units=_known(stated.units, name, reading))

    codes, cells = distinct(raw[column])
    spellings = pd.Series([usual_spelling(text) or text or None for (text,) in cells], dtype=object)
    row_units = spellings.to_numpy()[codes]
    found = pd.Series(row_units[np.isfinite(values)]).value_counts().index.tolist()  # the commonest first
    values = values.copy() if len(found) > 1 else values
    if len(found) > 1:
        unknown = pd.isna(row_units) & np.isfinite(values)
        reading.count(
            f"values of {name} left out, since {column} does not say which of its units", unknown.sum()
        )
        values[unknown] = np.nan
    for other in found[1:]:
        rows = row_units == other
        values[rows] = in_units(values[rows], other, found[0], f"{name}, by the column {column!r},", reading)
    return values, replace(stated, units=_known(found[0] if found else None, name, reading))


def _object_to_unassigned_units(raw: pd.DataFrame, name: str, reading: Reading) -> None:
    """A bare column of units, beside several variables, that holds several: some variable is mixed."""
    bare = [header for header in raw if plain(_without_mark(header)) in UNITS_WORDS]
    if len(bare) == 1 and name in reading.wanted[:1] and (units := raw[bare[0]].dropna().unique()).size > 1:
        mend = "choose one with `where`, or let it be that of one variable alone with `keep: []`"
        reading.object_to(f"{bare[0]!r} holds {listed(units)}, but not for which variable; {mend}")


def masked_by_flags(
    values: np.ndarray, raw: pd.DataFrame, name: str, chosen: dict[str, str], reading: Reading
) -> np.ndarray:
    """The values without those whose flags `mask` lists. A column of flags that it does not use is noted."""
    headers = list(raw.columns)
    for flags, bad in reading.source.mask.get(name, {}).items():
        flag_column = find(f"{chosen[name]} {flags}", headers) or require(flags, headers, reading, "mask")
        masked = is_spelled_as(raw[flag_column], bad) & np.isfinite(values)
        reading.count(f"values of {name} left out by `mask: {flags}`", masked.sum())
        values = np.where(masked, np.nan, values)
    column = _companion(chosen[name], FLAG_WORDS, headers, list(chosen.values()))
    if column is not None and name not in reading.source.mask and name in reading.wanted:
        codes, cells = distinct(raw[column][np.isfinite(values)])
        counts = pd.Series([text for (text,) in cells]).take(codes).value_counts()
        for flag, count in counts.iloc[1:].head().items():
            mend = f"`mask: {{{name}: {{{column}: {flag!r}}}}}` leaves them out"
            reading.count(f"values of {name} that {column} marks {flag!r}, unlike most ({mend})", count)
    return values


def is_companion(header: str) -> bool:
    """Whether a column is one of units, whose cells are no variable even where they are numbers."""
    words = _without_mark(header).replace("_", " ").split()
    return plain(header) in UNITS_WORDS or (bool(words) and plain(words[-1]) in UNITS_WORDS)


def _companion(header: str, words: Sequence[str], headers: list[str], variables: list[str]) -> str | None:
    """The column named for the variable, such as `temp_unit`; or a bare `unit` that can mean no other."""
    for other in headers:
        if plain(other) in (plain(header) + word for word in words):
            return other
    bare = [other for other in headers if plain(_without_mark(other)) in words]
    if len(bare) == 1:
        return bare[0] if len(set(variables) - set(bare)) == 1 else None
    # Where the name repeats, each belongs to the variable before it.
    for other in headers[headers.index(header) + 1 :]:
        if other in bare:
            return other
        if plain(_without_mark(other)) not in (*UNITS_WORDS, *FLAG_WORDS):
            break
    return None


def _without_mark(header: str) -> str:
    return re.sub(REPEAT_MARK, "", header)


def _known(units: str | None, name: str, reading: Reading) -> str | None:
    if units and not usual_spelling(units) and name in reading.wanted:
        reading.note(f"the units of {name}, {units!r}, are not known; give them under `units`")
    return usual_spelling(units) if units else None
