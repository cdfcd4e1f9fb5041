"""Checked tables → one xarray Dataset.

| Variable   | Axes                                     | Holds                                          |
|------------|------------------------------------------|------------------------------------------------|
| `site`     | station, attribute                       | latitude, longitude, elevation, then any others |
| `observed` | variable, time, station                  | measurements as given, on a regular time axis  |
| `rejected` | variable, time, station                  | where quality control refuses the measurement  |
| `forecast` | predictor, issue_time, lead, station     | the members' mean                              |
| `spread`   | issue_time, lead, station                | the members' standard deviation of the target  |

Every axis is sorted. Missing is NaN. An axis is empty where its table is absent.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.errors import InputError
from stationgcn.ingest.tables import COORDINATES, KEYS, Tables
from stationgcn.settings import Settings


@dataclass(frozen=True)
class Layout:
    """The axes that training settles and prediction must keep."""

    step: timedelta
    offset: timedelta  # of the time axis from whole steps since 1970
    variables: tuple[str, ...]
    predictors: tuple[str, ...]
    attributes: tuple[str, ...]


def infer_layout(tables: Tables, settings: Settings) -> Layout:
    """The time step and the columns of training data."""
    if tables.stations is None or tables.observations is None:
        raise InputError("training needs observations and the stations' coordinates")
    times = pd.Series(tables.observations["time"].unique()).sort_values()
    step = settings.step or times.diff().mode()[0].to_pytimedelta()
    offset = ((times - pd.Timestamp(0)) % step).mode()[0].to_pytimedelta()

    def numbers(table: pd.DataFrame | None) -> list[str]:
        return [] if table is None else sorted(set(table) - {*KEYS["forecasts"], "member", *COORDINATES})

    attributes = (*COORDINATES, *numbers(tables.stations))
    return Layout(
        step, offset, tuple(numbers(tables.observations)), tuple(numbers(tables.forecasts)), attributes
    )


def to_dataset(
    tables: Tables, settings: Settings, layout: Layout, known: xr.DataArray | None = None
) -> xr.Dataset:
    """Put the tables on the layout's axes. `known` is the `site` array of stations met in training."""
    parts = [] if tables.stations is None else [tables.stations.set_index("station")]
    parts += [] if known is None else [known.to_pandas()]
    sites = pd.concat(parts).reindex(columns=list(layout.attributes)).groupby(level=0).first()
    stations = pd.Index(sites.index, dtype=object)
    time, observed = _observed(tables.observations, layout, stations)
    issues, leads, forecast, spread = _forecast(tables.forecasts, settings, layout, stations)
    return xr.Dataset(
        {
            "site": (("station", "attribute"), sites.to_numpy(float)),
            "observed": (("variable", "time", "station"), observed),
            "rejected": (("variable", "time", "station"), np.zeros(observed.shape, bool)),
            "forecast": (("predictor", "issue_time", "lead", "station"), forecast),
            "spread": (("issue_time", "lead", "station"), spread),
        },
        {
            "station": stations,
            "attribute": list(layout.attributes),
            "variable": list(layout.variables),
            "predictor": np.array(layout.predictors, str),
            "time": time.as_unit("s"),
            "issue_time": issues.as_unit("s"),
            "lead": leads.as_unit("s"),
        },
    )


def _observed(table: pd.DataFrame | None, layout: Layout, stations: pd.Index) -> tuple[pd.Index, np.ndarray]:
    if table is None:
        return pd.DatetimeIndex([]), np.empty((len(layout.variables), 0, len(stations)), np.float32)
    time = pd.date_range(table["time"].min(), table["time"].max(), freq=layout.step)
    values = np.full((len(layout.variables), len(time), len(stations)), np.nan, np.float32)
    at = time.get_indexer(table["time"]), stations.get_indexer(table["station"])
    values[:, *at] = table[list(layout.variables)].to_numpy(np.float32).T
    return time, values


def _forecast(
    table: pd.DataFrame | None, settings: Settings, layout: Layout, stations: pd.Index
) -> tuple[pd.Index, pd.Index, np.ndarray, np.ndarray]:
    if table is None or not layout.predictors:
        nothing = np.empty((len(layout.predictors), 0, 0, len(stations)), np.float32)
        return pd.DatetimeIndex([]), pd.TimedeltaIndex([]), nothing, nothing.sum(axis=0)
    issue, issues = pd.factorize(table["issue_time"], sort=True)
    lead, leads = pd.factorize(table["time"] - table["issue_time"], sort=True)
    shape = len(issues), len(leads), len(stations)
    cell = np.ravel_multi_index((issue, lead, stations.get_indexer(table["station"])), shape)
    members = table[list(layout.predictors)].groupby(cell)
    mean = members.mean().reindex(range(np.prod(shape))).to_numpy(np.float32).T.reshape(-1, *shape)
    spread = np.full(shape, np.nan, np.float32)
    if "member" in table and settings.target in table:
        spread = (
            members[settings.target].std().reindex(range(spread.size)).to_numpy(np.float32).reshape(shape)
        )
    return issues, leads, mean, spread
