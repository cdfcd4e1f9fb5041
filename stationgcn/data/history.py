"""The past that a model carries, and how new data join it."""

from typing import Any

import numpy as np
import xarray as xr

from stationgcn.data.series import position_in

CLOCKS = ("time", "issue_time")  # the axes that date observations and runs
JOINED_AXES = (*CLOCKS, "lead")
JOINED_ARRAYS = ("observed", "rejected", "forecast", "spread")
KEPT_AXES = ("station", "attribute", "variable", "predictor", "target")
TAKEOVER_SHARE = 0.5  # of the trained stations; once so many have reported, new data stand for themselves


def end_of_record(data: xr.Dataset, lookback: np.timedelta64) -> xr.Dataset:
    """A copy of as much of the record's end as later predictions can read."""
    end = min(data[clock].values[-1] for clock in CLOCKS if data.sizes[clock])
    since = slice(end - lookback, None)
    return data.sel(time=since, issue_time=since).copy(deep=True).drop_attrs()


def trained_stations(history: xr.Dataset) -> np.ndarray:
    """[station]: which reported a target in training."""
    return ~np.isnat(history.variables["first_report"].values)


def join_history(
    history: xr.Dataset, new: xr.Dataset, *, step: np.timedelta64, lookback: np.timedelta64
) -> xr.Dataset:
    """The carried history followed by new data, which must have every station of the history.

    A new value always replaces a carried one. From the time by which half of the trained stations have
    reported in the new data, carried observations are dropped altogether, so a gap in the user's files is a
    gap. Thus whole files stand for themselves, while one new site or one late row erases nothing.
    """
    station = new.indexes["station"].get_indexer(history.indexes["station"])  # [carried station]
    kept = _still_needed(history, new, station, lookback)
    carried_axes = {axis: history.variables[axis].values[kept[axis]] for axis in JOINED_AXES}
    new_axes = {axis: new.variables[axis].values for axis in JOINED_AXES}
    axes = {axis: np.union1d(carried_axes[axis], new_axes[axis]) for axis in JOINED_AXES}
    if len(axes["time"]):
        axes["time"] = np.arange(axes["time"][0], axes["time"][-1] + step, step)

    joined = {name: new.variables[name] for name in ("site", "usual_reports")}
    for name in JOINED_ARRAYS:
        carried, fresh = history.variables[name].isel(kept, missing_dims="ignore"), new.variables[name]
        along = [axis for axis in JOINED_AXES if axis in fresh.dims]
        carried_places = [position_in(axes[axis], carried_axes[axis]) for axis in along]
        fresh_places = [position_in(axes[axis], new_axes[axis]) for axis in along]
        shape = [len(axes[str(axis)]) if axis in axes else size for axis, size in fresh.sizes.items()]

        values = np.full(shape, False if fresh.dtype == bool else np.nan, fresh.dtype)
        values[_block(*carried_places, station)] = carried.values
        block = _block(*fresh_places, np.arange(new.sizes["station"]))
        values[block] = np.where(np.isnan(fresh.values), values[block], fresh.values)
        joined[name] = xr.Variable(fresh.dims, values)
    return xr.Dataset(joined, {axis: new.variables[axis] for axis in KEPT_AXES} | axes, new.attrs)


def _still_needed(
    history: xr.Dataset, new: xr.Dataset, station: np.ndarray, lookback: np.timedelta64
) -> dict[str, slice]:
    """The part of each carried axis that is neither too old to be read nor taken over by the new data."""
    since = min(new.variables[clock].values[0] for clock in CLOCKS if new.sizes[clock]) - lookback
    times, issue_times = (history.variables[clock].values for clock in CLOCKS)

    trained = station[trained_stations(history)]
    reports = np.isfinite(new.variables["observed"].values).any(axis=0)[:, trained]  # [time, station]
    have_reported = np.logical_or.accumulate(reports).sum(axis=1)  # [time]
    taken_over = new.variables["time"].values[have_reported >= TAKEOVER_SHARE * len(trained)]
    until = np.searchsorted(times, taken_over[0]) if len(taken_over) else None
    return {
        "time": slice(np.searchsorted(times, since), until),
        "issue_time": slice(np.searchsorted(issue_times, since), None),
        "lead": slice(None),
    }


def _block(*places: np.ndarray) -> Any:
    """An index of the last axes, from ascending places on each. Slices, which copy fast, where they do."""
    if all(len(part) and part[-1] - part[0] == len(part) - 1 for part in places):
        return ..., *(slice(part[0], part[-1] + 1) for part in places)
    return ..., *np.ix_(*places)
