"""Checked tables → one xarray Dataset.

| Variable        | Axes                                 | Holds                                           |
|-----------------|--------------------------------------|-------------------------------------------------|
| `site`          | station, attribute                   | latitude, longitude, elevation, then any others |
| `observed`      | variable, time, station              | measurements, on a regular time axis            |
| `rejected`      | variable, time, station              | where quality control refuses the measurement   |
| `usual_reports` | variable, station                    | in a step, where that matters; may be a share   |
| `forecast`      | predictor, issue_time, lead, station | the members' mean                               |
| `spread`        | target, issue_time, lead, station    | the members' standard deviation                 |

Every axis is sorted. Missing is NaN. An axis is empty where its table is absent. Values are in the units, and
cover the periods, that the layout says. `attrs["notes"]` says what was done to the data, and
`attrs["without_coordinates"]` lists the stations whose rows were left out for that.
"""

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.settings import Settings
from stationgcn.data.forecasts import forecast_arrays
from stationgcn.data.layout import Layout
from stationgcn.data.observations import observed_array
from stationgcn.data.table_rows import rows_of
from stationgcn.read.columns.names import find
from stationgcn.read.sites import respellings
from stationgcn.read.tables import Tables

MOST_STATIONS = 200_000


def to_dataset(
    tables: Tables, settings: Settings, layout: Layout, known: xr.Dataset | None = None
) -> xr.Dataset:
    """Put the tables on the layout's axes. `known` has `site` and `usual_reports` of training's stations."""
    notes = list(tables.notes)
    stations, sites = _sites(tables, layout, None if known is None else known["site"])
    if len(stations) > MOST_STATIONS:
        raise InputError(
            f"{len(stations):,} stations are over the limit of {MOST_STATIONS:,}; check `station`"
        )
    usual_reports = np.full((len(layout.variables), len(stations)), np.nan, np.float32)
    if known is not None:
        usual_reports[:, stations.get_indexer(known.indexes["station"])] = known.variables[
            "usual_reports"
        ].values

    observation_rows = rows_of(tables, "observations", stations, layout, notes)
    observed = observed_array(observation_rows, settings, layout, usual_reports)
    forecast_rows = rows_of(tables, "forecasts", stations, layout, notes)
    forecasts = forecast_arrays(forecast_rows, settings, layout, len(stations))
    left_out = {id_ for rows in (observation_rows, forecast_rows) if rows for id_ in rows.without_coordinates}
    return xr.Dataset(
        {
            "site": (("station", "attribute"), sites),
            "observed": (("variable", "time", "station"), observed.values),
            "rejected": (("variable", "time", "station"), np.zeros(observed.values.shape, bool)),
            "usual_reports": (("variable", "station"), observed.usual_reports),
            "forecast": (("predictor", "issue_time", "lead", "station"), forecasts.mean),
            "spread": (("target", "issue_time", "lead", "station"), forecasts.spread),
        },
        {
            "station": stations,
            "attribute": list(layout.attributes),
            "variable": list(layout.variables),
            "predictor": np.array(layout.predictors, str),
            "target": list(layout.targets),
            "time": observed.time_s.astype("datetime64[s]"),
            "issue_time": forecasts.issue_s.astype("datetime64[s]"),
            "lead": forecasts.lead_s.astype("timedelta64[s]"),
        },
        {"notes": notes, "without_coordinates": sorted(left_out)},
    )


def _sites(tables: Tables, layout: Layout, known: xr.DataArray | None) -> tuple[pd.Index, np.ndarray]:
    """The sorted ids of the stations that have a place, and [station, attribute]. Given values win."""
    old = [] if known is None else known["station"].values.tolist()
    new = [] if tables.stations is None else tables.stations["station"].tolist()
    spellings = respellings(new, old)
    new = [spellings.get(id_, id_) for id_ in new]
    ids = pd.Index(sorted({*old, *new}), dtype=object)
    sites = np.full((len(ids), len(layout.attributes)), np.nan)
    if known is not None:
        sites[ids.get_indexer(pd.Index(old, dtype=object))] = known.values
    if tables.stations is not None:
        at = ids.get_indexer(pd.Index(new, dtype=object))
        for index, name in enumerate(layout.attributes):
            if header := find(name, tables.stations.columns):
                given = tables.stations[header].to_numpy(float)
                sites[at, index] = np.where(np.isnan(given), sites[at, index], given)
    placed = np.isfinite(sites[:, :2]).all(axis=1)
    return ids[placed], sites[placed]
