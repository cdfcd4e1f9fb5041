"""The rows of one table on their way into an array: their stations, and each variable in its units."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.data.layout import Layout
from stationgcn.data.meaning import Meaning
from stationgcn.read.columns.cells import is_among, listed_codes
from stationgcn.read.columns.names import find
from stationgcn.read.reading import listed
from stationgcn.read.sites import joined, respellings
from stationgcn.read.stated import Stated
from stationgcn.read.tables import Tables, ids_in, variables_in
from stationgcn.read.units import Conversion, conversion

MOST_VALUES = 2_000_000_000  # in one array, which is 8 GB


@dataclass(frozen=True)
class TableRows:
    """Those whose stations have a place."""

    table: str
    place: str
    frame: pd.DataFrame
    station: np.ndarray  # [row] index on the axis of stations
    station_count: int
    stated: dict[str, Stated]  # by header
    codes: dict[str, tuple[float, ...]]  # by variable: numbers that mean "missing"
    without_coordinates: tuple[str, ...]  # the ids of the rows that were left out
    notes: list[str]

    def header(self, name: str, meaning: Meaning) -> str:
        """The variable's own column, or else the one that it is made of."""
        headers = variables_in(self.frame)
        if header := find(name, headers) or find(meaning.column, headers):
            return header
        mend = f"restore it, give `columns: {{{meaning.column}: NAME}}`, or train again"
        missing = f"no column {meaning.column!r}, which the model was trained with"
        raise InputError(f"{self.place}: {missing}; {mend}; there are {listed(headers)}")

    def statement(self, name: str, meaning: Meaning) -> Stated:
        return self.stated.get(self.header(name, meaning), Stated())

    def values(self, name: str, meaning: Meaning) -> np.ndarray:
        """[row]: a variable's column without its missing-value codes, in the units that it came in."""
        values = self.frame[self.header(name, meaning)].to_numpy(float)
        if (coded := is_among(values, self.codes.get(meaning.column, ()))).any():
            self.count(f"codes far outside the values of {name} ({listed_codes(values[coded])})", coded.sum())
            return np.where(coded, np.nan, values)
        return values

    def conversion(self, name: str, meaning: Meaning) -> Conversion:
        """To the variable's units. Values that state none are taken to be in them."""
        given = self.statement(name, meaning).units
        convert = conversion(given, meaning.units)
        if convert is None or (convert.period_power and not (self.table == "forecasts" and meaning.period)):
            mend = f"give the right `units: {{{meaning.column}: ...}}` under `{self.table}`, or a `scale`"
            raise InputError(
                f"{self.place}: {name} in {given} cannot be converted to {meaning.units}; {mend}"
            )
        if convert != Conversion():
            self.notes.append(f"{self.table}: {name} was converted from {given} to {meaning.units}")
        return convert

    def count(self, what: str, number: int | np.integer) -> None:
        if number:
            self.notes.append(f"{self.table}: {what}: {number:,}")

    def check_size(self, mend: str, **sizes: int) -> None:
        if math.prod(sizes.values()) > MOST_VALUES:
            shape = " × ".join(f"{size:,} {axis}" for axis, size in sizes.items())
            raise InputError(f"{self.place}: {shape} are over the limit of {MOST_VALUES:,} values; {mend}")


def rows_of(
    tables: Tables, table: str, stations: pd.Index, layout: Layout, notes: list[str]
) -> TableRows | None:
    """`None` if the table is absent or empty, or the layout has no use for it."""
    frame, place = getattr(tables, table), tables.place(table)
    meanings = layout.observed if table == "observations" else layout.forecast
    if frame is None or not len(frame) or not meanings:
        return None
    id_of_row, found = pd.factorize(frame["station"])
    if spellings := respellings(found.tolist(), stations):
        notes.append(f"{table}: {joined(spellings)}")
    at = stations.get_indexer(pd.Index([spellings.get(id_, id_) for id_ in found.tolist()], dtype=object))
    if (at < 0).all():
        examples = f"{listed(ids_in(frame), 3)} against {listed(stations, 3)}"
        mend = "check which column is `station`, or give their latitude and longitude"
        raise InputError(
            f"{place}: no station in common with those that have coordinates ({examples}); {mend}"
        )
    station = at[id_of_row]
    if without_coordinates := tuple(sorted(found[at < 0])):
        notes.append(f"{table}: stations left out for lack of coordinates: {listed(without_coordinates)}")
        frame, station = frame[station >= 0], station[station >= 0]
    if unused := [header for header in variables_in(frame) if not find(header, meanings)]:
        notes.append(f"{table}: columns not used, being empty or absent in training: {listed(unused)}")
    codes = {name: values for kind, name, values in layout.codes if kind == table}
    stated = tables.stated.get(table, {})
    return TableRows(table, place, frame, station, len(stations), stated, codes, without_coordinates, notes)
