"""The text of a drafted project file."""

import math
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import yaml

from stationgcn.config.project import SOURCES
from stationgcn.config.schema import format_duration
from stationgcn.operate.starter.drafts import Draft, draft_sources
from stationgcn.operate.starter.guesses import guess_variables, match_names
from stationgcn.read.columns.names import COORDINATES, find, plain
from stationgcn.read.columns.times import usual_spacing
from stationgcn.read.reading import listed

# What a draft proposes for the task `forecast`
SHORTEST_STEP = pd.Timedelta(hours=1)  # more frequent reports are combined
COARSE_STEP = pd.Timedelta(hours=3)  # steps of this length or more get the smaller number of leads
FINE_HORIZON_STEPS, COARSE_HORIZON_STEPS = 12, 3

LONGEST_NAME = 100  # characters; a project file allows no more


def draft_project(files: list[Path], folder: Path) -> str:
    """The text of a project file in `folder`. Lines that start with `# CHECK` say what is left open."""
    drafts = draft_sources(files, folder)
    stations, observations, forecasts = ([one for one in drafts if one.table == table] for table in SOURCES)
    doubts = [
        f"{extra.paths[0]} also looks like {extra.table}, with other columns; it is not used"
        for extra in (*stations[1:], *forecasts[1:])
    ]
    forecast = forecasts[0] if forecasts else None
    variables = {}
    if observations:
        if forecast:
            match_names(observations[0], forecast)
        variables = guess_variables(observations, forecast)
    else:
        twin = forecast and replace(forecast, table="observations", doubts=[])
        observations = [twin or Draft("observations", ["observations.csv"], [])]
        doubts.append("no file holds observations alone; give their `path`, and name them under `columns`")
    if not any(
        draft.rows is None or set(COORDINATES[:2]) <= set(draft.rows) for draft in (*drafts, *observations)
    ):
        doubts.append("no file gives latitude and longitude; add `stations: FILE`")

    lines = [
        "# A stationgcn project. Settle each CHECK, then run `stationgcn inspect` and `stationgcn train`."
    ]
    made = [name for name, keys in variables.items() if "from" in keys]
    lines += [*map(_check, doubts), "", *_choices(observations[0], forecast, made, folder)]
    for sources in filter(None, (stations[:1], observations, forecasts[:1])):
        lines += ["", f"{sources[0].table}:", *_sources(sources)]
    if variables:
        lines += ["", "variables:  # guessed from the names and the values"]
        if unsure := [name for name, keys in variables.items() if keys.keys() & {"units", "period"}]:
            lines.append(f"  {_check(f'the units or periods of {listed(unsure)}')}")
        lines += [f"  {_line(name, keys)}" for name, keys in variables.items()]
    return "\n".join([*lines, ""])


def _choices(observations: Draft, forecasts: Draft | None, made: list[str], folder: Path) -> list[str]:
    """`made` are the variables that are made of an observed one."""
    observed = [*observations.variables, *made]
    shared = [name for name in observed if forecasts and find(name, forecasts.variables)]
    candidates = shared or observed
    likely = [name for name in candidates if re.search("temp|tmp|tmax|t2m|pm2", plain(name))]
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name).strip(".-")[:LONGEST_NAME] or "stations"
    lines = [_line("name", name, "the MLflow experiment and the registered model")]
    lines.append(_line("task", "correct" if forecasts else "forecast", "correct | forecast | fill"))
    if len(candidates) != 1:
        among = listed(candidates or observations.headers, 30)
        lines.append(_check(f"could not tell the target; choose among {among}"))
    if forecasts and not shared:
        lines.append(
            _check("observations and forecasts share no variable; give both one name under `columns`")
        )
    lines.append(_line("target", [*likely, *candidates, "value"][0], "the variable to predict"))
    if not forecasts:
        rows = observations.rows
        spacing = None if rows is None else usual_spacing(rows)
        step = max((spacing or pd.Timedelta(0)).round("h"), SHORTEST_STEP)
        if spacing and spacing < step:
            lines.append(
                _line("step", format_duration(step), f"reports come every {format_duration(spacing)}")
            )
        steps = FINE_HORIZON_STEPS if step < COARSE_STEP else COARSE_HORIZON_STEPS
        lines.append(_line("horizon", format_duration(steps * step), "how far ahead to forecast"))
    return lines


def _sources(drafts: list[Draft]) -> list[str]:
    """One source's options, or a list of several."""
    if len(drafts) == 1:
        return _source(drafts[0])
    return [line for draft in drafts for line in ("  -", *(f"  {inner}" for inner in _source(draft)))]


def _source(draft: Draft) -> list[str]:
    lines = []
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


def _line(key: str, value: object, comment: str = "") -> str:
    mapping = yaml.safe_dump({key: value}, default_flow_style=True, allow_unicode=True, width=math.inf)
    pair = mapping.strip().removeprefix("{").removesuffix("}")
    return f"{pair}  # {comment}" if comment else pair


def _check(doubt: str) -> str:
    return "# CHECK: " + " ".join(doubt.split())
