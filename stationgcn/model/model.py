"""A trained model, and how it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.settings import Settings
from stationgcn.data import quality
from stationgcn.data.dataset import UNPLACED, to_dataset
from stationgcn.data.history import overlay
from stationgcn.distributions.calibration import Calibration
from stationgcn.features.neighbours import Neighbours
from stationgcn.graph.stations import Graph, link_stations
from stationgcn.model.predictions import column_names, no_rows, restore_measurements, statuses, to_frame
from stationgcn.network.ensemble import Ensemble, Patch, limited_threads
from stationgcn.read.tables import Tables, split_rows
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.registry import TASKS
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Samples

CHUNK_ROWS = 50_000  # stations × samples cut at once
CHUNK_SAMPLES = 1024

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
        reach = pd.Timedelta(task.lookback(self.basis)) + quality.lookback(self.settings)
        return None if task.looks_ahead else reach

    @cached_property
    def graph(self) -> Graph:
        return self._link(self.history)

    def configured(self, settings: Settings) -> "Model":
        """The model with the quantiles, thresholds and delays of `settings`, which need no retraining."""
        for key in ("task", "target", "horizon"):
            if (trained := self.settings.model_dump(mode="json")[key]) != settings.model_dump(mode="json")[
                key
            ]:
                raise InputError(f"{key}: the model was trained with {trained}; train again")
        keys = ["quantiles", "thresholds", "forecast_delay"] + ["delay"] * (settings.delay is not None)
        settings = self.settings.model_copy(update={key: getattr(settings, key) for key in keys})
        return replace(self, basis=self.basis.model_copy(update={"settings": settings}))

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, for `stationgcn.load`."""
        from stationgcn.model.storage import save  # storage imports this module

        save(self, folder)

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Predict from rows of observations and forecasts; those with no `issue_time` are observations.

        Gives one row per forecast for `correct`, the latest issue for `forecast`, and the period passed
        for `fill`.
        """
        tables, everything = split_rows(rows), self.settings.task == "correct"
        # Rows may carry the place of a grid point, so they move no known station.
        if (sites := tables.stations) is not None:
            sites = sites[~sites["station"].isin(self.history.indexes["station"])]
            tables = replace(tables, stations=sites if len(sites) else None)
        predictions = self.predict_tables(tables, start=datetime.min if everything else None)
        if unplaced := [note for note in predictions.attrs["notes"] if UNPLACED in note]:
            raise InputError(f"{unplaced[0]}; give their rows a latitude and longitude")
        return predictions

    def predict_tables(
        self, tables: Tables, start: Time = None, end: Time = None, *, baselines: bool = False
    ) -> pd.DataFrame:
        """Predict every issue from `start` to `end`, ends included. The result may have no rows.

        With neither, the latest issue, or for `fill` the whole record. `baselines` adds their columns.
        `attrs["notes"]` says what was merged, dropped or masked.
        """
        names = column_names(self.settings, tuple(n for n in self.baselines if baselines or n == "raw"))
        with limited_threads(self.settings.training.threads):
            task, samples, wanted = self.view(tables, start, end)
            parts = [part[names] for part in self._predict(task, samples, wanted)]
        rows = pd.concat(parts, ignore_index=True) if parts else no_rows(names)
        if task.looks_ahead and parts and tables.observations is not None:
            restore_measurements(rows, task, tables.observations)
        rows["model_version"] = self.version
        rows.attrs = dict(task.data.attrs)
        return rows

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
            data = quality.screen(data, settings, basis.profile, look_ahead=kind.looks_ahead)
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

    def _predict(self, task: Task, samples: Samples, wanted: np.ndarray) -> Iterator[pd.DataFrame]:
        """The rows of a few samples at a time, so that memory stays bounded."""
        graph, stations = task.neighbours.graph, task.data["station"].values
        patches = self._patches if graph is self.graph else self.ensemble.patches(graph)
        first_report = self.history["first_report"].to_series().reindex(stations).to_numpy()
        size = int(np.clip(CHUNK_ROWS // len(stations), 1, CHUNK_SAMPLES))
        for start in range(0, len(samples), size):
            windows = task.cut(samples[start : start + size])
            outputs = self.ensemble.predict(windows.inputs(), windows.standing, patches)
            chosen = wanted[start : start + size, None].repeat(windows.guess.shape[-1], axis=1)
            sample, output, station = np.nonzero(chosen)
            at = sample, station, output
            numbers = self.calibration.numbers(windows, outputs, at, self.basis)
            yield to_frame(
                windows.samples, stations, at, numbers, statuses(windows, at, first_report, self.basis)
            )


def _moment(time: Time) -> np.datetime64 | None:
    if time is None:
        return None
    stamp = pd.Timestamp(time)
    return (stamp.tz_convert(None) if stamp.tz else stamp).as_unit("s").to_datetime64()
