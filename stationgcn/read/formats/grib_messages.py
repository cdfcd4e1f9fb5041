"""GRIB messages, one at a time: their headers, and their values at the stations."""

from collections.abc import Iterator
from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
from cfgrib.cfmessage import from_grib_date_time, from_grib_step
from cfgrib.messages import MISSING_VAUE_INDICATOR, FileStream, Message

from stationgcn.read.columns.cells import as_text
from stationgcn.read.columns.names import USUAL, find
from stationgcn.read.formats.grib_fields import CHOICES, INSTANT, Field
from stationgcn.read.formats.grib_frames import first_broken_message
from stationgcn.read.formats.stencils import Stencil, stencil_of
from stationgcn.read.reading import Reading

DAMAGE = (eccodes.CodesInternalError, EOFError, IndexError, TypeError, OverflowError)
MOST_POINTS = 200_000_000  # of a grid; a header that says more is damaged
REMEMBERED_GRIDS = 4  # finding the stations in a grid takes longer than reading a field
SECONDS_PER_HOUR = 3600
# ECMWF's first edition marks these totals since the start of the run as instants.
_TOTALS = ("tp", "cp", "lsp", "sf", "e", "ro", "sund", "ssrd", "strd", "ssr", "str", "fdir", "sshf", "slhf")
_PARAMETER_KEYS = (
    "discipline",
    "parameterCategory",
    "parameterNumber",
    "table2Version",
    "indicatorOfParameter",
)
_VARIANT_KEYS = {
    "percentileValue": "p",
    "derivedForecast": "derived",
    "probabilityType": "probability",
    "lowerLimit": "from",
    "upperLimit": "to",
}
_stencils: dict[tuple[str, bytes, bool], Stencil | None] = {}


def messages_in(path: Path, reading: Reading) -> Iterator[Message]:
    if (offset := first_broken_message(path)) is not None:
        raise reading.error(f"the GRIB message at byte {offset:,} is damaged or cut short; fetch it again")
    for _, message in FileStream(str(path), errors="raise").items():
        yield message


def header_of(message: Message, reading: Reading) -> Field:
    name, level_type, step_type = _name(message, reading), message["typeOfLevel"], message["stepType"]
    start, end = (
        pd.Timedelta(seconds=round(from_grib_step(message, key) * SECONDS_PER_HOUR))
        for key in ("startStep:int", "endStep:int")
    )
    if step_type == INSTANT and name in _TOTALS:
        step_type, start = "accum", pd.Timedelta(0)
    variants = {word: _get(message, key) for key, word in _VARIANT_KEYS.items()}
    others = [key for key in reading.source.where if not find(key, [*CHOICES, *USUAL, "number", "step"])]
    keys = {key: _get(message, key) for key in others}
    return Field(
        name=name,
        level_type=level_type,
        level=message.get("level:float", 0.0),
        bottom=message.get("bottomLevel:float") if level_type.endswith("Layer") else None,
        step_type=step_type,
        variant="_".join(word + as_text(value) for word, value in variants.items() if value is not None),
        issue_time=pd.Timestamp(from_grib_date_time(message), unit="s"),
        lead=end,
        period=end - start,
        member=_get(message, "number"),
        units=message["units"],
        keys={key: as_text(value) for key, value in keys.items() if value is not None},
    )


def _get(message: Message, key: str) -> int | None:
    """`None` for a key that the message lacks, or marks as missing."""
    value = message[key] if eccodes.codes_is_defined(message.codes_id, key) else None
    return None if value in (eccodes.CODES_MISSING_LONG, eccodes.CODES_MISSING_DOUBLE) else value


def _name(message: Message, reading: Reading) -> str:
    """cfgrib's. A parameter that ecCodes does not know goes by its numbers."""
    for key in ("cfVarName", "shortName"):
        if (name := message.get(key, "unknown")) not in ("unknown", "undef"):
            return str(name)
    if reading.literal:
        return "unknown"
    numbers = [message.get(f"{key}:int") for key in _PARAMETER_KEYS]
    return "_".join(["param", *(str(number) for number in numbers if number is not None)])


def stencil_for(message: Message, positions: np.ndarray, reading: Reading) -> Stencil | None:
    """`None` for a field that does not say where its points are."""
    if max(message["numberOfPoints"], message["numberOfValues"]) > MOST_POINTS:
        raise reading.error("a field has an impossible number of points; fetch the file again")
    key = (message["md5GridSection"], positions.tobytes(), reading.literal)
    if key not in _stencils:
        if len(_stencils) >= REMEMBERED_GRIDS:
            _stencils.clear()
        _stencils[key] = _stencil(message, positions, reading)
    return _stencils[key]


def _stencil(message: Message, positions: np.ndarray, reading: Reading) -> Stencil | None:
    if not eccodes.codes_is_defined(message.codes_id, "latitudes"):
        return None
    latitude, longitude = (np.reshape(message[key], _shape(message)) for key in ("latitudes", "longitudes"))
    return stencil_of(latitude, longitude, positions, nearest_only=reading.literal)


def _shape(message: Message) -> tuple[int, ...]:
    """Rows and columns in the order of the values, if the grid has them."""
    rows, columns, size = _get(message, "Ny"), _get(message, "Nx"), message["numberOfPoints"]
    if not rows or not columns or rows * columns != size:
        return (size,)
    return (columns, rows) if _get(message, "jPointsAreConsecutive") else (rows, columns)


def values_at(message: Message, points: np.ndarray) -> np.ndarray:
    """NaN where the bitmap has none."""
    values = np.atleast_1d(message["values"])
    if _get(message, "alternativeRowScanning") and len(shape := _shape(message)) == 2:
        rows = values.reshape(shape)
        rows[1::2] = rows[1::2, ::-1]
    with np.errstate(over="ignore"):
        values = values[points].astype(np.float32)
    return np.where(values == MISSING_VAUE_INDICATOR, np.float32(np.nan), values)
