"""The past that a model carries, and how new data join it."""

from typing import Any

import numpy as np
import xarray as xr

from stationgcn.data.series import position_in
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.registry import TASKS

AXES = ("time", "issue_time", "lead")


def recent(data: xr.Dataset, basis: Basis) -> xr.Dataset:
    """A copy of as much of the record's end as later predictions can read."""
    ends = [data[axis].values[-1] for axis in ("time", "issue_time") if data.sizes[axis]]
    since = slice(min(ends) - TASKS[basis.settings.task].lookback(basis), None)
    return data.sel(time=since, issue_time=since).copy(deep=True).drop_attrs()


def overlay(history: xr.Dataset, given: xr.Dataset, basis: Basis) -> xr.Dataset:
    """Given values replace carried ones, and their gaps too once half the model's stations have begun.

    So whole files stand for themselves, while one new site or one late row erases nothing.
    `given` has every station of `history`. Carried data too old for a prediction to read are dropped.
    """
    old, new = ({axis: part.variables[axis].values for axis in AXES} for part in (history, given))
    since = min(new[axis][0] for axis in AXES[:2] if len(new[axis])) - TASKS[basis.settings.task].lookback(
        basis
    )
    stations, until = given.indexes["station"].get_indexer(history.indexes["station"]), None
    anchors = stations[~np.isnat(history.variables["first_report"].values)]
    heard = np.isfinite(given.variables["observed"].values).any(axis=0)[:, anchors]
    most = 2 * np.logical_or.accumulate(heard).sum(axis=1) >= len(anchors)
    if most.any():
        until = np.searchsorted(old["time"], new["time"][most.argmax()])
    kept = {
        axis: slice(np.searchsorted(old[axis], since), until if axis == "time" else None) for axis in AXES[:2]
    }
    old |= {axis: old[axis][kept[axis]] for axis in kept}
    axes = {axis: np.union1d(old[axis], new[axis]) for axis in AXES}
    if len(axes["time"]):
        axes["time"] = np.arange(axes["time"][0], axes["time"][-1] + basis.step, basis.step)

    joined = {"site": given.variables["site"]}
    for name in ("observed", "rejected", "forecast", "spread"):
        carried, fresh = history.variables[name].isel(kept, missing_dims="ignore"), given.variables[name]
        along = [axis for axis in AXES if axis in fresh.dims]
        shape = [len(axes[str(axis)]) if axis in axes else size for axis, size in fresh.sizes.items()]
        values = np.full(shape, False if fresh.dtype == bool else np.nan, fresh.dtype)
        values[_block([*(position_in(axes[axis], old[axis]) for axis in along), stations])] = carried.values
        at = _block([*(position_in(axes[axis], new[axis]) for axis in along), np.arange(shape[-1])])
        values[at] = np.where(np.isnan(fresh.values), values[at], fresh.values)
        joined[name] = xr.Variable(fresh.dims, values)
    others = {axis: given.variables[axis] for axis in ("station", "attribute", "variable", "predictor")}
    return xr.Dataset(joined, others | axes, given.attrs)


def _block(places: list[np.ndarray]) -> Any:
    """An index of the last axes, from ascending places on each. Slices, which copy fast, where they do."""
    if all(len(part) and part[-1] - part[0] == len(part) - 1 for part in places):
        return ..., *(slice(part[0], part[-1] + 1) for part in places)
    return ..., *np.ix_(*places)
