"""Which column is which."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from stationgcn.config.schema import suggest
from stationgcn.read.reading import Reading, listed

KEYS = {
    "stations": ["station"],
    "observations": ["station", "time"],
    "forecasts": ["station", "issue_time", "time"],
}
COORDINATES = ["latitude", "longitude", "elevation"]
LEAD_UNITS = {"h": "1h", "hour": "1h", "hours": "1h", "d": "1D", "day": "1D", "days": "1D", "minutes": "1min"}
VALID_TIMES = "time validtime valid validdate validdatetime targettime targetdate"

# Usual names, as `plain` spells them. The earlier one wins.
USUAL = {
    "station": "station stationid stationsid stationcode stationnumber stn stid siteid sitecode site wmoid "
    "locationid location icao sensorid id stationname sitename name",
    "issue_time": "issuetime forecastreferencetime referencetime reftime inittime init initdate runtime run "
    "rundate basetime issued issuedate issuedat",
    "time": VALID_TIMES + " datetime timestamp utc datetimeutc timeutc obstime tijd zeit uhrzeit heure hora",
    "date": "date datum messdatum yyyymmdd fecha obsdate",
    "year": "year yyyy",
    "month": "month",
    "day": "day",
    "hour": "hour hh hr",
    "minute": "minute",
    "lead": "lead leadtime forecastperiod forecasthour step "
    + " ".join(lead + unit for lead in ("lead", "leadtime") for unit in LEAD_UNITS),
    "member": "member realization realisation ensemblemember ensemble ens",
    "latitude": "latitude lat sitelatitude stationlatitude geobreite",
    "longitude": "longitude lon long lng sitelongitude stationlongitude geolaenge",
    "elevation": "elevation altitude elev alt elevationm altitudem stationelevation stationshoehe dem",
    "variable": "variable parameter element param",
    "value": "value",
}
REPEAT_MARK = r" #\d+$"  # ends the header of a column whose name an earlier one has
_CLOCK = ("year", "month", "day", "hour", "minute")
_HARMLESS_UNIT = re.compile(r"[(\[] ?(utc|gmt|m|°[ne]?|deg\w*|north|east) ?[)\]]$")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without case, spaces, punctuation, or a unit that is ours anyway."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"[\W_]", "", _HARMLESS_UNIT.sub("", folded)) or folded


def find(name: str, among: Iterable[str]) -> str | None:
    """The name itself, or else its only other spelling."""
    alike = [other for other in among if plain(other) == plain(name)]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def fits(name: str, pattern: str) -> bool:
    """Whether a name is the pattern, or matches it as a glob, in any letter case."""
    return plain(name) == plain(pattern) or fnmatchcase(name.casefold(), pattern.casefold())


def require(name: str, among: Sequence[str], reading: Reading, option: str) -> str:
    """Like `find`, for a name that an option gives."""
    if (found := find(name, among)) is None:
        raise reading.error(f"`{option}` names {name!r}, which is not there; {suggest(name, list(among))}")
    return found


def familiar(reading: Reading) -> set[str]:
    """The plain names that mark a line as the header."""
    named = [name for names in reading.source.columns.values() for name in names]
    return {*" ".join(USUAL.values()).split(), *map(plain, [*named, *reading.wanted])}


def match_roles(headers: Sequence[str], reading: Reading) -> dict[str, list[str]]:
    """The columns behind each key, coordinate, `lead`, `member`, `variable` and `value` that is there."""
    source = reading.source
    named = {
        role: [require(name, headers, reading, f"columns.{role}") for name in names]
        for role, names in source.columns.items()
        if role in USUAL
    }
    taken = {plain(name) for names in source.columns.values() for name in names}
    taken |= set(map(plain, reading.wanted))
    free = {plain(header): header for header in reversed(headers) if plain(header) not in taken}
    roles = {
        role: [free[found[0]]]
        for role, usual in USUAL.items()
        if (found := [name for name in usual.split() if name in free])
    }
    if reading.literal and "percentile" in free:
        roles.setdefault("member", [free["percentile"]])
    if "station" not in named and (source.wide or source.station):
        roles.pop("station", None)
    if reading.table == "stations" and "height" in free:
        roles.setdefault("elevation", [free["height"]])
    roles |= named
    if "time" in named:
        roles = {role: columns for role, columns in roles.items() if role not in ("date", *_CLOCK)}
    _join_time(roles)
    if not {"variable", "value"} <= set(roles):
        roles = {role: columns for role, columns in roles.items() if role not in ("variable", "value")}
    return roles


def _join_time(roles: dict[str, list[str]]) -> None:
    """Replace the parts of a time by one entry that lists their columns, the largest unit first."""
    date = roles.pop("date", [])
    year, month, day, hour, minute = (roles.pop(part, []) for part in _CLOCK)
    date = date or (year + month + day if year and month and day else [])
    if date:
        roles["time"] = date + (roles.get("time") or (hour and hour + minute))


def absent(role: str, headers: Sequence[str], reading: Reading) -> Exception:
    """The error for a key that no column holds."""
    others = {
        "station": ", `station: ID`, {station} in the path, or `wide: VARIABLE` for a column per station",
        "issue_time": ", {issue_time} in the path, a `lead` column, or a fixed `lead: 1d`",
    }
    mend = f"give `columns: {{{role}: NAME}}`{others.get(role, '')}"
    return reading.error(f"no column {role!r} among {listed(headers, 12)}; {mend}")
