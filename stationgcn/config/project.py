"""The project file: settings, plus where the data are and when to run."""

from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, PrivateAttr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import Section
from stationgcn.config.settings import Choices, Settings
from stationgcn.config.source import Source

SOURCES = ("stations", "observations", "forecasts")


class Schedule(Section):
    """Cron lines, in UTC."""

    train: str | None = None
    predict: str | None = None
    verify: str | None = None


class Project(Choices):
    name: str = Field(pattern=r"^\w[\w .-]{0,99}$")
    stations: Source | None = None
    observations: Source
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

    @property
    def settings(self) -> Settings:
        return Settings(
            **{key: getattr(self, key) for key in Choices.model_fields},
            delay=self.observations.delay,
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
        _override(values, override)
    project = Project.parse(values, origin=str(file))
    project._file = Path(file).resolve()
    return project


def _override(values: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: write KEY=VALUE, such as graph.threshold_km=30")
    *sections, last = key.strip().split(".")
    for section in sections:
        inner = values.get(section) or {}
        if section in SOURCES and isinstance(inner, str):
            inner = {"path": inner}
        if not isinstance(inner, dict):
            raise InputError(f"--set {override}: {section} has no keys of its own")
        values[section] = dict(inner)  # a copy, since YAML anchors share their mappings
        values = values[section]
    try:
        values[last] = yaml.safe_load(text)
    except yaml.YAMLError:
        values[last] = text  # a glob or a cron line that starts with *
