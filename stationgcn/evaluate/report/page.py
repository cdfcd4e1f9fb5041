"""Cases → one HTML page, with its style, script and data inside."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from stationgcn.config.schema import format_duration
from stationgcn.evaluate.differences import headline_score
from stationgcn.evaluate.report import figures
from stationgcn.evaluate.report.importance import importance
from stationgcn.evaluate.scores import complete, is_circular, score_table
from stationgcn.evaluate.verdict import LABELS, comparison, figure, methods_in, verdict
from stationgcn.model.model import Model
from stationgcn.read.tables import KEYS, Tables

# What the page shows at most.
MOST_NOTES = 200
LONGEST_NOTE = 1000  # characters
MOST_TABLE_ROWS = 1000  # by lead or by month
MOST_INPUTS = 12  # of those that mattered

FINE_CRPS_QUANTILES = 9  # with fewer, the page says that the CRPS is coarse

_PAGES = Environment(
    loader=PackageLoader("stationgcn.evaluate.report", "assets"), autoescape=True, undefined=StrictUndefined
)
_PAGES.filters |= {"figure": figure, "duration": format_duration}
_PAGES.globals |= {
    "LONGEST_NOTE": LONGEST_NOTE,
    "MOST_TABLE_ROWS": MOST_TABLE_ROWS,
    "MOST_INPUTS": MOST_INPUTS,
    "FINE_CRPS_QUANTILES": FINE_CRPS_QUANTILES,
}
_PAGES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render_report(
    cases: pd.DataFrame,
    model: Model,
    *,
    title: str,
    curves: pd.DataFrame | None = None,
    notes: Sequence[str] = (),
    tables: Tables | None = None,
    about: str = "",
) -> str:
    """The page for `value` and every rival that has a column in `cases`.

    `curves` and `notes` are a training's. `tables` adds a count of missing values, and places stations that
    the model has not met. `about` says how the cases came about.
    """
    methods = methods_in(cases)
    cases = complete(cases, methods)
    return _PAGES.get_template("page.html").render(
        title=title,
        about=about,
        settings=model.settings,
        cases=cases,
        notes=notes[:MOST_NOTES],
        more_notes=len(notes) - MOST_NOTES,
        gaps=_missing_values(tables) if tables else [],
        **(_results(cases, methods, model, curves, tables) if len(cases) else {}),
    )


def _results(
    cases: pd.DataFrame, methods: list[str], model: Model, curves: pd.DataFrame | None, tables: Tables | None
) -> dict[str, Any]:
    """The template's variables that need cases. The script finds `data` as `DATA`."""
    settings = model.settings
    overall = comparison(cases, settings)
    cases = cases.astype({"station": "category", "status": "category"})
    by_lead = figures.breakdown(cases, methods, settings, "lead")
    by_month = figures.breakdown(cases, methods, settings, "month")
    by_station = figures.breakdown(cases, methods, settings, "station")
    network = figures.network(by_station, methods, model, tables)
    leads = by_lead[methods].assign(hours=by_lead.index / pd.Timedelta(hours=1))
    score = headline_score(settings)
    return {
        "verdict": verdict(overall, settings, has_neighbours=model.graph.has_neighbours),
        "score": score,
        "methods": methods,
        "labels": LABELS,
        "overall": overall,
        "by_lead": by_lead,
        "by_month": by_month,
        "by_station": by_station,
        "by_status": score_table(cases, ["value"], settings, by=["status"]).loc["value"],
        "graph": model.graph,
        "importance": importance(model),
        "data": {
            "score": score.upper(),
            "target": settings.with_units(settings.target),
            "circular": is_circular(settings),
            "methods": [[method, LABELS[method]] for method in methods],
            "network": network,
            "leads": figures.columns(leads),
            "course": figures.course(cases, by_month, methods, settings),
            "series": figures.series(cases, network["id"], methods, settings),
            "calibration": figures.calibration(cases, settings),
            "curves": None if curves is None else figures.columns(curves.reset_index()),
        },
    }


def _missing_values(tables: Tables) -> list[tuple[str, str, int, float]]:
    """Each variable's table, name, count of values, and share of its stations × times that have none."""
    gaps = []
    for name in ("observations", "forecasts"):
        table = getattr(tables, name)
        if table is None or table.empty:
            continue
        keys = [key for key in (*KEYS[name], "member") if key in table]
        keys_within_station = [key for key in keys if key != "station"]
        rows_per_station = table.groupby(keys_within_station, dropna=False).ngroups
        possible = table["station"].nunique() * rows_per_station
        for variable, count in table.drop(columns=keys).count().items():
            gaps.append((name, variable, count, max(1 - count / possible, 0)))
    return gaps
