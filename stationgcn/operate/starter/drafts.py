"""Which table each file is, and what it holds when read with no options."""

import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES
from stationgcn.config.source import Source
from stationgcn.read.columns.names import COORDINATES, match_roles
from stationgcn.read.formats.files import locate
from stationgcn.read.formats.opening import open_table
from stationgcn.read.formats.sampling import GridWithoutStationsError
from stationgcn.read.reading import Reading
from stationgcn.read.sources import read_rows
from stationgcn.read.stated import Stated
from stationgcn.read.tables import variables_in


@dataclass
class Draft:
    """What one source seems to hold."""

    table: str
    paths: list[str]
    headers: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    rows: pd.DataFrame | None = None
    stated: dict[str, Stated] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)

    @property
    def variables(self) -> list[str]:
        rows = self.rows
        return [] if rows is None else [name for name in variables_in(rows) if rows[name].notna().any()]


def draft_sources(files: list[Path], folder: Path) -> list[Draft]:
    """A draft for each kind of file, in the order of the tables. Paths start from `folder`."""
    kinds: dict[tuple[str, ...], Draft] = {}
    for file in files:
        draft = _examine(Path(os.path.relpath(file, folder)).as_posix(), folder)
        if (first := kinds.setdefault((draft.table, *draft.headers), draft)) is not draft:
            first.paths += draft.paths
    drafts = sorted(kinds.values(), key=lambda draft: SOURCES.index(draft.table))
    for draft in drafts:
        _try_reading(draft, folder, drafts)
    return drafts


def _examine(path: str, folder: Path) -> Draft:
    """Tell which table a file is from the roles of its columns."""
    reading = Reading("observations", Source(path=path), path)
    with locate(path, folder) as files:
        try:
            headers = list(open_table(files[0], reading)[0].columns)
        except GridWithoutStationsError:
            return Draft("forecasts", [path], [])
    roles = match_roles(headers, reading)
    if ("issue_time" in roles or "lead" in roles) and not re.search("obs|truth", path.lower()):
        return Draft("forecasts", [path], headers)
    if "time" not in roles and "latitude" in roles:
        return Draft("stations", [path], headers)
    if re.search("forecast|fcst", Path(path).name.lower()):
        return Draft("forecasts", [path], headers)
    return Draft("observations", [path], headers)


def _try_reading(draft: Draft, folder: Path, drafts: list[Draft]) -> None:
    """Read with no options but those that the files make plain, and keep the reader's complaint."""
    sites = next(
        (other.rows for other in drafts if other.rows is not None and "latitude" in other.rows), None
    )
    roles = match_roles(draft.headers, Reading(draft.table, Source(path=draft.paths[0]), draft.table))
    nameless = bool(draft.headers) and "station" not in roles
    if sites is not None and nameless and set(draft.headers) & set(sites["station"]):
        draft.options["wide"], nameless = "value", False
        draft.doubts.append("each station is a column; write the variable's name after `wide` and `target`")
    draft.options["path"] = path = _pattern(draft.paths, "{station}" if nameless else "*")
    others = tuple(other.paths[0] for other in drafts if other is not draft)
    reading = Reading(draft.table, Source.parse(draft.options), path, other_paths=others)
    try:
        with locate(path, folder, others) as files:
            if len(files) > len(draft.paths) > 1:
                draft.doubts.append(
                    f"`path` fits {len(files)} files, not {len(draft.paths)}; move the others"
                )
        places = (
            None
            if sites is None
            else sites.reindex(columns=["station", *COORDINATES]).drop_duplicates("station")
        )
        rows = read_rows(reading, folder, sites=places)
        draft.rows, draft.stated = rows.frame, rows.stated
        draft.doubts += reading.doubts
    except InputError as error:
        draft.doubts.append(str(error))


def _pattern(paths: list[str], wildcard: str) -> str:
    """One path for all, with the wildcard in place of the words in which they differ."""
    if len(paths) == 1:
        return paths[0]
    words = [re.split(r"([\W_])", path) for path in paths]
    start = _common_start(words)
    rests_backwards = [path[len(start) :][::-1] for path in words]
    end = _common_start(rests_backwards)[::-1]
    return "".join([*start, wildcard, *end])


def _common_start(sequences: list[list[str]]) -> list[str]:
    """The words with which all sequences begin."""
    by_position = zip(*sequences, strict=False)
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, by_position)]
