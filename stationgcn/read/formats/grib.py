"""A GRIB file as a table: a row for each station, run, lead and member, a column for each kind of field."""

from pathlib import Path

import numpy as np
import pandas as pd

from stationgcn.config.settings import Statistic
from stationgcn.read.columns.names import find
from stationgcn.read.formats import grib_messages, sampling
from stationgcn.read.formats.cf_times import stated_span, stated_units
from stationgcn.read.formats.grib_fields import CHOICES, Field, columns_of, may_be_read, sole_stacked_level
from stationgcn.read.reading import Reading
from stationgcn.read.stated import Stated

Key = tuple[pd.Timestamp, pd.Timedelta, int]  # run, lead and member
Values = dict[Field, np.ndarray]  # [station]

STATISTICS: dict[str, Statistic] = {"accum": "sum", "avg": "mean", "min": "min", "max": "max"}
_CFGRIB_NAMES = {"issue_time": "time", "lead": "step", "time": "valid_time", "member": "number"}


def read_grib(path: Path, reading: Reading, sites: pd.DataFrame | None) -> pd.DataFrame:
    try:
        values, sites = _fields_at_stations(path, reading, sites)
    except grib_messages.DAMAGE as error:
        said = "it holds no message" if isinstance(error, EOFError) else error
        raise reading.error(f"cannot be read as GRIB ({said}); fetch it again, or check `format`") from error
    ground = [one for one in values if _is_ground(one, reading)]
    by_header = columns_of([one for one in values if one not in ground], reading)
    columns = {header: _by_key(header, fields, values, reading) for header, fields in by_header.items()}
    keys = sorted({key for fields in columns.values() for key in fields} or set(map(_key, ground)))
    if not keys:
        return pd.DataFrame()

    ids = sites["station"].to_numpy(object)
    table = _key_columns(keys, ids, reading, has_members=any(one.member is not None for one in values))
    absent = np.full(len(ids), np.nan, np.float32)
    for header, fields in columns.items():
        at_stations = np.stack([values[fields[key]] if key in fields else absent for key in keys])
        sampling.note_empty_stations(header, at_stations, ids, reading)
        table[header] = at_stations.ravel()
        reading.stated[header] = _stated(header, list(fields.values()), reading)
    if ground:
        table["height_difference"] = (sites["elevation"].to_numpy() - _ground_m(ground, values, keys)).ravel()
        reading.stated["height_difference"] = Stated("m")
    return pd.DataFrame(table | _labels(list(values), list(table), reading), copy=False)


def _fields_at_stations(
    path: Path, reading: Reading, sites: pd.DataFrame | None
) -> tuple[Values, pd.DataFrame]:
    """The fields that may be needed, and the stations that their grids cover."""
    values: Values = {}
    placed = None
    for message in grib_messages.messages_in(path, reading):
        one = grib_messages.header_of(message, reading)
        if placed is None:
            placed = sampling.placed_sites(sites, reading)
            positions = placed[["latitude", "longitude"]].to_numpy(float)
            inside = np.zeros(len(placed), bool)
        stencil = grib_messages.stencil_for(message, positions, reading)
        if stencil is None:
            reading.note(f"{one.name} was left out, since its grid has no latitudes and longitudes")
            continue
        inside |= stencil.inside
        if may_be_read(one, reading) or _is_ground(one, reading) or not values:
            kind = sampling.kind_of(one.name, message["name"], one.units, reading)
            values[one] = stencil.sample(grib_messages.values_at(message, stencil.points), kind)
    if placed is None or not values:
        raise reading.error("no field has latitudes and longitudes; regrid the file, as with `cdo remap`")
    sampling.check_coverage(placed, inside, reading)
    return {one: at_stations[inside] for one, at_stations in values.items()}, placed[inside]


def _key(one: Field) -> Key:
    return one.issue_time, one.lead, one.member or 0


