"""The numbers behind each figure, as lists that the page's script draws."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stationgcn.config.settings import Settings
from stationgcn.distributions.columns import quantile_column, threshold_column
from stationgcn.evaluate.differences import gain_table, headline_score
from stationgcn.evaluate.scores import exceeds, group_key, quantile_errors, quantile_levels, score_table
from stationgcn.model.model import Model
from stationgcn.read.tables import Tables

# Together these keep the page under 10 MB.
MOST_STATIONS = 15_000  # on the map
MOST_EDGES = 80_000  # on the map
MOST_POINTS = 100_000  # in all stations' series
LONGEST_SERIES = 400  # points, at one station and lead
MOST_STATIONS_FOR_THREE_LEADS = 250  # a larger network spends its points on the middle lead
SCORE_DIGITS, SERIES_DIGITS = 6, 4  # that are kept of a column's range

LEAST_MONTHS = 3  # for a curve by month; a shorter record is drawn by day

PROBABILITY_BINS = 10  # of equal width, in the reliability diagram
LEAST_CASES_IN_BIN = 10  # a bin with fewer is not drawn

Figure = dict[str, Any]


def breakdown(cases: pd.DataFrame, methods: list[str], settings: Settings, by: str) -> pd.DataFrame:
    """By group: the model's scores, each method's headline score, and the gain over the first rival."""
    scores = score_table(cases, methods, settings, by=[by])
    table = scores.loc["value"].join(scores[headline_score(settings)].unstack("method"))
    if len(methods) > 1:
        first_rival = methods[1]
        return table.join(gain_table(cases, [first_rival], settings, by=by).loc[first_rival])
    return table.assign(gain=np.nan, margin=np.nan, sign=np.nan)


def course(cases: pd.DataFrame, by_month: pd.DataFrame, methods: list[str], settings: Settings) -> Figure:
    """The headline score through time. `count` numbers the months from the year 0, or the days from 1970."""
    if len(by_month) >= LEAST_MONTHS:
        months = by_month.index.year * 12 + by_month.index.month - 1
        return {"unit": "month", "count": months.tolist(), **columns(by_month[methods])}
    scores = score_table(cases, methods, settings, by=["day"])
    by_day = scores[headline_score(settings)].unstack("method")
    days = (by_day.index - pd.Timestamp("1970-01-01")).days
    return {"unit": "day", "count": days.tolist(), **columns(by_day)}


def network(by_station: pd.DataFrame, methods: list[str], model: Model, tables: Tables | None) -> Figure:
    """Stations with their scores, and edges as pairs of positions among them.

    The model's stations come first, in the graph's order, and then those that only the cases have.
    """
    model_sites = model.history["site"].to_pandas()[["latitude", "longitude"]]
    sites = model_sites.reindex(model_sites.index.append(by_station.index.astype(object)).unique())
    if tables is not None and tables.stations is not None:
        sites = sites.fillna(tables.stations.set_index("station"))
    table = sites.join(by_station.filter(["cases", "bias", "coverage", *methods, "gain", "margin"]))

    station_stride = math.ceil(len(table) / MOST_STATIONS)
    drawn = table[::station_stride]
    drawn_in_graph = slice(0, len(model_sites), station_stride)
    edges = model.graph.edges[drawn_in_graph][:, drawn_in_graph]
    each_edge_once = sparse.triu(edges + edges.T, k=1)
    pairs = np.stack(each_edge_once.nonzero())  # [end, edge]
    edge_stride = pairs.shape[1] // MOST_EDGES + 1
    return {
        "id": drawn.index.tolist(),
        "edges": pairs[:, ::edge_stride].tolist(),
        "thinned": station_stride > 1,
        **columns(drawn),
    }


def series(cases: pd.DataFrame, stations: list[str], methods: list[str], settings: Settings) -> list[Figure]:
    """For up to three leads, each station's latest cases. Station `i` has rows `start[i]:start[i + 1]`.

    A row's `time` is a position in `times`, which are milliseconds since 1970. `lead` is in hours.
    """
    case_lead = group_key(cases, "lead")
    leads = _leads_to_draw(case_lead, len(stations))
    length = min(MOST_POINTS // (len(stations) * len(leads)), LONGEST_SERIES)
    curves = _curve_names(methods, settings)
    position = pd.Index(stations).get_indexer(cases["station"])  # -1 for a station that is not on the map
    cases = cases.filter(["time", *curves]).assign(position=position)
    figures = []
    for lead in leads:
        rows = cases[(case_lead == lead) & (position >= 0)].sort_values(["position", "time"])
        rows = rows.groupby("position").tail(length)
        time, times = pd.factorize(rows["time"], sort=True)
        figures.append(
            {
                "lead": lead / np.timedelta64(1, "h"),
                "start": np.searchsorted(rows["position"], np.arange(len(stations) + 1)).tolist(),
                "times": times.as_unit("ms").astype("int64").tolist(),
                "time": time.tolist(),
                **columns(rows.filter(curves).rename(columns=curves), digits=SERIES_DIGITS),
            }
        )
    return figures


def calibration(cases: pd.DataFrame, settings: Settings) -> Figure:
    """How often observations lay below each quantile, and how often each stated chance came true.

    Ties, such as dry hours, make the first a range: `below` leaves them out and `at_most` counts them.
    """
    levels = quantile_levels(cases)
    error = quantile_errors(cases, levels, settings)  # [case, level]
    shares = {"level": levels, "below": (error > 0).mean(axis=0), "at_most": (error >= 0).mean(axis=0)}
    chances = [
        {"threshold": threshold, **columns(_reliability(cases, threshold))}
        for threshold in settings.thresholds
        if threshold_column(threshold) in cases
    ]
    return {**columns(pd.DataFrame(shares)), "chances": chances}


def columns(table: pd.DataFrame, *, digits: int = SCORE_DIGITS) -> dict[str, list[float]]:
    """Each column, rounded to `digits` digits of its range."""
    return {str(name): _rounded(column.to_numpy(float), digits).tolist() for name, column in table.items()}


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return values
    size = np.ptp(finite) or abs(finite[0]) or 1  # a constant has no range, and zero has no size
    digits_before_point = math.ceil(np.log10(size))
    return values.round(max(digits - digits_before_point, 0))


def _leads_to_draw(case_lead: pd.Series, stations: int) -> np.ndarray:
    leads = np.sort(case_lead.unique())
    shortest, middle, longest = leads[0], leads[len(leads) // 2], leads[-1]
    return np.unique([shortest, middle, longest] if stations <= MOST_STATIONS_FOR_THREE_LEADS else [middle])


def _curve_names(methods: list[str], settings: Settings) -> dict[str, str]:
    """The columns that a station's series shows, each with its name in the script."""
    names = {"observed": "observed", "value": "value"}
    if len(methods) > 1:
        names[methods[1]] = "reference"
    if len(settings.quantiles) > 1:
        names[quantile_column(settings.quantiles[0])] = "low"
        names[quantile_column(settings.quantiles[-1])] = "high"
    return names


def _reliability(cases: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """By bin: the mean chance that was `stated` of exceeding the threshold, and how often it `happened`."""
    stated = cases[threshold_column(threshold)]
    pairs = pd.DataFrame({"stated": stated, "happened": exceeds(cases["observed"], threshold)})
    bin_number = (stated * PROBABILITY_BINS).clip(upper=PROBABILITY_BINS - 1).astype(int)
    bins = pairs.groupby(bin_number)
    return bins.mean()[bins.size() >= LEAST_CASES_IN_BIN]
