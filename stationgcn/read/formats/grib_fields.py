"""Which of a GRIB file's fields are read, and into which column."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from stationgcn.read.columns.cells import as_text
from stationgcn.read.columns.names import find, fits
from stationgcn.read.formats.sampling import names_asked_for
from stationgcn.read.reading import Reading, listed

INSTANT = "instant"
CHOICES = ("typeOfLevel", "level", "stepType")  # `where` on these spares a variable that has no choice
_STACKED = ("isobaricInhPa", "isobaricInPa", "hybrid", "generalVertical", "generalVerticalLayer")
_LEVEL_UNITS = {"isobaricInhPa": "hPa", "isobaricInPa": "Pa", "heightAboveGround": "m"}


@dataclass(frozen=True, eq=False)
class Field:
    """The header of one GRIB field."""

    name: str  # as cfgrib gives it
    level_type: str
    level: float
    bottom: float | None  # of a layer
    step_type: str
    variant: str  # what else tells it from others of its parameter, such as a percentile
    issue_time: pd.Timestamp
    lead: pd.Timedelta  # at the end of the step range
    period: pd.Timedelta  # the length of the step range
    member: int | None
    units: str
    keys: Mapping[str, str] = field(default_factory=dict)  # the other ecCodes keys that `where` names

    @property
    def level_name(self) -> str:
        if self.level_type in _LEVEL_UNITS:
            return f"{self.level:g}{_LEVEL_UNITS[self.level_type]}"
        if self.bottom is not None and self.bottom != self.level:
            return f"{self.level_type}{self.level:g}-{self.bottom:g}"
        return f"{self.level_type}{self.level:g}" if self.level else self.level_type

    @property
    def aspects(self) -> tuple[str, str, str]:
        """The words that may follow its name, to tell it from other fields of that name."""
        return self.level_name, "" if self.step_type == INSTANT else self.step_type, self.variant

    def names(self, telling: tuple[bool, ...] = (False, False, False)) -> list[str]:
        """Those that have the telling aspects, the shortest first."""
        words = zip(self.aspects, telling, strict=True)
        options = [[word] if is_telling else ["", word] for word, is_telling in words]
        return ["_".join(filter(None, (self.name, *chosen))) for chosen in itertools.product(*options)]

    def value_of(self, key: str) -> str | None:
        """Of a key in `where`. The name of a level type stands for the level, as in cfgrib."""
        known = dict(zip(CHOICES, (self.level_type, f"{self.level:g}", self.step_type), strict=True))
        known |= {self.level_type: known["level"], **self.keys}
        return known.get(find(key, known) or key)


def may_be_read(one: Field, reading: Reading) -> bool:
    """Whether the options leave room for a field, which is otherwise not worth unpacking."""
    if reading.source.keep is None:
        return True
    patterns = [*names_asked_for(reading), *reading.source.keep]
    return any(fits(name, pattern) for name in one.names() for pattern in patterns)


def sole_stacked_level(fields: list[Field]) -> str | None:
    """The pressure or model level of a file that holds no other, as where each level has its own file."""
    levels = {one.level_name for one in fields}
    return levels.pop() if len(levels) == 1 and fields[0].level_type in _STACKED else None


def columns_of(fields: list[Field], reading: Reading) -> dict[str, list[Field]]:
    """The fields that `where` leaves, by the header of their column."""
    variables = defaultdict(list)
    for one in fields:
        variables[one.name].append(one)
    asked = names_asked_for(reading)
    is_one_of_a_stack = sole_stacked_level(fields) is not None
    columns = defaultdict(list)
    for name, all_fields in variables.items():
        chosen = _chosen(all_fields, reading, is_one_of_a_stack=is_one_of_a_stack)
        telling = _telling_aspects(chosen)
        headers = set()
        for one in chosen:
            names = one.names(telling)
            named = [header for header in names if find(header, asked)]
            if named or names[0] == name or not reading.literal:
                headers.add((named or names)[0])
                for header in dict.fromkeys(named or names[:1]):
                    columns[header].append(one)
        is_lost = name not in headers if chosen else any(_telling_aspects(all_fields))
        if is_lost and find(name, asked):
            raise _ambiguous(name, chosen or all_fields, reading, fits_where=bool(chosen))
    return dict(columns)


def _telling_aspects(fields: list[Field]) -> tuple[bool, ...]:
    """Which aspects differ. At lead 0 a range has no length, and centres mark it as they please."""
    later = [one for one in fields if one.lead] or fields
    return tuple(
        len({one.aspects[at] for one in among}) > 1 for at, among in enumerate([fields, later, fields])
    )


def _chosen(fields: list[Field], reading: Reading, *, is_one_of_a_stack: bool) -> list[Field]:
    """Of one variable's fields, those that `where` leaves."""
    has_levels, has_step_types, _ = _telling_aspects(fields)
    has_levels |= is_one_of_a_stack
    for key, allowed in reading.source.where.items():
        choice = find(key, CHOICES)
        is_level = choice in ("typeOfLevel", "level") or any(find(key, [one.level_type]) for one in fields)
        if (is_level and not has_levels) or (choice == "stepType" and not has_step_types):
            continue
        if all(one.value_of(key) is None for one in fields):
            continue
        spellings = {as_text(word).casefold().removesuffix(".0") for word in allowed}
        left = [one for one in fields if str(one.value_of(key)).casefold() in spellings]
        reading.count(f"fields left out by `where: {key}`", len(fields) - len(left))
        fields = left
    return fields


def _ambiguous(name: str, fields: list[Field], reading: Reading, *, fits_where: bool) -> Exception:
    telling = _telling_aspects(fields)
    headers = list(dict.fromkeys(one.names(telling)[0] for one in fields))
    ours = next((ours for ours, theirs in reading.source.columns.items() if find(name, theirs)), name)
    mend = f"name one, as in `columns: {{{ours}: {headers[0]}}}`"
    if not fits_where:
        return reading.error(
            f"`where` leaves no field of {name}, which comes as {listed(headers, 30)}; mend it"
        )
    choices = [
        f"{key}: {fields[0].value_of(key)}"
        for key in CHOICES
        if len({one.value_of(key) for one in fields}) > 1
    ]
    first = [one for one in fields if all(one.value_of(key) == fields[0].value_of(key) for key in CHOICES)]
    if not any(_telling_aspects(first)):
        mend += f", or choose with `where: {{{', '.join(choices)}}}`"
    return reading.error(f"{name} comes as {listed(headers, 30)}; {mend}")
