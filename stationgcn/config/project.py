"""The project file: settings, plus where the data are and when to run."""

from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field, PrivateAttr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import Section
from stationgcn.config.settings import Choices, Settings
from stationgcn.config.source import Source, as_list

SOURCES = ("stations", "observations", "forecasts")


class Schedule(Section):
    """Cron lines, in UTC."""

    train: str | None = None
    predict: str | None = None
    verify: str | None = None


class Project(Choices):
    name: str = Field(pattern=r"^\w[\w .-]{0,99}$")
    stations: Source | None = None
    observations: Annotated[tuple[Source, ...], BeforeValidator(as_list), Field(min_length=1)]
    forecasts: Source | None = None
    schedule: Schedule = Schedule()
    _file: Path = PrivateAttr(Path("stationgcn.yml"))

    @property
    def file(self) -> Path:
        return self._file

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self._file.parent

    def sources(self, table: str) -> tuple[Source, ...]:
        """Where a table comes from, in the order in which they are read."""
        given = getattr(self, table)
        return (given,) if isinstance(given, Source) else given or ()

    @property
    def settings(self) -> Settings:
        delays = [source.delay for source in self.observations if source.delay is not None]
        return Settings(
            **{key: getattr(self, key) for key in Choices.model_fields},
            delay=max(delays, default=None),  # so that nothing is used before it is known
            local_midnight=-self.observations[0].standard_offset,
            forecast_delay=(self.forecasts and self.forecasts.delay) or timedelta(0),
        )


def load_project(file: str | Path, overrides: Iterable[str] = ()) -> Project:
    """Read and check a project file. Each override is `KEY=VALUE`, with dots between nested keys."""
    try:
        values = yaml.safe_load(Path(file).read_bytes())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; name a project file, or run `stationgcn init`") from None
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{file}: expected lines such as `task: correct`; `stationgcn init` writes them")
    for override in overrides:
        values = _override(values, override)
    project = Project.parse(values, origin=str(file))
    project._file = Path(file).resolve()
    return project


def _override(values: dict[str, Any], override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: write KEY=VALUE, such as graph.threshold_km=30")
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError:
        value = text  # a glob or a cron line that starts with *
    keys = key.strip().split(".")
    try:
        return _with_value(values, keys, value)
    except TypeError:
        raise InputError(f"--set {override}: {'.'.join(keys[:-1])} has no keys of its own") from None


def _with_value(section: Any, keys: list[str], value: object, *, is_source: bool = False) -> Any:
    """A copy, since YAML anchors share their mappings. In a list of sources, the key is set for each."""
    if not keys:
        return value
    if is_source and isinstance(section, list):
        return [_with_value(source, keys, value, is_source=True) for source in section]
    if is_source and isinstance(section, str):
        section = {"path": section}
    key, *inner_keys = keys
    section = {**(section or {})}
    return section | {key: _with_value(section.get(key), inner_keys, value, is_source=key in SOURCES)}
