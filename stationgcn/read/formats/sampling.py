"""What GRIB and NetCDF grids share: the stations to read at, how a variable is read, and orography."""

import re

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.read.columns.names import find, plain
from stationgcn.read.columns.quantities import quantity_named
from stationgcn.read.formats.stencils import Kind
from stationgcn.read.reading import Reading, listed

GRAVITY = 9.80665  # m s-2; geopotential divided by it is height
_OROGRAPHY = ("elevation", "altitude", "orog", "orography", "hsurf", "surfacealtitude")
_CODE = re.compile(r"\b(code|flags?|type|category|categorical|binary mask)\b")
_DIRECTION = re.compile(r"\b(direction|degrees? ?true)\b")
_DEGREES = re.compile(r"|°|deg(rees?)?([ _]?(true|t|n|north))?")


class GridWithoutStationsError(InputError):
    """The file is a grid, and no station has coordinates at which to read it."""


def placed_sites(sites: pd.DataFrame | None, reading: Reading) -> pd.DataFrame:
    """The `station`, `latitude`, `longitude` and `elevation` of those that have a position."""
    if sites is None or not len(sites := sites.dropna(subset=["latitude", "longitude"])):
        mend = "add `stations: FILE` with their coordinates"
        raise GridWithoutStationsError(f"{reading.place}: a grid is read at the stations; {mend}")
    return sites.reindex(columns=["station", "latitude", "longitude", "elevation"])


def check_coverage(sites: pd.DataFrame, inside: np.ndarray, reading: Reading) -> None:
    if not inside.any():
        raise reading.error("every station lies outside the grid; check the stations' coordinates")
    if not inside.all():
        outside = listed(sites["station"][~inside])
        reading.note(f"stations left out because they lie outside the grid: {outside}")


def note_empty_stations(name: str, values: np.ndarray, ids: np.ndarray, reading: Reading) -> None:
    """Name the stations at which values [..., station] are all missing."""
    is_empty = np.isnan(values).reshape(-1, len(ids)).all(axis=0)
    if is_empty.any():
        reading.note(f"stations with no grid point nearby that has {name}: {listed(ids[is_empty])}")


def names_asked_for(reading: Reading) -> list[str]:
    """The file's names of the variables that the project or the source's options name."""
    source = reading.source
    theirs = [name for names in source.columns.values() for name in names]
    return theirs + [
        name for name in (*reading.wanted, *source.named_variables) if name not in source.columns
    ]


def kind_of(name: str, description: str, units: str, reading: Reading) -> Kind:
    """By the file's name for a variable, the project's, and the words that describe it."""
    ours = [ours for ours, theirs in reading.source.columns.items() if find(name, theirs)]
    words = " ".join([name, *ours, description, units]).lower().replace("_", " ")
    if _CODE.search(words):
        return "code"
    quantities = filter(None, map(quantity_named, [name, *ours]))
    is_direction = _DIRECTION.search(words) or any(known.kind == "direction" for known in quantities)
    return "direction" if is_direction and _DEGREES.fullmatch(units.lower()) else "amount"


def is_orography(name: str) -> bool:
    return plain(name) in _OROGRAPHY
