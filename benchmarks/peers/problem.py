"""What the driver hands to a peer's worker, and the clock that every worker runs on."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

WINDOW = 24  # steps
OFFSET_MEMORY = 12  # steps for which a silent station keeps its offset from its neighbours


@dataclass(frozen=True)
class Problem:
    values: np.ndarray  # [time, station, variable], the target first; NaN in gaps
    directions: np.ndarray  # [variable] bool: in degrees
    hours: np.ndarray  # [time] of day
    edges: np.ndarray  # [station, station]: stationgcn's graph, without loops
    issues: np.ndarray  # the test issues as indices of time; training sees what lies before the first
    horizon: int  # steps
    score: str  # rmse or mae

    @property
    def past(self) -> int:
        return int(self.issues[0])

    @property
    def spread(self) -> float:
        return float(np.nanstd(self.values[: self.past, :, 0]))

    def series(self, end: int | None = None) -> np.ndarray:
        """[time, station, channel] without gaps, standardised by the training period.

        Channels: the variables, then the neighbours' target, whether the target was seen, and the hour.
        """
        values = self.values[:end]
        angles = np.radians(values[..., self.directions])
        values = np.dstack([values[..., ~self.directions], np.sin(angles), np.cos(angles)])
        past = values[: self.past]
        values = (values - np.nanmean(past, axis=(0, 1))) / np.nanstd(past, axis=(0, 1))
        channels = [self._complete(variable) for variable in np.moveaxis(values, -1, 0)]
        hour = 2 * np.pi / 24 * self.hours[:end, None]
        channels += [self.around(channels[0]), np.isfinite(values[..., 0]), np.sin(hour), np.cos(hour)]
        return np.stack(np.broadcast_arrays(*channels), axis=-1, dtype=np.float32)

    def around(self, values: np.ndarray) -> np.ndarray:
        """[time, station]: the mean of the neighbours that report, or else of all stations that do."""
        weights = self.edges.T + np.float32(1e-4)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(values) @ weights / (np.isfinite(values) @ weights)

    def changes(self, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The training issues, and [issue, station, lead] the standardised change after each; NaN in gaps."""
        issues = np.arange(WINDOW, self.past - self.horizon)
        seen = np.where(np.isfinite(self.values[: self.past, :, 0]), series[..., 0], np.nan)
        ahead = np.stack([seen[issues + lead + 1] for lead in range(self.horizon)], axis=-1)
        return issues, ahead - series[issues, :, :1]

    def forecasts(self, changes: np.ndarray) -> np.ndarray:
        """[issue, station, lead] in the target's unit, from standardised changes after the test issues."""
        latest = self.series()[self.issues, :, :1]
        return (latest + changes) * self.spread + np.nanmean(self.values[: self.past, :, 0])

    def _complete(self, values: np.ndarray) -> np.ndarray:
        around = pd.DataFrame(self.around(values)).ffill().fillna(0)
        return (around + (values - around).ffill(limit=OFFSET_MEMORY).fillna(0)).to_numpy()


Predict = Callable[[], np.ndarray]  # [issue, station, lead]: standardised changes after the test issues
Fit = Callable[[Problem], Iterator[Predict]]  # yields after every step of training


def serve(peers: dict[str, Fit]) -> None:
    """Run as `WORKER PEER BUDGET PROBLEM RESULT`: fit for BUDGET CPU seconds, and forecast on the way."""
    name, budget, source, result = sys.argv[1:]
    problem = Problem(**{key: array[()] for key, array in np.load(source).items()})
    next(peers[name](problem))  # the first step triggers imports
    steps, spent, due, seconds, changes = peers[name](problem), 0.0, 0.1, [], []
    while spent < float(budget):
        started = time.process_time()
        predict = next(steps)
        stopped = time.process_time()
        spent += stopped - started
        if spent >= min(due, float(budget)):
            seconds.append(spent)
            changes.append(predict())
            due = spent + max(spent / 4, 4 * (time.process_time() - stopped))  # testing stays a small part
    np.savez(result, seconds=seconds, forecasts=problem.forecasts(np.stack(changes)))
