"""What a feature is computed from: some samples of a record, for one target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from stationgcn.data.time_axis import SECOND
from stationgcn.features.record import Record


@dataclass(frozen=True)
class Samples:
    """A sample is the whole station network at one issue time. Its outputs are the valid times predicted."""

    issue_time: np.ndarray  # [sample]; for a gap, its own time
    valid_time: np.ndarray  # [sample, output]

    @property
    def first_lead_s(self) -> np.ndarray:
        """[sample]: seconds to the first valid time."""
        return (self.valid_time[:, 0] - self.issue_time) / SECOND

    def __len__(self) -> int:
        return len(self.issue_time)

    def __getitem__(self, index: np.ndarray | slice) -> "Samples":
        return Samples(self.issue_time[index], self.valid_time[index])


class StationState(IntEnum):
    """How much a station's own record has to say about a sample."""

    REPORTING = 0
    STALE = 1  # nothing within the window
    NEW = 2  # nothing as far back as the task reads


def station_state(*, reported_lately: np.ndarray, reported_ever: np.ndarray) -> np.ndarray:
    silent = np.where(reported_ever, StationState.STALE, StationState.NEW)
    return np.where(reported_lately, StationState.REPORTING, silent).astype(np.int8)


class Situation(ABC):
    """Each task has its own kind, which holds the quantities that its features and first guess share.

    Unless it says otherwise, an array is [sample, station] and transformed, with NaN for missing.
    """

    def __init__(self, record: Record, target: str, samples: Samples):
        self.record = record
        self.target = target
        self.samples = samples
        self.transform = record.transforms.observed[target]
        self.timing = record.timing
        self.axis = record.timing.axis
        self.neighbours = record.neighbours

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), self.record.station_count

    @property
    @abstractmethod
    def clock_time(self) -> np.ndarray:
        """[sample]: the time whose hour and season the network is told."""

    @property
    @abstractmethod
    def state(self) -> np.ndarray:
        """Each station's `StationState`."""

    @property
    @abstractmethod
    def first_guess(self) -> np.ndarray:
        """The classical method's prediction, which the model corrects. It is never missing."""

    def log_size(self, sizes: np.ndarray) -> np.ndarray:
        """The logarithm of the size of errors or changes, which may be zero."""
        return np.log(sizes + self.transform.negligible)