def _is_ground(one: Field, reading: Reading) -> bool:
    if one.name == "z" and one.level_type == "surface" and not reading.literal:
        return not any(find(name, sampling.names_asked_for(reading)) for name in one.names())
    return sampling.is_orography(one.name)


def _ground_m(ground: list[Field], values: Values, keys: list[Key]) -> np.ndarray:
    """[key, station]. Orography often comes at one lead only, and holds for its run or the whole file."""
    by_run = {one.issue_time: values[one] / (sampling.GRAVITY if one.name == "z" else 1) for one in ground}
    return np.stack([by_run.get(run, by_run[max(by_run)]) for run, _, _ in keys])


def _by_key(header: str, fields: list[Field], values: Values, reading: Reading) -> dict[Key, Field]:
    """One field for each key.

    Of several step ranges a total takes the longest, which leaves no time out whichever leads there are.
    Other statistics take the shortest.
    """
    chosen: dict[Key, Field] = {}
    for one in fields:
        earlier = chosen.setdefault(_key(one), one)
        if earlier is one or reading.literal:
            continue
        if earlier.period != one.period:
            reading.count(f"fields of {header} left out for another step range with the same end", 1)
            choose = max if one.step_type == "accum" else min
            chosen[_key(one)] = choose(earlier, one, key=lambda field: field.period)
            continue
        if (np.abs(values[earlier] - values[one]) > 0).any():
            reading.count(f"fields of {header} replaced by a later one with other values", 1)
            if reading.source.repeats is None:
                mend = "choose by an ecCodes key with `where`, or let the last hold with `repeats: last`"
                reading.object_to(f"{header} has several fields for one run, lead and member; {mend}")
        values[one] = np.where(np.isnan(values[one]), values[earlier], values[one])
        chosen[_key(one)] = one
    return chosen


def _stated(header: str, fields: list[Field], reading: Reading) -> Stated:
    spellings = {stated_units(one.units) for one in fields}
    if len(spellings) > 1:
        mend = "choose with `where: {units: VALUE}`, or put each in a file of its own"
        raise reading.error(
            f"{header} comes in {' and '.join(sorted({one.units for one in fields}))}; {mend}"
        )
    latest = max(fields, key=lambda one: one.lead)
    said = Stated(spellings.pop(), STATISTICS.get(latest.step_type))
    periods = pd.TimedeltaIndex([one.period for one in fields]).to_numpy()
    leads = pd.TimedeltaIndex([one.lead for one in fields]).to_numpy()
    return stated_span(header, said, periods, leads, reading)


def _key_columns(keys: list[Key], ids: np.ndarray, reading: Reading, *, has_members: bool) -> dict:
    runs, leads, members = (pd.Index(part).repeat(len(ids)) for part in zip(*keys, strict=True))
    runs = runs if reading.literal or not reading.source.timezone else runs.tz_localize("UTC")
    columns = {"issue_time": runs, "lead": leads, "time": runs + leads}
    if has_members:
        columns["member"] = members
    named = {name for names in reading.source.columns.values() for name in names} | set(reading.source.where)
    headers = {role: theirs for role, theirs in _CFGRIB_NAMES.items() if theirs in named}
    if reading.source.columns.get("issue_time") == ("time",):
        headers["time"] = _CFGRIB_NAMES["time"]
    else:
        headers.pop("issue_time", None)
    table = {headers.get(role, role): column for role, column in columns.items()}
    return {"station": np.tile(ids, len(keys)), **table}


def _labels(fields: list[Field], headers: list[str], reading: Reading) -> dict[str, str]:
    """Columns that pass the `where` that has been applied, and one that tells files of one level apart."""
    labels = {
        key: allowed[0]
        for key, allowed in reading.source.where.items()
        if allowed and not find(key, headers)
        if find(key, CHOICES) or any(one.value_of(key) is not None for one in fields)
    }
    if not labels and not reading.literal and (level := sole_stacked_level(fields)):
        return {"level": level}
    return labels
