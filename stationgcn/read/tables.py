"""The three tables, checked."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.source import Source
from stationgcn.read.columns.cells import coded
from stationgcn.read.columns.layouts import arrange, merge_repeats
from stationgcn.read.columns.names import COORDINATES, KEYS, USUAL, plain
from stationgcn.read.reading import Reading
from stationgcn.read.sites import add_sites, joined, respellings, sites_in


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

    def place(self, table: str) -> str:
        """What a message calls a table."""
        return self.places.get(table, table)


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
            tables = add_table(tables, arrange(_flat(frame, name), reading), reading)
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


def add_table(tables: Tables, rows: pd.DataFrame, reading: Reading) -> Tables:
    """Add arranged rows. Ids take the spelling of earlier tables, and coordinates move to `stations`."""
    earlier = tables.stations if tables.stations is not None else tables.observations
    if earlier is not None and (spellings := respellings(ids_in(rows), ids_in(earlier))):
        reading.note(joined(spellings))
        rows = rows.assign(station=rows["station"].map({id_: id_ for id_ in ids_in(rows)} | spellings))
    stations, carried = tables.stations, [name for name in COORDINATES if name in rows]
    if reading.table == "stations":
        stations = sites_in(rows, carried + variables_in(rows), reading)
    elif carried:
        stations = add_sites(stations, sites_in(rows, carried, reading), reading)
        rows = rows.drop(columns=carried)
    changes: dict = {"stations": stations, "places": tables.places | {reading.table: reading.place}}
    if reading.table != "stations":
        keys = KEYS[reading.table] + (["member"] if "member" in rows else [])
        rows = merge_repeats(rows, keys, reading).reset_index(drop=True)
        changes[reading.table] = rows.assign(
            **{key: _as_text(rows[key]) for key in keys if "time" not in key}
        )
    return replace(tables, notes=(*tables.notes, *reading.notes), **changes)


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
    """With text for column names, and a named index as columns."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name}: expected a pandas DataFrame, not {type(frame).__name__}")
    if levels := [level for level in frame.index.names if level is not None and level not in frame]:
        frame = frame.reset_index(levels)
    return frame if frame.columns.dtype == "str" else frame.rename(columns=str)
