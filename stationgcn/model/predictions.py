"""The table of predictions: its keys, columns and statuses."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.distributions.columns import quantile_column, threshold_column
from stationgcn.features.situation import StationState
from stationgcn.model.target_model import TargetModel
from stationgcn.network.folds import Stages
from stationgcn.tasks.registry import task_of
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Cases, Measurements, Windows

CHANCE_DECIMALS = 4  # the calibration's finest level is 0.0005
TIME_TYPE = "datetime64[us]"


class Status(IntEnum):
    OK = StationState.REPORTING
    STALE = StationState.STALE
    NEW_STATION = StationState.NEW
    EXTRAPOLATED = 3
    OBSERVED = 4
    REPLACED = 5

    @property
    def word(self) -> str:
        return self.name.lower()


def column_names(settings: Settings, other_methods: Sequence[str]) -> list[str]:
    return [
        *task_of(settings).keys,
        "value",
        *map(quantile_column, settings.quantiles),
        *map(threshold_column, settings.thresholds),
        *other_methods,
        "status",
    ]


def prediction_rows(
    part: TargetModel,
    settings: Settings,
    windows: Windows,
    stages: Stages,
    cases: Cases,
    *,
    stations: np.ndarray,
    status: np.ndarray,
    other_methods: dict[str, np.ndarray],
) -> pd.DataFrame:
    """One row for each case. `status` is [case], and each other method is [sample, station, output]."""
    sample, station, output = cases
    distribution, rounded = part.distribution(windows, stages, cases), part.head.transform.rounded
    columns = {
        "station": pd.array(stations, dtype="str").take(station),
        "issue_time": windows.samples.issue_time.astype(TIME_TYPE)[sample],
        "time": windows.samples.valid_time.astype(TIME_TYPE)[sample, output],
        "value": rounded(part.value(distribution)),
        "status": pd.array([one.word for one in Status], dtype="str").take(status),
    }
    for level in settings.quantiles:
        columns[quantile_column(level)] = rounded(distribution.quantile(level))
    for threshold in settings.thresholds:
        columns[threshold_column(threshold)] = distribution.exceedance(threshold).round(CHANCE_DECIMALS)
    for method, values in other_methods.items():
        columns[method] = rounded(values[cases])
    return pd.DataFrame(
        {name: columns[name] for name in column_names(settings, list(other_methods))}, copy=False
    )


def no_rows(names: list[str]) -> pd.DataFrame:
    types = {"station": "str", "issue_time": TIME_TYPE, "time": TIME_TYPE, "status": "str"}
    return pd.DataFrame({name: pd.Series(dtype=types.get(name, "float64")) for name in names})


def statuses(task: Task, windows: Windows, cases: Cases, first_report: np.ndarray) -> np.ndarray:
    """[case]. A station is new only until its first report; silent ever since, it is stale."""
    sample, station, _ = cases
    state = windows.background.state[sample, station]
    has_reported = task.has_reported(first_report[station], windows.samples.issue_time[sample])
    status = np.where((state == StationState.NEW) & has_reported, Status.STALE, state)
    out_of_range = windows.background.out_of_range[sample, station]
    return np.where(out_of_range & (status == Status.OK), Status.EXTRAPOLATED, status)


def restore_measurements(rows: pd.DataFrame, measurements: Measurements, settings: Settings) -> None:
    """In rows that are every station at every time, put back and mark what was measured."""
    measured = measurements.values.ravel()
    kept = np.isfinite(measured)
    for name in ("value", *map(quantile_column, settings.quantiles)):
        rows[name] = np.where(kept, measured, rows[name])
    for threshold in settings.thresholds:
        name = threshold_column(threshold)
        rows[name] = np.where(kept, measured > threshold, rows[name])
    status = rows["status"].mask(kept, Status.OBSERVED.word)
    rows["status"] = status.mask(measurements.rejected.ravel(), Status.REPLACED.word)
