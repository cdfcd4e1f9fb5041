"""The CF conventions on values: packing, calendars, valid ranges and flags."""

import re

import numpy as np
import xarray as xr

from stationgcn.read.columns.cells import as_text
from stationgcn.read.reading import Reading

REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian", "utc")
_LIMITS = "unpacked limits"  # our key in a variable's encoding
_BAD_WORDS = {"bad", "fail", "failed", "failure", "missing", "invalid", "erroneous", "rejected"}
_DENIALS = {"no", "not", "non"}


def decode(stored: xr.Dataset, reading: Reading) -> xr.Dataset:
    """Unpack numbers and times. Packed values that were never written hold the lowest integer but one."""
    leads = {}
    for name, variable in stored.variables.items():
        said = variable.attrs
        _check_calendar(str(name), said, reading)
        if "scale_factor" in said and variable.dtype.kind == "i" and variable.dtype.itemsize > 1:
            said.setdefault("_FillValue", np.iinfo(variable.dtype).min + 1)
        has_lead_name = str(name).lower().startswith(("lead", "step", "forecast_period"))
        leads[str(name)] = has_lead_name or said.get("standard_name") == "forecast_period"
    for name, bounds in bounds_in(stored).items():
        leads[bounds] = leads[name]
        stored.variables[bounds].attrs.pop("standard_name", None)  # or they would pass for the coordinate
        if units := stored.variables[name].attrs.get("units"):
            stored.variables[bounds].attrs.setdefault("units", units)
    limits = {name: _limits(variable) for name, variable in stored.variables.items()}
    cube = xr.decode_cf(stored, decode_timedelta=leads)
    for name, variable in cube.variables.items():
        variable.encoding[_LIMITS] = limits[name]
    return cube


def _check_calendar(name: str, said: dict, reading: Reading) -> None:
    calendar = str(said.get("calendar", "standard"))
    is_time = " since " in str(said.get("units"))
    if is_time and calendar.lower() not in REAL_CALENDARS and not reading.literal:
        mend = "convert it first, as with xarray's `convert_calendar('standard', align_on='date')`"
        raise reading.error(f"{name} is in the calendar {calendar}, whose dates are not real days; {mend}")


def bounds_in(cube: xr.Dataset) -> dict[str, str]:
    """The variable that holds the cells' bounds, by coordinate."""
    named = {
        str(name): str(variable.attrs.get("bounds") or variable.attrs.get("climatology"))
        for name, variable in cube.variables.items()
    }
    return {name: bounds for name, bounds in named.items() if bounds in cube.variables}


def flags_of(cube: xr.Dataset, name: str) -> list[str]:
    """The ancillary variables that hold a flag for each of a variable's values."""
    variable = cube.variables[name]
    return [
        other
        for other in str(variable.attrs.get("ancillary_variables", "")).split()
        if other in cube.variables and other != name
        if _is_flag(cube.variables[other].attrs) and set(cube.variables[other].dims) <= set(variable.dims)
    ]


def _is_flag(said: dict) -> bool:
    has_flags = not {"flag_meanings", "flag_values", "flag_masks"}.isdisjoint(said)
    return has_flags or str(said.get("standard_name")).endswith(("status_flag", "quality_flag"))


def valid_values(cube: xr.Dataset, name: str, reading: Reading) -> xr.Variable:
    """A variable without the values that its valid range or its flags disown. Those are counted."""
    variable = cube.variables[name].to_base_variable().load()
    if reading.literal or variable.dtype.kind not in "iuf":
        return variable
    reasons = {}
    if limits := variable.encoding.get(_LIMITS):
        low, high = limits
        reasons["outside its valid range"] = (variable < low) | (variable > high)
    for flags in flags_of(cube, name):
        for meaning, is_marked in _bad_marks(cube.variables[flags]).items():
            reasons[f"that {flags} marks {meaning}"] = is_marked
    for reason, is_invalid in reasons.items():
        if count := int((variable.notnull() & is_invalid).sum()):
            reading.count(f"values of {name} {reason}, left out", count)
            variable = variable.where(~is_invalid)
    return variable


def _limits(stored: xr.Variable) -> tuple[float, float] | None:
    """The valid range in unpacked numbers. It is given in packed ones, unless its type says otherwise."""
    said = stored.attrs
    ends = [*np.ravel(said["valid_range"])] if "valid_range" in said else []
    ends = ends or [said.get("valid_min"), said.get("valid_max")]
    given = [np.asarray(end) for end in ends if end is not None]
    is_numeric = all(end.size == 1 and end.dtype.kind in "iuf" for end in given)
    if not given or len(ends) != 2 or not is_numeric or stored.dtype.kind not in "iuf":
        return None
    low = -np.inf if ends[0] is None else _as_stored(ends[0], stored)
    high = np.inf if ends[1] is None else _as_stored(ends[1], stored)
    if low > high:
        return None
    scale, offset = float(said.get("scale_factor", 1)), float(said.get("add_offset", 0))
    is_whole = stored.dtype.kind != "f"
    is_unpacked = is_whole and all(end.dtype.kind == "f" for end in given)
    if (scale, offset) == (1, 0):
        return low, high
    if not is_unpacked:
        low, high = sorted([low * scale + offset, high * scale + offset])
    rounding = abs(scale) / 2 if is_whole else 0
    return low - rounding, high + rounding


def _as_stored(limit: object, stored: xr.Variable) -> float:
    """A limit as the variable's own type would hold it."""
    number = np.asarray(limit).reshape(())
    if stored.dtype.kind == "f":
        return float(number.astype(stored.dtype))
    if str(stored.attrs.get("_Unsigned")).lower() == "true" and number.dtype.kind == "i":
        return float(number.astype(f"u{stored.dtype.itemsize}"))
    return float(number)


def _bad_marks(flags: xr.Variable) -> dict[str, xr.Variable]:
    """Where each flag is set whose meaning says that the value is unusable."""
    meanings = " ".join(map(str, np.ravel(flags.attrs.get("flag_meanings", "")))).split()
    codes, masks = (_items(flags.attrs.get(key, [])) for key in ("flag_values", "flag_masks"))
    marks = {}
    for at, meaning in enumerate(meanings[: len(codes) or len(masks)]):
        words = set(re.split(r"[\W_]+", meaning.lower()))
        if not words & _BAD_WORDS or words & _DENIALS:
            continue
        cells = flags.values
        if cells.dtype.kind not in "iuf":
            is_set = np.vectorize(as_text, [object])(cells) == codes[at] if codes else np.zeros(cells.shape)
        elif at < len(masks):
            bits = np.nan_to_num(cells).astype(np.int64) & int(masks[at])
            is_set = bits == int(codes[at]) if codes else bits != 0
        else:
            is_set = cells == float(codes[at])
        marks[meaning] = xr.Variable(flags.dims, np.asarray(is_set, bool))
    return marks


def _items(attribute: object) -> list[str]:
    """The items of an attribute, which may be an array or one text."""
    return " ".join(map(as_text, np.ravel(np.asarray(attribute)))).replace(",", " ").split()
