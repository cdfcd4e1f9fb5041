"""One checked place for each station, and one spelling for each id."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from stationgcn.graph.distance import cartesian_km
from stationgcn.read.columns.names import COORDINATES
from stationgcn.read.reading import Reading, listed

SAME_PLACE_KM = 2  # within one table, where only rounding differs
SAME_STATION_KM = 50  # between tables, of which one may give a model's grid point
NOTED_SHIFT_KM = 0.05  # between tables; a smaller difference gets no note
ELEVATIONS_M = (-500, 9000)  # from below the Dead Sea to above Everest
ELEVATION_CODES = (9999, 99999)  # mean "not known"

# Swapped coordinates. A station is far off, but would be within the network's radius if they were exchanged.
FEWEST_FOR_A_CENTRE = 4  # stations
RADIUS_IN_MEDIAN_DISTANCES = 3  # of the stations from their centre
LEAST_RADIUS_KM = 50
FAR_IN_RADII = 5
LEAST_FAR_KM = 500


def sites_in(rows: pd.DataFrame, columns: list[str], reading: Reading) -> pd.DataFrame:
    """One row per station, with the coordinates and those other `columns`. Longitudes lie in ±180."""
    station, found = pd.factorize(rows["station"])
    ids = pd.Index(found.tolist(), dtype="str")
    names = list(dict.fromkeys([*COORDINATES, *columns]))
    low, high = np.full((2, len(names), len(ids)), np.nan)  # [column, station] each
    for index, name in enumerate(names):
        if name in columns:
            values = rows[name].to_numpy(float)
            if name == "longitude":
                values = np.where((values > 180) & (values <= 360), values - 360, values)
            if name == "elevation":
                values = np.where(np.isin(values, ELEVATION_CODES), np.nan, values)
            np.fmin.at(low[index], station, values)
            np.fmax.at(high[index], station, values)
    for extremes in (low, high):
        _refuse_impossible(ids, extremes[:3], reading)
    if (moved := _apart_km(low[:2].T, high[:2].T) > SAME_PLACE_KM).any():
        places = [f"{ids[i]} ({_show(low[:2, i])} and {_show(high[:2, i])})" for i in np.flatnonzero(moved)]
        raise reading.error(f"one id is at two places: {listed(places)}; mend them, or give each place an id")
    _refuse_swapped(ids, high[:2].T, reading)
    return pd.DataFrame({"station": ids, **dict(zip(names, high, strict=True))})


def add_sites(sites: pd.DataFrame | None, more: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The stations of both. Where both give a value, the first holds."""
    if sites is None:
        return more
    both = sites.merge(more, on="station", suffixes=("", " again"))
    here, there = (both[[f"latitude{end}", f"longitude{end}"]].to_numpy() for end in ("", " again"))
    apart_km = _apart_km(here, there)
    if (far := apart_km > SAME_STATION_KM).any():
        places = [
            f"{both['station'][i]} ({_show(there[i])}, not {_show(here[i])})" for i in np.flatnonzero(far)
        ]
        raise reading.error(f"one id is at two places, here and in another table: {listed(places)}; mend one")
    reading.count(
        "stations whose coordinates differ from an earlier table's, which hold",
        (apart_km > NOTED_SHIFT_KM).sum(),
    )
    return pd.concat([sites, more]).groupby("station", sort=False).first().reset_index()


def respellings(ids: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Ids that differ from exactly one known id by leading zeros alone, as a spreadsheet leaves them."""
    ids, known = set(ids), set(known)
    if ids <= known:
        return {}
    bare = {
        id_: id_.removesuffix(".0").lstrip("0") for id_ in ids | known if id_.removesuffix(".0").isdigit()
    }
    known_count = Counter(bare[id_] for id_ in known if id_ in bare)
    given_count = Counter(bare[id_] for id_ in ids if id_ in bare)
    unambiguous = {number for number in known_count if known_count[number] == given_count[number] == 1}
    spelling = {bare[id_]: id_ for id_ in known if bare.get(id_) in unambiguous}
    return {id_: spelling[bare[id_]] for id_ in sorted(ids - known) if bare.get(id_) in spelling}


def joined(spellings: dict[str, str]) -> str:
    """The note on ids that `respellings` matched."""
    return "ids joined despite leading zeros: " + listed(f"{old} = {new}" for old, new in spellings.items())


def _refuse_impossible(ids: pd.Index, coordinates: np.ndarray, reading: Reading) -> None:
    latitude, longitude, elevation = coordinates

    def refuse(faulty: np.ndarray, fault: str, mend: str, *values: np.ndarray) -> None:
        if faulty.any():
            places = (f"{ids[i]} ({_show([v[i] for v in values])})" for i in np.flatnonzero(faulty))
            raise reading.error(f"{fault} at stations {listed(places, 30)}; {mend}")

    outside = (np.abs(latitude) > 90) | (np.abs(longitude) > 180)
    swapped = (np.abs(longitude[outside]) <= 90).all() and (np.abs(latitude[outside]) <= 180).all()
    mend = "the two seem to be swapped" if swapped else "write degrees, and look for a lost decimal mark"
    refuse(outside, "latitude or longitude is out of range", mend, latitude, longitude)
    unknown = (latitude == 0) & (longitude == 0)
    refuse(unknown, "the place is 0, 0", "give the real one, or leave the cells empty", latitude, longitude)
    outside = (elevation < ELEVATIONS_M[0]) | (elevation > ELEVATIONS_M[1])
    refuse(outside, "elevation is out of range", "write metres, or leave the cell empty", elevation)


def _refuse_swapped(ids: pd.Index, positions: np.ndarray, reading: Reading) -> None:
    """A station far from all others, which would be among them with its two coordinates exchanged."""
    placed = positions[np.isfinite(positions).all(axis=1)]
    if len(placed) < FEWEST_FOR_A_CENTRE:
        return
    centre = np.median(placed, axis=0)[None]
    median_distance_km = np.median(_apart_km(placed, centre))
    radius_km = max(RADIUS_IN_MEDIAN_DISTANCES * median_distance_km, LEAST_RADIUS_KM)
    far = _apart_km(positions, centre) > max(FAR_IN_RADII * radius_km, LEAST_FAR_KM)
    within_if_exchanged = _apart_km(positions[:, ::-1], centre) < radius_km
    if (swapped := far & within_if_exchanged).any():
        raise reading.error(f"latitude and longitude are swapped at {listed(ids[swapped])}; exchange them")


def _apart_km(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    return np.linalg.norm(cartesian_km(here) - cartesian_km(there), axis=1)


def _show(values: Iterable[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
