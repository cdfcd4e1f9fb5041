"""A first project file, drafted from the user's own files."""

import math
import os
import re
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

import pandas as pd
import yaml

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES
from stationgcn.config.schema import format_duration
from stationgcn.config.source import Source
from stationgcn.read.columns.names import COORDINATES, find, match_roles, plain
from stationgcn.read.columns.times import usual_spacing
from stationgcn.read.formats.files import locate
from stationgcn.read.formats.grids import GridWithoutStationsError
from stationgcn.read.formats.opening import open_table
from stationgcn.read.reading import Reading, listed
from stationgcn.read.sources import read_rows
from stationgcn.read.tables import variables_in

# What a draft proposes for the task `forecast`
SHORTEST_STEP = pd.Timedelta(hours=1)  # more frequent reports are combined
COARSE_STEP = pd.Timedelta(hours=3)  # steps of this length or more get the smaller number of leads
FINE_HORIZON_STEPS, COARSE_HORIZON_STEPS = 12, 3

LONGEST_NAME = 100  # characters; a project file allows no more
_KINDS = {
    "precipitation": r"rain(fall)?(mm)?|precip\w*|prcp|tp|niederschlag\w*hoehe",
    "direction": r"wind(dir|direction|richting|richtung|fromdirection)|wd|wdir|drct",
}


@dataclass
class _Draft:
    """What one source seems to hold."""

    table: str
    paths: list[str]
    headers: list[str]
    options: dict[str, object] = field(default_factory=dict)
    rows: pd.DataFrame | None = None
    doubts: list[str] = field(default_factory=list)

    @property
    def variables(self) -> list[str]:
        rows = self.rows
        return [] if rows is None else [name for name in variables_in(rows) if rows[name].notna().any()]


def draft_project(files: list[Path], folder: Path) -> str:
    """The text of a project file in `folder`. Lines that start with `# CHECK` say what is left open."""
    drafts: dict[str, _Draft] = {}
    doubts = []
    for file in files:
        draft = _examine(Path(os.path.relpath(file, folder)).as_posix(), folder)
        if (first := drafts.setdefault(draft.table, draft)) is draft:
            continue
        if first.headers == draft.headers:
            first.paths += draft.paths
        else:
            doubts.append(
                f"{draft.paths[0]} also looks like {draft.table}, with other columns; it is not used"
            )
    for name in (name for name in SOURCES if name in drafts):
        _try_reading(drafts[name], folder, drafts)
    if "observations" not in drafts:
        twin = drafts.get("forecasts")
        drafts["observations"] = (
            replace(twin, table="observations", doubts=[])
            if twin
            else _Draft("observations", ["observations.csv"], [])
        )
        doubts.append("no file holds observations alone; give their `path`, and name them under `columns`")
    if not any(draft.rows is None or set(COORDINATES[:2]) <= set(draft.rows) for draft in drafts.values()):
        doubts.append("no file gives latitude and longitude; add `stations: FILE`")
    lines = [
        "# A stationgcn project. Settle each CHECK, then run `stationgcn inspect` and `stationgcn train`."
    ]
    lines += [*map(_check, doubts), "", *_choices(drafts, folder)]
    for draft in (drafts[name] for name in SOURCES if name in drafts):
        lines += ["", *_source(draft)]
    return "\n".join([*lines, *_kinds(drafts), ""])


def _examine(path: str, folder: Path) -> _Draft:
    """Tell which table a file is from the roles of its columns."""
    reading = Reading("observations", Source(path=path), path)
    with locate(path, folder) as files:
        try:
            headers = list(open_table(files[0], reading)[0].columns)
        except GridWithoutStationsError:
            return _Draft("forecasts", [path], [])
    roles = match_roles(headers, reading)
    if ("issue_time" in roles or "lead" in roles) and not re.search("obs|truth", path.lower()):
        return _Draft("forecasts", [path], headers)
    if "time" not in roles and "latitude" in roles:
        return _Draft("stations", [path], headers)
    if re.search("forecast|fcst", Path(path).name.lower()):
        return _Draft("forecasts", [path], headers)
    return _Draft("observations", [path], headers)


