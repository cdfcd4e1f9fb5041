"""What every task hands to the network."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

Cases = tuple[np.ndarray, ...]  # the sample, station and output of each


class Standing(IntEnum):
    """How much a station's own record has to say."""

    REPORTING = 0
    STALE = 1  # nothing within the window
    UNSEEN = 2  # nothing within memory


@dataclass(frozen=True)
class Samples:
    """A sample is the whole network at one issue time, with the valid times that one pass predicts."""

    issue_time: np.ndarray  # [sample]; for `fill`, the time itself
    time: np.ndarray  # [sample, output]

    @property
    def lead_seconds(self) -> np.ndarray:
        """[sample]: to the first valid time."""
        return (self.time[:, 0] - self.issue_time) / np.timedelta64(1, "s")

    def __len__(self) -> int:
        return len(self.issue_time)

    def __getitem__(self, index: np.ndarray | slice) -> "Samples":
        return Samples(self.issue_time[index], self.time[index])


@dataclass(frozen=True)
class Guesses:
    """What is known of some samples before any learning, in the target's working space."""

    samples: Samples
    guess: np.ndarray  # [sample, station, output] the classical first guess; never NaN
    least_error: np.ndarray  # [sample, station, output] the mean error that no model can undercut
    standing: np.ndarray  # [sample, station]
    unfamiliar: np.ndarray  # [sample, station] whether an input lies far outside training
    unrest: np.ndarray  # [sample] the size of the whole network's recent errors
    baselines: dict[str, np.ndarray]  # [sample, station, output] each, in the user's units


@dataclass(frozen=True)
class Windows(Guesses):
    """Samples, cut from what was known at their time."""

    features: dict[str, np.ndarray]  # each broadcasts to [..., sample, station]; NaN counts as 0
    wanted: np.ndarray  # [sample, station] whether there is something to predict

    @property
    def widths(self) -> dict[str, int]:
        """How many inputs each feature gives. The first is the station's own window, oldest value first."""
        return {
            name: int(np.prod(values.shape[:-2])) * (2 if np.iscomplexobj(values) else 1)
            for name, values in self.features.items()
        }

    def inputs(self) -> np.ndarray:
        """[sample, station, input]. A direction gives two inputs, its cosine and sine."""
        stacked = np.empty((sum(self.widths.values()), *self.wanted.shape), np.float32)
        start = 0
        for values in self.features.values():
            for part in (values.real, values.imag) if np.iscomplexobj(values) else (values,):
                block = stacked[start : start + int(np.prod(part.shape[:-2]))]
                block.reshape(*part.shape[:-2], *self.wanted.shape)[...] = part
                start += len(block)
        stacked[np.isnan(stacked)] = 0
        return np.moveaxis(stacked, 0, -1)
