"""The three tables, checked."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.source import Source
from stationgcn.read.clock import until_now
from stationgcn.read.columns.cells import coded
from stationgcn.read.columns.layouts import arrange
from stationgcn.read.columns.names import COORDINATES, KEYS, USUAL, find, plain
from stationgcn.read.columns.rows import Rows, joined_rows, with_units_of_their_own
from stationgcn.read.reading import Reading
from stationgcn.read.repeats import merge_repeats
from stationgcn.read.sites import add_sites, joined, respellings, sites_in
from stationgcn.read.stated import Stated


@dataclass(frozen=True)
class Tables:
    """Ids are text, times are UTC without a zone, and every other column but `member` is a number.

    No key is given twice, and coordinates are in `stations` only.
    """

    stations: pd.DataFrame | None = None
    observations: pd.DataFrame | None = None
    forecasts: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()  # what was matched, merged and left out
    places: dict[str, str] = field(default_factory=dict)  # the file behind each table
    stated: dict[str, dict[str, Stated]] = field(default_factory=dict)  # by table and variable
    objections: tuple[str, ...] = ()  # doubts that a prediction goes on with, but a training does not

    def statement(self, table: str, variable: str) -> Stated:
        """What is stated of a variable, in any spelling of its name."""
        stated = self.stated.get(table, {})
        return stated.get(find(variable, stated) or variable, Stated())

    def place(self, table: str) -> str:
        """What a message calls a table."""
        return self.places.get(table, table)

    def refusal_as_empty(self, table: str, need: str) -> InputError:
        """With the notes on the table, which say why if its rows were left out."""
        notes = [note for note in self.notes if note.startswith(f"{table}: ")]
        return InputError("; ".join([f"{self.place(table)}: no rows", need, *notes]))


def check_tables(
    stations: pd.DataFrame | None = None,
    observations: pd.DataFrame | None = None,
    forecasts: pd.DataFrame | None = None,
) -> Tables:
    """Read frames as if they were files with no options. The frames are left as they are."""
    tables = Tables()
    for name, frame in {"stations": stations, "observations": observations, "forecasts": forecasts}.items():
        if frame is not None:
            reading = Reading(name, Source(path=name), name)
            tables = add_table(tables, [until_now(arrange(_flat(frame, name), reading))])
    return tables


def split_rows(rows: pd.DataFrame) -> Tables:
    """One frame of mixed rows, as a loaded model gets them: those with no `issue_time` are observations."""
    rows = _flat(rows, "rows")
    if not len(rows):
        raise InputError("rows: there are none; pass observations, forecasts or both")
    names = {plain(name): name for name in rows.columns}
    marks = [names[name] for role in ("issue_time", "lead") for name in USUAL[role].split() if name in names]
    issued = np.zeros(len(rows), bool)
    if marks:
        issued = (rows[marks[0]].notna() & ~rows[marks[0]].isin(["", "NaT"])).to_numpy()
    if issued.all():
        return check_tables(forecasts=rows)
    return check_tables(None, rows[~issued].drop(columns=marks), rows[issued] if issued.any() else None)


def add_table(tables: Tables, sources: list[Rows]) -> Tables:
    """Add the rows of one table. Where two of its sources give one key, the later source holds."""
    readings, checked = [source.reading for source in sources], []
    table = readings[0].table
    for source in sources:
        tables, frame = _with_sites_moved(tables, source.frame, source.reading)
        if table != "stations":
            frame = merge_repeats(frame, _keys_of(frame, table), source.labels, source.reading)
            checked.append(replace(source, frame=frame, labels=frame[[]]))

    place = ", ".join(reading.place for reading in readings)
    if checked:
        rows = checked[0]
        if len(checked) > 1:
            readings.append(Reading(table, Source(path=place), place))
            rows = joined_rows(with_units_of_their_own(checked), readings[-1])
            rows = replace(rows, frame=merge_repeats(rows.frame, KEYS[table], rows.labels, rows.reading))
        frame = rows.frame.reset_index(drop=True)
        ids = {key: _as_text(frame[key]) for key in ("station", "member") if key in frame}
        changes: dict = {table: frame.assign(**ids), "stated": tables.stated | {table: rows.stated}}
        tables = replace(tables, **changes)
    return replace(
        tables,
        places=tables.places | {table: place},
        notes=(*tables.notes, *(note for reading in readings for note in reading.notes)),
        objections=(*tables.objections, *(text for reading in readings for text in reading.objections)),
    )


def _with_sites_moved(tables: Tables, rows: pd.DataFrame, reading: Reading) -> tuple[Tables, pd.DataFrame]:
    """Ids take the spelling of earlier tables, and coordinates move from the rows to `stations`."""
    earlier = tables.stations if tables.stations is not None else tables.observations
    if earlier is not None and (spellings := respellings(ids_in(rows), ids_in(earlier))):
        reading.note(joined(spellings))
        rows = rows.assign(station=rows["station"].map({id_: id_ for id_ in ids_in(rows)} | spellings))
    carried = [name for name in COORDINATES if name in rows]
    if reading.table == "stations":
        return replace(tables, stations=sites_in(rows, carried + variables_in(rows), reading)), rows
    if not carried:
        return tables, rows
    stations = add_sites(tables.stations, sites_in(rows, carried, reading), reading)
    return replace(tables, stations=stations), rows.drop(columns=carried)


def _keys_of(rows: pd.DataFrame, table: str) -> list[str]:
    return KEYS[table] + ["member"] * ("member" in rows)


def variables_in(table: pd.DataFrame | None) -> list[str]:
    """The columns that are neither keys nor coordinates, in an order that letter case does not change."""
    names = set() if table is None else set(table.columns) - {*KEYS["forecasts"], "member", *COORDINATES}
    return sorted(names, key=lambda name: (name.casefold(), name))


def ids_in(table: pd.DataFrame) -> list[str]:
    return table["station"].unique().tolist()


def _as_text(ids: pd.Series) -> pd.api.extensions.ExtensionArray:
    codes, cells = coded(ids)
    return pd.array([*cells, ""], dtype="str").take(codes)


def _flat(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """With text for column names, a named index as columns, and a label of its own for each row."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name}: expected a pandas DataFrame, not {type(frame).__name__}")
    if levels := [level for level in frame.index.names if level is not None and level not in frame]:
        frame = frame.reset_index(levels)
    if not frame.index.is_unique:
        frame = frame.reset_index(drop=True)
    return frame if frame.columns.dtype == "str" else frame.rename(columns=str)
