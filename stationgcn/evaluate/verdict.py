"""The comparison of the model with its rivals, in figures and in words."""

import numpy as np
import pandas as pd

from stationgcn.evaluate.differences import gain_table, headline_score
from stationgcn.evaluate.scores import complete, score_table
from stationgcn.model.model import Model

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


def methods_in(cases: pd.DataFrame) -> list[str]:
    """`value`, then what a user would have without a model, then the other rivals."""
    return [method for method in LABELS if method in cases and cases[method].notna().any()]


def comparison(cases: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The scores of all methods, and for each rival `mae_gain`, `mae_margin`, `rmse_gain`, `rmse_margin`."""
    methods, settings = methods_in(cases), model.settings
    cases = complete(cases, methods)
    table = score_table(cases, methods, settings)
    for score in ("mae", "rmse") if methods[1:] else ():
        table = table.join(gain_table(cases, methods[1:], settings, score=score).add_prefix(f"{score}_"))
    return table


def verdict(table: pd.DataFrame, model: Model) -> tuple[str, str]:
    """From a `comparison`: how the model stands, and whether the graph helped."""
    score = headline_score(model.settings)
    errors, rivals = table[score], table.index.drop(["value", "no_edges"], errors="ignore")

    def against(rival: str) -> str:
        gain, margin = table.loc[rival, [f"{score}_gain", f"{score}_margin"]]
        side = "below" if gain >= 0 else "above"
        size = f"{abs(gain) / errors[rival]:.1%}" if errors[rival] else figure(abs(gain))
        if np.isnan(margin):
            chance = "with too few days to rule out chance"
        else:
            chance = "beyond chance" if abs(gain) > margin else "which could be chance"
        return f"{size} {side} that of {_named(rival)} ({figure(errors[rival])}), {chance}"

    standing = f"The model's {score.upper()} is {figure(errors['value'])}"
    if len(rivals):
        standing += f": {against(rivals[0])}"
        if (best := errors[rivals].idxmin()) != rivals[0]:
            standing += f"; against the best rival it is {against(best)}"
    if not model.graph.has_neighbours:
        return f"{standing}.", "No station has a neighbour, so the graph played no part."
    if "no_edges" not in table.index:
        return f"{standing}.", "Run `stationgcn backtest` to learn whether the graph helped."
    gain, margin = table.loc["no_edges", [f"{score}_gain", f"{score}_margin"]]
    effect = "helped" if gain > margin else "did harm" if gain < -margin else "has no proven effect"
    return f"{standing}.", f"The graph {effect}: the {score.upper()} is {against('no_edges')}."


def figure(value: float, digits: int = 4, sign: str = "") -> str:
    """`digits` significant digits, and no exponent for large values."""
    if np.isnan(value):
        return "–"
    return f"{value:{sign},.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:{sign}#.{digits}g}"


def _named(method: str) -> str:
    bare = method in ("persistence", "interpolation", "inverse_distance", "boosted")
    return LABELS[method] if bare else f"the {LABELS[method]}"
