"""The three tables, checked."""

from dataclasses import dataclass

import pandas as pd

from stationgcn.errors import InputError

KEYS = {
    "stations": ["station"],
    "observations": ["station", "time"],
    "forecasts": ["station", "issue_time", "time"],
}
COORDINATES = ["latitude", "longitude", "elevation"]


@dataclass(frozen=True)
class Tables:
    """Ids are text, times are UTC without a zone, and every other column but `member` is a number."""

    stations: pd.DataFrame | None = None
    observations: pd.DataFrame | None = None
    forecasts: pd.DataFrame | None = None


def check_tables(
    stations: pd.DataFrame | None = None,
    observations: pd.DataFrame | None = None,
    forecasts: pd.DataFrame | None = None,
) -> Tables:
    """Bring tables to the types of `Tables`. Coordinates in the rows move to the stations table."""
    given = {"stations": stations, "observations": observations, "forecasts": forecasts}
    tables = {name: _typed(table, name) for name, table in given.items() if table is not None}
    sites = [tables.pop("stations")] if "stations" in tables else []
    for name, table in tables.items():
        if carried := [column for column in COORDINATES if column in table]:
            sites.append(table[["station", *carried]].dropna(subset="latitude"))
            tables[name] = table.drop(columns=carried)
    return Tables(pd.concat(sites).drop_duplicates("station") if sites else None, **tables)


def split_rows(rows: pd.DataFrame) -> Tables:
    """One frame of mixed rows, as a loaded model gets them: those with no `issue_time` are observations."""
    issued = rows["issue_time"].notna() if "issue_time" in rows else pd.Series(False, rows.index)
    observations = rows[~issued].drop(columns=["issue_time", "member"], errors="ignore")
    parts = [part.dropna(axis=1, how="all") if len(part) else None for part in (observations, rows[issued])]
    return check_tables(None, *parts)


def _typed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if missing := [key for key in KEYS[name] if key not in table]:
        raise InputError(f"{name}: no column {missing[0]!r}")
    times = {key: pd.to_datetime(table[key], utc=True).dt.tz_localize(None) for key in KEYS[name][1:]}
    return table.assign(station=table["station"].astype(str), **times)
