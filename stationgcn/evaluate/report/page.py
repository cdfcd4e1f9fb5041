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

MOST_NOTES = 200

_PAGES = Environment(
    loader=PackageLoader("stationgcn.evaluate.report", "assets"), autoescape=True, undefined=StrictUndefined
)
_PAGES.filters |= {"figure": figure, "duration": format_duration}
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
        gaps=_gaps(tables) if tables else [],
        **(_results(cases, methods, model, curves, tables) if len(cases) else {}),
    )


def _results(
    cases: pd.DataFrame, methods: list[str], model: Model, curves: pd.DataFrame | None, tables: Tables | None
) -> dict[str, Any]:
    settings, overall = model.settings, comparison(cases, model)
    cases = cases.astype({"station": "category", "status": "category"})
    by_lead, by_month, by_station = (
        figures.breakdown(cases, methods, settings, by) for by in ("lead", "month", "station")
    )
    network = figures.network(by_station, methods, model, tables)
    leads = by_lead[methods].assign(hours=by_lead.index / pd.Timedelta(hours=1))
    score = headline_score(settings)
    return {
        "verdict": verdict(overall, model),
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
            "target": settings.target,
            "task": settings.task,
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


def _gaps(tables: Tables) -> list[tuple[str, str, int, float]]:
    """Each variable's table, name, count of values, and share of its stations × times that have none."""
    gaps = []
    for name in ("observations", "forecasts"):
        table = getattr(tables, name)
        if table is not None and len(table):
            keys = [key for key in (*KEYS[name], "member") if key in table]
            places = table["station"].nunique() * table.groupby(keys[1:], dropna=False).ngroups
            for column, count in table.drop(columns=keys).count().items():
                gaps.append((name, column, count, max(1 - count / places, 0)))
    return gaps
