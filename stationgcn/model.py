"""A trained model, and how it predicts."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.calibration import Calibration, quantile_column, threshold_column
from stationgcn.errors import InputError
from stationgcn.graph.stations import Graph, link_stations
from stationgcn.history import overlay
from stationgcn.ingest import quality
from stationgcn.ingest.dataset import to_dataset
from stationgcn.ingest.tables import Tables, split_rows
from stationgcn.network.ensemble import Ensemble, Outputs, Patch, limited_threads
from stationgcn.settings import Settings
from stationgcn.tasks.basis import Basis, span
from stationgcn.tasks.neighbours import Neighbours
from stationgcn.tasks.registry import TASKS
from stationgcn.tasks.series import position_in
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Samples, Standing, Windows

CHUNK_ROWS = 50_000  # stations × samples cut at once
CHUNK_SAMPLES = 1024
STATUSES = pd.array(["ok", "stale", "new_station", "extrapolated", "observed", "replaced"], dtype="str")

Time = str | datetime | np.datetime64 | None


@dataclass(frozen=True)
class Model:
    basis: Basis
    ensemble: Ensemble
    calibration: Calibration
    history: xr.Dataset  # the end of the training data, and `first_report` of each station
    widths: dict[str, int]  # the features, and how many inputs each gives
    version: str = ""  # written in `model_version`

    @property
    def settings(self) -> Settings:
        return self.basis.settings

    @property
    def baselines(self) -> tuple[str, ...]:
        return TASKS[self.settings.task].baselines

    @property
    def trained_until(self) -> pd.Timestamp:
        """The time of the last observation in training."""
        return pd.Timestamp(self.history["time"].values[-1])

    @property
    def lookback(self) -> pd.Timedelta | None:
        """How far before an issue time its prediction reads; `None` for `fill`, which reads all."""
        task = TASKS[self.settings.task]
        return (
            None
            if task.looks_ahead
            else pd.Timedelta(task.lookback(self.basis)) + quality.lookback(self.settings)
        )

    @cached_property
    def graph(self) -> Graph:
        return self._link(self.history)

    def configured(self, settings: Settings) -> "Model":
        """The model with the quantiles, thresholds and delays of `settings`, which need no retraining."""
        for key in ("task", "target", "horizon"):
            if getattr(settings, key) != getattr(self.settings, key):
                raise InputError(
                    f"{key}: the model was trained with {getattr(self.settings, key)}; train again"
                )
        changes = {
            key: getattr(settings, key) for key in ("quantiles", "thresholds", "delay", "forecast_delay")
        }
        settings = self.settings.model_copy(
            update={key: value for key, value in changes.items() if value is not None}
        )
        return replace(self, basis=self.basis.model_copy(update={"settings": settings}))

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, for `stationgcn.load`."""
        from stationgcn.storage import save  # storage imports this module

        save(self, folder)

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Predict from rows of observations and forecasts; those with no `issue_time` are observations.

        Gives one row per forecast for `correct`, the latest issue for `forecast`, and the period passed
        for `fill`.
        """
        everything = self.settings.task == "correct"
        return self.predict_tables(split_rows(rows), start=datetime.min if everything else None)

    def predict_tables(
        self, tables: Tables, start: Time = None, end: Time = None, *, baselines: bool = False
    ) -> pd.DataFrame:
        """Predict every issue from `start` to `end`, ends included. The result may have no rows.

        With neither, the latest issue, or for `fill` the whole record. `baselines` adds their columns.
        """
        with limited_threads(self.settings.training.threads):
            task, samples, wanted = self.view(tables, start, end)
            patches = (
                self._patches
                if task.neighbours is self._neighbours
                else self.ensemble.patches(task.neighbours.graph)
            )
            size = int(np.clip(CHUNK_ROWS // task.data.sizes["station"], 1, CHUNK_SAMPLES))
            first_report = self.history["first_report"].reindex_like(task.data["site"]).values
            parts = [
                self._rows(
                    task,
                    task.cut(samples[at : at + size]),
                    wanted[at : at + size],
                    patches,
                    first_report,
                    baselines,
                )
                for at in range(0, len(samples), size)
            ]
        return pd.concat(parts, ignore_index=True) if parts else self._no_rows(baselines)

    def view(self, tables: Tables, start: Time = None, end: Time = None) -> tuple[Task, Samples, np.ndarray]:
        """The task on the tables joined to the history, its samples, and [sample, station] to predict."""
        basis, settings, kind = self.basis, self.settings, TASKS[self.settings.task]
        needed = "forecasts" if settings.task == "correct" else "observations"
        if getattr(tables, needed) is None:
            hint = "with" if settings.task == "correct" else "without"
            raise InputError(f"task {settings.task!r} needs {needed}: rows {hint} an issue_time")
        given = to_dataset(tables, settings, basis.layout, self.history["site"])
        quality.check_units(given, settings, basis.profile)
        data = overlay(self.history, given, basis)
        if given.sizes["time"]:
            data = quality.screen(data, settings, basis.profile)
        same = data["site"].variable.equals(self.history["site"].variable)
        neighbours = self._neighbours if same else Neighbours(self._link(data))

        asked = kind(given, basis, neighbours)
        samples = asked.samples(_moment(start), _moment(end))
        if start is None and end is None and not kind.looks_ahead and len(samples):
            samples = samples[samples.issue_time == samples.issue_time[-1]]
        return kind(data, basis, neighbours), samples, asked.covered(samples)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.graph)

    @cached_property
    def _patches(self) -> list[Patch]:
        return self.ensemble.patches(self.graph)

    def _link(self, data: xr.Dataset) -> Graph:
        anchors = self.history["station"].values[self.history["first_report"].notnull().values]
        return link_stations(
            data["site"].values[:, :3], self.settings.graph, data.indexes["station"].isin(anchors)
        )

    def _rows(
        self,
        task: Task,
        windows: Windows,
        wanted: np.ndarray,
        patches: list[Patch],
        first_report: np.ndarray,
        baselines: bool,
    ) -> pd.DataFrame:
        samples, settings = windows.samples, self.settings
        outputs = self.ensemble.predict(windows.inputs(), windows.standing, patches)
        sample, output, station = np.nonzero(
            np.broadcast_to(wanted[:, None], (*samples.time.shape, wanted.shape[1]))
        )
        at = sample, station, output
        standing, unfamiliar = windows.standing[sample, station], windows.unfamiliar[sample, station]
        outputs = Outputs(outputs.linear[at], outputs.network[at], outputs.log_spread[at])
        centre = self.calibration.centre(windows.guess[at], outputs, standing, np.where(unfamiliar, 0.5, 1))
        spread = np.exp(outputs.log_spread) * np.where(unfamiliar, 1.5, 1)
        columns = self.calibration.columns(centre, spread, standing, self.basis.scale, settings)

        has_reported = task.looks_ahead & ~np.isnat(first_report[station])
        has_reported |= first_report[station] + span(settings.delay) <= samples.issue_time[sample]
        status = np.where((standing == Standing.UNSEEN) & has_reported, Standing.STALE, standing)
        status[unfamiliar & (standing == Standing.REPORTING)] = 3
        if task.looks_ahead:
            one = task.data[["observed", "rejected"]].sel(variable=settings.target)
            cell = position_in(task.times, samples.issue_time)[sample], station
            measured, kept = one["observed"].values[cell], ~windows.wanted[sample, station]
            status = np.select([kept, one["rejected"].values[cell]], [4, 5], status)
            exact = dict.fromkeys(columns, measured) | {
                threshold_column(t): measured > t for t in settings.thresholds
            }
            columns = {name: np.where(kept, exact[name], values) for name, values in columns.items()}
        keys = {
            "station": pd.array(task.data["station"].values, dtype="str").take(station),
            "issue_time": samples.issue_time[sample].astype("datetime64[us]"),
            "time": samples.time[sample, output].astype("datetime64[us]"),
        }
        columns |= {name: values[at] for name, values in windows.baselines.items()}
        everything = keys | {name: values.astype(np.float32) for name, values in columns.items()}
        everything |= {"status": STATUSES.take(status), "model_version": self.version}
        return pd.DataFrame({name: everything[name] for name in self._columns(baselines)})

    def _columns(self, baselines: bool) -> list[str]:
        settings = self.settings
        return [
            *(["station", "time"] if settings.task == "fill" else ["station", "issue_time", "time"]),
            "value",
            *map(quantile_column, settings.quantiles),
            *map(threshold_column, settings.thresholds),
            *(name for name in self.baselines if baselines or name == "raw"),
            "status",
            "model_version",
        ]

    def _no_rows(self, baselines: bool) -> pd.DataFrame:
        types = dict.fromkeys(("station", "status", "model_version"), "str") | dict.fromkeys(
            ("issue_time", "time"), "datetime64[us]"
        )
        return pd.DataFrame(
            {name: pd.Series(dtype=types.get(name, "float32")) for name in self._columns(baselines)}
        )


def _moment(time: Time) -> np.datetime64 | None:
    if time is None:
        return None
    stamp = pd.Timestamp(time)
    return (stamp.tz_convert(None) if stamp.tz else stamp).as_unit("s").to_datetime64()
