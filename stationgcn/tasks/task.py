"""What the three tasks have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import xarray as xr

from stationgcn.data.series import position_in, rows_at
from stationgcn.features.neighbours import Neighbours, first_known, known_mean
from stationgcn.tasks.basis import DAY, DRIFT_STEPS, Basis
from stationgcn.tasks.windows import Samples, Standing, Windows

MOST_LAGS = 32


class Task(ABC):
    """A view of one Dataset. It says which samples there are, and cuts their windows on demand."""

    baselines: ClassVar[tuple[str, ...]]  # the first is what a user would have without a model
    looks_ahead: ClassVar[bool] = False

    def __init__(self, data: xr.Dataset, basis: Basis, neighbours: Neighbours):
        self.data, self.basis, self.neighbours = data, basis, neighbours
        self.target, self.scale = basis.settings.target, basis.scale
        self.times = data["time"].values
        self._observed, self._rejected = data["observed"].values, data["rejected"].values
        self.forecast = dict(zip(basis.layout.predictors, data["forecast"].values, strict=True))

    @staticmethod
    @abstractmethod
    def lookback(basis: Basis) -> np.timedelta64:
        """How far before its issue time a sample reads; for `fill`, how much history a model carries."""

    @abstractmethod
    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        """All samples issued in the range, ends included, in order of time."""

    @abstractmethod
    def cut(self, samples: Samples) -> Windows: ...

    def covered(self, samples: Samples) -> np.ndarray:
        """[sample, station]: which stations get a row."""
        return np.ones((len(samples), self.data.sizes["station"]), bool)

    def observed(self, name: str, times: np.ndarray) -> np.ndarray:
        """[*times, station]: accepted measurements in the user's units; NaN where there is none."""
        variable, index = self.basis.layout.variables.index(name), position_in(self.times, times)
        values = rows_at(self._observed[variable], index)
        if len(self.times):
            values[self._rejected[variable][index]] = np.nan
        return values

    def unrest(self, log_sizes: np.ndarray) -> np.ndarray:
        """[sample, station] with NaN → [sample]: the anchors' geometric mean size."""
        mean = known_mean(log_sizes.T[self.neighbours.graph.anchors])
        return first_known(np.exp(mean), self.scale.grain)

    def least_error(self, silence: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        """[sample, station, output]: where even the neighbours lie `silence` steps from any report, the
        error of climate or of an ageing value, `ahead` steps on. Training meets too few such times."""
        steps = np.minimum(silence, silence[:, self.neighbours.graph.nearest].min(axis=-1))
        errors = np.zeros((*steps.shape, len(ahead)), np.float32)
        errors[steps > 0] = np.interp(steps[steps > 0][:, None] + ahead, DRIFT_STEPS, self.basis.drift)
        return errors / np.float32(2**0.5)

    def lags(self) -> np.ndarray:
        """Steps back through the window, oldest first. Long windows thin out with age."""
        count = self.basis.steps(self.basis.settings.window)
        if count <= MOST_LAGS:
            return np.arange(count)[::-1]
        return np.unique(np.geomspace(1, count, MOST_LAGS).round().astype(int) - 1)[::-1]

    def setting(self, times: np.ndarray, standing: np.ndarray) -> dict[str, np.ndarray]:
        """Features of place and time that every task uses."""
        graph = self.neighbours.graph
        attributes = self.data["site"].values[:, 3:]
        usual = np.ma.masked_invalid(attributes[graph.anchors]).mean(axis=0).filled(np.nan)
        height = graph.elevation.astype(np.float32)
        around = np.stack([self.neighbours.close(height), self.neighbours.wide(height)])
        days = ((times - np.datetime64(0, "s")) / DAY)[:, None]
        features = {
            "place": (graph.points[:, :3] - graph.points[graph.anchors, :3].mean(axis=0)).T[:, None],
            "elevation": np.vstack([height - height[graph.anchors].mean(), height - around])[:, None],
            "station attributes": (attributes - usual).T[:, None],
            "standing": np.stack([standing == Standing.STALE, standing == Standing.UNSEEN]),
        }
        if self.basis.step < DAY:
            solar_days = (days % 1 + self.data["site"].values[:, 1] / 360).astype(np.float32)
            features["time of day"] = np.exp(2j * np.pi * np.stack([solar_days, 2 * solar_days]))
        if self.basis.seasonal:
            features["time of year"] = np.exp(2j * np.pi * days / 365.25)
        return features


def between(times: np.ndarray, start: np.datetime64 | None, end: np.datetime64 | None) -> np.ndarray:
    return (
        (True if start is None else times >= start)
        & (True if end is None else times <= end)
        & ~np.isnat(times)
    )


def standing_of(recent: np.ndarray, ever: np.ndarray) -> np.ndarray:
    return np.where(recent, Standing.REPORTING, np.where(ever, Standing.STALE, Standing.UNSEEN)).astype(
        np.int8
    )
