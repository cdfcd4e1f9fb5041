"""The numbers behind each figure, as lists that the page's script draws."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stationgcn.config.settings import Settings
from stationgcn.distributions.calibration import quantile_column, threshold_column
from stationgcn.evaluate.differences import gain_table, headline_score
from stationgcn.evaluate.scores import group_key, quantile_errors, quantile_levels, score_table
from stationgcn.model.model import Model
from stationgcn.read.tables import Tables

# Together these keep the page under 10 MB.
MOST_STATIONS = 15_000
MOST_EDGES = 80_000
MOST_POINTS = 100_000  # in all stations' series
LONGEST_SERIES = 400

Figure = dict[str, Any]


def breakdown(cases: pd.DataFrame, methods: list[str], settings: Settings, by: str) -> pd.DataFrame:
    """By group: the model's scores, each method's headline score, and the gain over the first rival."""
    scores = score_table(cases, methods, settings, by=[by])
    table = scores.loc["value"].join(scores[headline_score(settings)].unstack("method"))
    if methods[1:]:
        return table.join(gain_table(cases, methods[1:2], settings, by=by).loc[methods[1]])
    return table.assign(gain=np.nan, margin=np.nan)


def course(cases: pd.DataFrame, by_month: pd.DataFrame, methods: list[str], settings: Settings) -> Figure:
    """The headline score through time: by month, or by day where there are few months."""
    if len(by_month) > 2:
        months = by_month.index.year * 12 + by_month.index.month - 1
        return {"unit": "month", "count": months.tolist(), **columns(by_month[methods])}
    days = score_table(cases, methods, settings, by=["day"])[headline_score(settings)].unstack("method")
    return {"unit": "day", "count": (days.index - pd.Timestamp(0)).days.tolist(), **columns(days)}


def network(by_station: pd.DataFrame, methods: list[str], model: Model, tables: Tables | None) -> Figure:
    """Stations with their scores, and edges as pairs of positions among them."""
    sites = model.history["site"].to_pandas()[["latitude", "longitude"]]
    known = len(sites)
    sites = sites.reindex(sites.index.append(by_station.index.astype(object)).unique())
    if tables is not None and tables.stations is not None:
        sites = sites.fillna(tables.stations.set_index("station"))
    table = sites.join(by_station.filter(["cases", "bias", "coverage", *methods, "gain", "margin"]))
    every = -(-len(table) // MOST_STATIONS)
    edges = model.graph.edges[:known:every][:, :known:every]
    pairs = np.stack(sparse.triu(edges + edges.T, k=1).nonzero())
    pairs = pairs[:, :: pairs.shape[1] // MOST_EDGES + 1]
    return {
        "id": table.index[::every].tolist(),
        "edges": pairs.tolist(),
        "thinned": every > 1,
        **columns(table[::every]),
    }


def series(cases: pd.DataFrame, stations: list[str], methods: list[str], settings: Settings) -> list[Figure]:
    """For up to three leads, each station's latest cases. Station `i` has rows `start[i]:start[i + 1]`."""
    lead = group_key(cases, "lead")
    leads = np.sort(lead.unique())
    leads = np.unique(leads[[0, len(leads) // 2, -1]] if len(stations) <= 250 else leads[len(leads) // 2])
    length = min(MOST_POINTS // (len(stations) * len(leads)), LONGEST_SERIES)
    names = {"observed": "observed", "value": "value"} | dict.fromkeys(methods[1:2], "reference")
    if len(settings.quantiles) > 1:
        names |= {quantile_column(settings.quantiles[end]): name for end, name in ((0, "low"), (-1, "high"))}
    cases = cases.filter(["time", *names]).assign(number=pd.Index(stations).get_indexer(cases["station"]))
    figures = []
    for one in leads:
        rows = cases[(lead == one) & (cases["number"] >= 0)].sort_values(["number", "time"])
        rows = rows.groupby("number").tail(length)
        time, times = pd.factorize(rows["time"], sort=True)
        figures.append(
            {
                "lead": one / np.timedelta64(1, "h"),
                "start": np.searchsorted(rows["number"], np.arange(len(stations) + 1)).tolist(),
                "times": times.as_unit("ms").astype("int64").tolist(),
                "time": time.tolist(),
                **columns(rows.filter(names).rename(columns=names), digits=4),
            }
        )
    return figures


def calibration(cases: pd.DataFrame, settings: Settings) -> Figure:
    """How often observations lay below each quantile, and how often each stated chance came true.

    Ties, such as dry hours, make the first a range: `below` leaves them out and `at_most` counts them.
    """
    levels = quantile_levels(cases)
    error = quantile_errors(cases, levels, settings)
    shares = {"level": levels, "below": (error > 0).mean(axis=0), "at_most": (error >= 0).mean(axis=0)}
    chances = []
    for threshold in settings.thresholds:
        if (name := threshold_column(threshold)) in cases:
            happened = cases["observed"].astype(np.float32) > np.float32(threshold)
            pairs = pd.DataFrame({"stated": cases[name], "happened": happened})
            bins = pairs.groupby((pairs["stated"] * 10).clip(upper=9).astype(int))
            chances.append({"threshold": threshold, **columns(bins.mean()[bins.size() >= 10])})
    return {**columns(pd.DataFrame(shares)), "chances": chances}


def columns(table: pd.DataFrame, *, digits: int = 6) -> dict[str, list[float]]:
    """Each column, rounded to `digits` digits of its range."""
    lists = {}
    for name, column in table.items():
        values = column.to_numpy(float)
        known = values[np.isfinite(values)]
        size = (np.ptp(known) or abs(known[0]) or 1) if len(known) else 1
        lists[str(name)] = values.round(max(digits - int(np.ceil(np.log10(size))), 0)).tolist()
    return lists
