"""What all sections of the settings share: strict keys, durations and readable errors."""

import difflib
import re
from datetime import datetime, time, timedelta
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError, model_validator

from stationgcn.config.errors import InputError

SECONDS = {"w": 604800, "d": 86400, "h": 3600, "min": 60, "s": 1}


def parse_duration(value: object) -> timedelta:
    """`15min`, `12h`, `1d` or a timedelta. A bare number other than 0 has no unit and is refused."""
    if isinstance(value, timedelta) and value >= timedelta(0):
        return timedelta(seconds=value.total_seconds())
    if str(value) == "0":
        return timedelta(0)
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?(w|d|h|min|s)", str(value).strip().lower())
    if not match:
        raise ValueError(f"{value!r} is not a duration; write it like 15min, 12h or 1d")
    return timedelta(seconds=round(float(match[1]) * SECONDS[match[2]]))


def format_duration(duration: timedelta) -> str:
    """The shortest spelling in days, hours, minutes or seconds."""
    seconds = round(duration.total_seconds())
    unit = next(unit for unit in ("d", "h", "min", "s") if seconds % SECONDS[unit] == 0)
    return f"{seconds // SECONDS[unit]}{unit}"


Duration = Annotated[
    timedelta, BeforeValidator(parse_duration), PlainSerializer(format_duration, when_used="json")
]


def parse_time_of_day(value: object) -> timedelta:
    """`06:00` in UTC, or `06:00+01:00`, as the time since midnight UTC."""
    if isinstance(value, timedelta):
        return value % timedelta(days=1)
    try:
        clock = time.fromisoformat(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ValueError('is not a time of day; write it in quotes, like "06:00" or "06:00+01:00"') from None
    local = timedelta(hours=clock.hour, minutes=clock.minute, seconds=clock.second)
    return (local - (clock.utcoffset() or timedelta(0))) % timedelta(days=1)


def format_time_of_day(since_midnight: timedelta) -> str:
    return f"{datetime.min + since_midnight:%H:%M:%S}".removesuffix(":00") + "+00:00"


TimeOfDay = Annotated[
    timedelta, BeforeValidator(parse_time_of_day), PlainSerializer(format_time_of_day, when_used="json")
]


def suggest(word: str, known: list[str]) -> str:
    """The end of an error message: the nearest known word, or all of them."""
    nearest = difflib.get_close_matches(word, known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"known are: {', '.join(known[:30])}"


class Section(BaseModel):
    """A mapping of settings that is frozen and refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}; {suggest(str(key), known)}")
        return values

    @classmethod
    def parse(cls, values: object, *, origin: str = "settings") -> Self:
        """Validate, or raise an `InputError` that names `origin` and each faulty key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [
                (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
                for fault in error.errors()
                if fault["type"] != "too_short" or not fault["input"]  # else an item's own fault says it
            ]
            lines = [": ".join(filter(None, (origin, key, message))) for key, message in faults]
            raise InputError("\n".join(lines)) from None
