"""The past that a model carries, and how new data join it."""

import numpy as np
import xarray as xr

from stationgcn.tasks.basis import Basis
from stationgcn.tasks.registry import TASKS
from stationgcn.tasks.series import position_in


def recent(data: xr.Dataset, basis: Basis) -> xr.Dataset:
    """A copy of as much of the record's end as later predictions can read."""
    ends = [data[axis].values[-1] for axis in ("time", "issue_time") if data.sizes[axis]]
    since = slice(min(ends) - TASKS[basis.settings.task].lookback(basis), None)
    return data.sel(time=since, issue_time=since).copy(deep=True).drop_attrs()


def overlay(history: xr.Dataset, given: xr.Dataset, basis: Basis) -> xr.Dataset:
    """Given observations replace the carried ones from their first time on; given forecasts, one by one.

    `given` has every station of `history`. Carried data too old for a prediction to read are dropped.
    """
    old, new = (
        {axis: part.variables[axis].values for axis in ("time", "issue_time", "lead")}
        for part in (history, given)
    )
    starts = [new[axis][0] for axis in ("time", "issue_time") if len(new[axis])]
    since = min(starts) - TASKS[basis.settings.task].lookback(basis)
    kept = {
        "time": (old["time"] >= since) & (old["time"] < new["time"][0] if len(new["time"]) else True),
        "issue_time": old["issue_time"] >= since,
    }
    axes = {"time": np.concatenate([old["time"][kept["time"]], new["time"]])}
    if len(axes["time"]):
        axes["time"] = np.arange(axes["time"][0], axes["time"][-1] + basis.step, basis.step)
    axes["issue_time"] = np.union1d(old["issue_time"][kept["issue_time"]], new["issue_time"])
    axes["lead"] = np.union1d(old["lead"], new["lead"])
    stations = given.indexes["station"].get_indexer(history.indexes["station"])

    joined = {"site": given.variables["site"]}
    for name in ("observed", "rejected", "forecast", "spread"):
        carried, fresh = history.variables[name], given.variables[name]
        along = [axis for axis in carried.dims if axis in axes]
        shape = [len(axes[str(axis)]) if axis in axes else size for axis, size in fresh.sizes.items()]
        values = np.full(shape, False if fresh.dtype == bool else np.nan, fresh.dtype)
        places = [
            position_in(axes[str(axis)], old[str(axis)][kept.get(str(axis), slice(None))]) for axis in along
        ]
        rows = carried.values.compress(kept[str(along[0])], axis=carried.get_axis_num(along[0]))
        if len(stations) == shape[-1]:
            values[..., *np.ix_(*places), :] = rows
        else:
            values[..., *np.ix_(*places, stations)] = rows
        at = (..., *np.ix_(*(position_in(axes[str(axis)], new[str(axis)]) for axis in along)), slice(None))
        values[at] = np.where(np.isnan(fresh.values), values[at], fresh.values)
        joined[name] = xr.Variable(fresh.dims, values)
    others = {axis: given[axis] for axis in ("station", "attribute", "variable", "predictor")}
    return xr.Dataset(joined, others | axes, given.attrs)
