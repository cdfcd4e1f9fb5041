"""The table of predictions: its keys, columns and statuses."""

from enum import IntEnum

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.data.series import position_in
from stationgcn.distributions.calibration import quantile_column, threshold_column
from stationgcn.read.columns.names import find
from stationgcn.tasks.basis import Basis, span
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Cases, Samples, Standing, Windows


class Status(IntEnum):
    OK = Standing.REPORTING
    STALE = Standing.STALE
    NEW_STATION = Standing.UNSEEN
    EXTRAPOLATED = 3
    OBSERVED = 4
    REPLACED = 5


def column_names(settings: Settings, baselines: tuple[str, ...]) -> list[str]:
    return [
        *(["station", "time"] if settings.task == "fill" else ["station", "issue_time", "time"]),
        "value",
        *map(quantile_column, settings.quantiles),
        *map(threshold_column, settings.thresholds),
        *baselines,
        "status",
    ]


def to_frame(
    samples: Samples, stations: np.ndarray, at: Cases, numbers: dict[str, np.ndarray], status: np.ndarray
) -> pd.DataFrame:
    sample, station, output = at
    keys = {
        "station": pd.array(stations, dtype="str").take(station),
        "issue_time": samples.issue_time.astype("datetime64[us]")[sample],
        "time": samples.time.astype("datetime64[us]")[sample, output],
    }
    names = pd.array([member.name.lower() for member in Status], dtype="str")
    return pd.DataFrame(keys | numbers | {"status": names.take(status)}, copy=False)


def no_rows(names: list[str]) -> pd.DataFrame:
    types = {"station": "str", "issue_time": "datetime64[us]", "time": "datetime64[us]", "status": "str"}
    return pd.DataFrame({name: pd.Series(dtype=types.get(name, "float64")) for name in names})


def statuses(windows: Windows, at: Cases, first_report: np.ndarray, basis: Basis) -> np.ndarray:
    """A station is new only until its first report; silent ever since, it is stale."""
    sample, station, _ = at
    standing, since = windows.standing[sample, station], first_report[station]
    met = since + span(basis.settings.delay) <= windows.samples.issue_time[sample]
    met = ~np.isnat(since) if basis.settings.task == "fill" else met
    status = np.where((standing == Standing.UNSEEN) & met, Status.STALE, standing)
    return np.where(windows.unfamiliar[sample, station] & (status == Status.OK), Status.EXTRAPOLATED, status)


def restore_measurements(rows: pd.DataFrame, task: Task, given: pd.DataFrame) -> None:
    """In `fill`'s rows, every station at every step, put back and mark what was measured.

    The Dataset holds float32, so a value that was not resampled is taken from the `given` table.
    """
    stations, settings = task.data.indexes["station"], task.basis.settings
    times = rows["time"].to_numpy()[:: len(stations)]
    stored = task.observed(task.target, times)
    measured = task.scale.rounded(stored)
    time, station = position_in(times, given["time"].to_numpy()), stations.get_indexer(given["station"])
    exact = given[find(task.target, given.columns)].to_numpy(float)
    same = (time >= 0) & (station >= 0)
    same &= exact.astype(np.float32) == stored[time, station]
    measured[time[same], station[same]] = exact[same]

    measured, kept = measured.ravel(), np.isfinite(measured.ravel())
    for name in ("value", *map(quantile_column, settings.quantiles)):
        rows[name] = np.where(kept, measured, rows[name])
    for threshold in settings.thresholds:
        name = threshold_column(threshold)
        rows[name] = np.where(kept, measured > threshold, rows[name])
    rejected = task.data["rejected"].sel(variable=task.target, time=times).values.ravel()
    rows["status"] = (
        rows["status"].mask(kept, Status.OBSERVED.name.lower()).mask(rejected, Status.REPLACED.name.lower())
    )
