"""The comparison of the model with its rivals, in figures and in words."""

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.evaluate.differences import gain_table, headline_score
from stationgcn.evaluate.scores import complete, score_table

LABELS = {
    "value": "model",
    "raw": "raw forecast",
    "running_bias": "running bias",
    "persistence": "persistence",
    "yesterday": "same time yesterday",
    "interpolation": "interpolation in time",
    "inverse_distance": "inverse distance",
    "linear": "linear model",
    "boosted": "gradient boosting",
    "no_edges": "network with no edges",
}
_WITHOUT_ARTICLE = ("persistence", "interpolation", "inverse_distance", "boosted")  # no "the" in a sentence


def methods_in(cases: pd.DataFrame) -> list[str]:
    """`value`, then what a user would have without a model, then the other rivals."""
    return [method for method in LABELS if method in cases and cases[method].notna().any()]


def comparison(cases: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """A `score_table` of all methods, with each rival's `gain_table` as `mae_gain`, `rmse_margin`, ..."""
    methods = methods_in(cases)
    cases = complete(cases, methods)
    table = score_table(cases, methods, settings)
    if rivals := methods[1:]:
        for score in ("mae", "rmse"):
            gains = gain_table(cases, rivals, settings, score=score)
            table = table.join(gains.add_prefix(f"{score}_"))
    return table


def verdict(table: pd.DataFrame, settings: Settings, *, has_neighbours: bool) -> tuple[str, str]:
    """Two sentences from a `comparison`: how the model stands, and whether the graph helped.

    `has_neighbours` says whether the graph has any edge.
    """
    score = headline_score(settings)
    units = settings.variable(settings.target).units
    return _on_the_model(table, score, units), _on_the_graph(table, score, has_neighbours)


def figure(value: float, digits: int = 4, sign: str = "") -> str:
    """`digits` significant digits, and no exponent for large values. `sign="+"` always shows the sign."""
    if np.isnan(value):
        return "–"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:{sign},.0f}"
    return f"{value:{sign}#.{digits}g}"


def _on_the_model(table: pd.DataFrame, score: str, units: str | None) -> str:
    """The model against what the user has now, and against the best rival if that is another."""
    sentence = f"The model's {score.upper()} is {figure(table.loc['value', score])} {units or ''}".rstrip()
    rival_scores = table[score].drop(["value", "no_edges"], errors="ignore")
    if rival_scores.empty:
        return f"{sentence}."
    first, best = rival_scores.index[0], rival_scores.idxmin()
    sentence += f": {_against(table, score, first)}"
    if best != first:
        sentence += f"; against the best rival it is {_against(table, score, best)}"
    return f"{sentence}."


def _on_the_graph(table: pd.DataFrame, score: str, has_neighbours: bool) -> str:
    if not has_neighbours:
        return "No station has a neighbour, so the graph played no part."
    if "no_edges" not in table.index:
        return "Run `stationgcn backtest` to learn whether the graph helped."
    sign = table.loc["no_edges", f"{score}_sign"]
    effect = {+1: "helped", -1: "did harm"}.get(sign, "has no proven effect")
    return f"The graph {effect}: the {score.upper()} is {_against(table, score, 'no_edges')}."


def _against(table: pd.DataFrame, score: str, rival: str) -> str:
    """`12.0% below that of the raw forecast (1.500), beyond chance`"""
    rival_score, gain, sign = table.loc[rival, [score, f"{score}_gain", f"{score}_sign"]]
    size = f"{abs(gain) / rival_score:.1%}" if rival_score else figure(abs(gain))
    side = "below" if gain >= 0 else "above"
    name = LABELS[rival] if rival in _WITHOUT_ARTICLE else f"the {LABELS[rival]}"
    if np.isnan(sign):
        chance = "with too few days to rule out chance"
    else:
        chance = "beyond chance" if sign else "which could be chance"
    return f"{size} {side} that of {name} ({figure(rival_score)}), {chance}"
