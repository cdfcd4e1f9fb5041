"""Where one table comes from, and how to read it. `docs/data.md` describes each option."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from stationgcn.config.schema import Duration, Section

Format = Literal["text", "excel", "parquet", "netcdf", "zarr", "grib", "json"]


def as_list(given: object) -> object:
    """One item may be written without the brackets of a list."""
    return given if isinstance(given, list | tuple) else [given]


Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
SomeTexts = Annotated[Texts, Field(min_length=1)]


class Source(Section):
    path: str = Field(min_length=1)
    delay: Duration | None = None

    # The file
    format: Format | None = None  # by default it follows from the file's name and content
    header: PositiveInt | None = None  # the line that holds the column names
    names: Texts = ()  # of the columns, in order, for a file that has no header line
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None

    # Columns and rows
    columns: dict[str, SomeTexts] = Field(default_factory=dict)  # our name: the file's
    keep: Texts | None = None  # patterns of the other columns to read
    where: dict[str, Texts] = Field(default_factory=dict)
    wide: str | None = None  # the variable, or a pattern of the headers, when each station is a column
    station: str | None = None  # the id, when the file does not give it
    repeats: Literal["last"] | None = (
        None  # of rows with one key, let the last hold whatever tells them apart
    )

    # Times
    time_format: str | None = None
    timezone: str | None = None
    lead: Duration | None = None
    lead_unit: Duration | None = None
    stamp: Literal["start", "end"] = "end"
    interval: Duration | None = None

    # Values, in the order in which they apply
    missing: Texts = ()
    mask: dict[str, dict[str, Texts]] = Field(default_factory=dict)  # variable: {column of flags: bad ones}
    replace: dict[str, dict[str, float]] = Field(default_factory=dict)
    scale: dict[str, float] = Field(default_factory=dict)
    offset: dict[str, float] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)  # by variable; they hold over the file's own
    running_totals: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("station", mode="before")
    @classmethod
    def _refuse_bare_numbers(cls, station: object) -> object:
        if isinstance(station, int | float):
            raise ValueError("put the id in quotes, since YAML changes numbers such as 0123")
        return station

    @field_validator("columns")
    @classmethod
    def _check_lists(cls, columns: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for ours, theirs in columns.items():
            if len(theirs) > 1 and ours not in ("station", "time", "issue_time"):
                raise ValueError(f"{ours} takes one column; only the station and the times take several")
        return columns

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; write it like utf-8 or cp1251") from None
        return encoding

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str | None) -> str | None:
        try:
            _zone(name or "UTC")
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown zone {name!r}; write it like Europe/Berlin or UTC+8") from None
        return name

    @property
    def zone(self) -> tzinfo | None:
        return _zone(self.timezone) if self.timezone else None

    @property
    def standard_offset(self) -> timedelta:
        """How far the zone's clock is ahead of UTC when there is no summer time."""
        zone, year = self.zone or UTC, date.today().year
        return min(zone.utcoffset(datetime(year, month, 1)) or timedelta(0) for month in (1, 7))

    @property
    def converted(self) -> set[str]:
        """The variables whose numbers an option changes."""
        return {*self.scale, *self.offset, *self.running_totals}

    @property
    def named_variables(self) -> list[str]:
        """Those that an option is about."""
        return list(dict.fromkeys([*sorted(self.converted), *self.replace, *self.units, *self.mask]))


def _zone(name: str) -> tzinfo:
    if match := re.fullmatch(r"(?:UTC|GMT)?([+-])(\d\d?)(?::(\d\d))?", name):
        ahead = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(ahead if match[1] == "+" else -ahead)
    return ZoneInfo(name)
