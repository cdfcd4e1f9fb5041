"""The verdict and the plot, from a table of points."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

OURS = "stationgcn"


class Point(NamedTuple):
    case: str
    score: str
    model: str
    setting: str  # empty for a peer
    seconds: float
    error: float


def compare(curves: pd.DataFrame, targets: dict[str, int]) -> pd.DataFrame:
    """Each peer's best point against our cheapest that is as good; NaN if we have none.

    A target holds if we are that many times as fast, and our defaults end below the peer's best.
    """
    rows = []
    for (case, name), peer in curves[curves.model != OURS].groupby(["case", "model"], sort=False):
        ours = curves[(curves.case == case) & (curves.model == OURS)].set_index("setting")
        best = peer.loc[peer.error.idxmin()]
        enough = ours.seconds[ours.error <= best.error]
        ratio = best.seconds / enough.min()
        rows.append(
            {
                "case": case,
                "peer": name,
                "best error": best.error,
                "at s": best.seconds,
                "within 1% at s": peer.seconds[peer.error <= 1.01 * best.error].min(),
                "still improving": best.seconds == peer.seconds.max(),
                "our setting": enough.idxmin() if len(enough) else np.nan,
                "our s": enough.min(),
                "ratio": ratio,
                "target": targets[name],
                "holds": ratio >= targets[name] and ours.error["defaults"] < best.error,
            }
        )
    return pd.DataFrame(rows)


def plot(curves: pd.DataFrame, path: Path) -> None:
    cases = curves.groupby(["case", "score"], sort=False)
    figure = Figure(figsize=(5.5 * len(cases), 4.4), layout="constrained")
    for axes, ((case, score), points) in zip(np.ravel(figure.subplots(1, len(cases))), cases, strict=True):
        for name, curve in points.sort_values(["model", "seconds"]).groupby("model"):
            best = [int(curve.error.argmin())]
            style = {"color": "black", "marker": "s"} if name == OURS else {"marker": "o", "markevery": best}
            axes.plot(curve.seconds, curve.error, label=name, **style)
        lowest, highest = points.groupby("model").error.min().agg(["min", "max"])
        margin = highest - lowest
        axes.set(title=case, xscale="log", xlabel="CPU seconds of fitting", ylabel=f"test {score.upper()}")
        axes.set_ylim(lowest - margin / 10, highest + margin / 2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=120)
