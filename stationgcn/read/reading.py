"""What every stage of reading one table needs: its options, and a way to refuse or to leave a note."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.source import Source
from stationgcn.read.stated import Stated


@dataclass(frozen=True)
class Reading:
    table: str  # stations, observations or forecasts
    source: Source
    place: str  # the file, as messages name it
    wanted: tuple[str, ...] = ()  # the variables that the settings name
    withheld: tuple[str, ...] = ()  # columns of the same file that hold the truth
    other_paths: tuple[str, ...] = ()  # of the other sources, which a glob or folder passes over
    # For a model of format 1: take numbers and stamps as they stand, and a grid's nearest point. What the
    # file states is still noted, but does not change them.
    literal: bool = False
    # How often each running total restarts, as a model's training found; `None` has the rows show it.
    restarts: Mapping[str, timedelta] | None = None
    declared_units: Mapping[str, str] = field(default_factory=dict)  # the project's, by variable
    stated: dict[str, Stated] = field(default_factory=dict)  # by the header of a column of one file
    first_line: int | None = None  # of the row labelled 0, in files that have lines
    decimal: str = "."  # the mark that the file's other numbers use
    counts: Counter[str] = field(default_factory=Counter)  # shared by all files of a source
    doubts: list[str] = field(default_factory=list)  # the notes that ask the user for a choice; shared too
    roles: dict[str, list[str]] = field(default_factory=dict)  # the columns behind each key; shared too
    objections: list[str] = field(default_factory=list)  # the notes that forbid a training; shared too

    def error(self, message: str, row: object = None) -> InputError:
        """An error that names the file and, given the label of a row, its line."""
        if row is None:
            return InputError(f"{self.place}: {message}")
        if self.first_line is not None and isinstance(row, int | np.integer):
            return InputError(f"{self.place}, line {row + self.first_line}: {message}")
        return InputError(f"{self.place}, row {row}: {message}")

    def refuse(self, column: pd.Series, faulty: np.ndarray, message: str) -> None:
        """Raise for the first faulty cell, if there is one. The message follows the cell's text."""
        if faulty.any():
            at = int(faulty.argmax())
            raise self.error(f"{column.name} {str(column.iloc[at])!r} {message}", column.index[at])

    def note(self, sentence: str) -> None:
        self.counts[sentence] += 0

    def doubt(self, sentence: str) -> None:
        """Leave a note that asks the user for a choice. A drafted project file repeats it."""
        if sentence not in self.counts:
            self.doubts.append(f"{self.table}: {sentence}")
        self.note(sentence)

    def object_to(self, sentence: str) -> None:
        """Leave a note for a prediction, which goes on. `inspect` and a training refuse the data."""
        self.objections.append(f"{self.place}: {sentence}")
        self.doubt(sentence)

    def count(self, what: str, number: int | np.integer) -> None:
        if number:
            self.counts[what] += int(number)

    @property
    def notes(self) -> list[str]:
        return [
            f"{self.table}: {what}: {number:,}" if number else f"{self.table}: {what}"
            for what, number in self.counts.items()
        ]


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first few names, for a message."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