def _try_reading(draft: _Draft, folder: Path, drafts: dict[str, _Draft]) -> None:
    """Read with no options but those that the files make plain, and keep the reader's complaint."""
    sites = drafts["stations"].rows if "stations" in drafts else None
    roles = match_roles(draft.headers, Reading(draft.table, Source(path=draft.paths[0]), draft.table))
    nameless = bool(draft.headers) and "station" not in roles
    if sites is not None and nameless and set(draft.headers) & set(sites["station"]):
        draft.options["wide"], nameless = "value", False
        draft.doubts.append("each station is a column; write the variable's name after `wide` and `target`")
    draft.options["path"] = path = _pattern(draft.paths, "{station}" if nameless else "*")
    others = tuple(other.paths[0] for other in drafts.values() if other is not draft)
    reading = Reading(draft.table, Source.parse(draft.options), path, other_paths=others)
    try:
        with locate(path, folder, others) as files:
            if len(files) > len(draft.paths) > 1:
                draft.doubts.append(
                    f"`path` fits {len(files)} files, not {len(draft.paths)}; move the others"
                )
        places = None if sites is None else sites.reindex(columns=["station", *COORDINATES])
        draft.rows = read_rows(reading, folder, sites=places).frame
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


def _choices(drafts: dict[str, _Draft], folder: Path) -> list[str]:
    observed, forecasts = drafts["observations"].variables, drafts.get("forecasts")
    shared = [name for name in observed if forecasts and find(name, forecasts.variables)]
    candidates = shared or observed
    likely = [name for name in candidates if re.search("temp|tmp|tmax|t2m|pm2", plain(name))]
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name).strip(".-")[:LONGEST_NAME] or "stations"
    lines = [_line("name", name, "the MLflow experiment and the registered model")]
    lines.append(_line("task", "correct" if forecasts else "forecast", "correct | forecast | fill"))
    if len(candidates) != 1:
        among = listed(candidates or drafts["observations"].headers, 30)
        lines.append(_check(f"could not tell the target; choose among {among}"))
    if forecasts and not shared:
        lines.append(
            _check("observations and forecasts share no variable; give both one name under `columns`")
        )
    lines.append(_line("target", [*likely, *candidates, "value"][0], "the variable to predict"))
    if not forecasts:
        rows = drafts["observations"].rows
        spacing = None if rows is None else usual_spacing(rows)
        step = max((spacing or pd.Timedelta(0)).round("h"), SHORTEST_STEP)
        if spacing and spacing < step:
            lines.append(
                _line("step", format_duration(step), f"reports come every {format_duration(spacing)}")
            )
        steps = FINE_HORIZON_STEPS if step < COARSE_STEP else COARSE_HORIZON_STEPS
        lines.append(_line("horizon", format_duration(steps * step), "how far ahead to forecast"))
    return lines


def _source(draft: _Draft) -> list[str]:
    lines = [f"{draft.table}:"]
    if (rows := draft.rows) is not None:
        period = f", {rows['time'].min()} to {rows['time'].max()}" if "time" in rows else ""
        lines.append(
            f"  # {len(rows):,} rows{period}; numbers in: {listed(draft.variables) or 'the coordinates'}"
        )
    lines += [f"  {_check(doubt)}" for doubt in draft.doubts]
    lines += [f"  {_line(key, value)}" for key, value in ({"path": draft.paths[0]} | draft.options).items()]
    if rows is None:
        lines.append(
            f"  # columns: {{station: NAME, time: NAME}}  # among {listed(map(repr, draft.headers), 30)}"
        )
    if draft.table != "stations":
        lines.append("  # timezone: Europe/Berlin  # times that state no zone are read as UTC")
    if draft.table == "observations":
        lines.append("  # delay: 1h  # how long after its time an observation reaches you")
    return lines


def _kinds(drafts: dict[str, _Draft]) -> list[str]:
    names = {name for draft in drafts.values() if draft.table != "stations" for name in draft.variables}
    kinds = {
        n: kind for n in sorted(names) for kind, usual in _KINDS.items() if re.fullmatch(usual, plain(n))
    }
    lines = [f"  {_line(name, {'kind': kind})}" for name, kind in kinds.items()]
    return ["", "variables:  # guessed from the names", *lines] if lines else []


def _line(key: str, value: object, comment: str = "") -> str:
    mapping = yaml.safe_dump({key: value}, default_flow_style=True, allow_unicode=True, width=math.inf)
    pair = mapping.strip().removeprefix("{").removesuffix("}")
    return f"{pair}  # {comment}" if comment else pair


def _check(doubt: str) -> str:
    return "# CHECK: " + " ".join(doubt.split())
