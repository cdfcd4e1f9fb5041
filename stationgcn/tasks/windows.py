"""What every task makes of its samples."""

from dataclasses import dataclass

import numpy as np

from stationgcn.features.situation import Samples

Cases = tuple[np.ndarray, ...]  # the sample, station and output of each


@dataclass(frozen=True)
class Background:
    """What is known of some samples before any learning. Values and errors are transformed."""

    first_guess: np.ndarray  # [sample, station, output] the classical method's; never NaN
    error_floor: np.ndarray  # [sample, station, output] the mean error that no model can undercut
    recent_error: np.ndarray  # [sample] the size of the whole network's errors of late
    state: np.ndarray  # [sample, station] a `StationState`
    out_of_range: np.ndarray  # [sample, station] whether an input lies far outside those of training
    wanted: np.ndarray  # [sample, station] whether there is something to predict


@dataclass(frozen=True)
class Windows:
    """Samples, cut from what was known at their time."""

    samples: Samples
    inputs: np.ndarray  # [sample, station, input]
    background: Background
    baselines: dict[str, np.ndarray]  # [sample, station, output] each, in the user's units


@dataclass(frozen=True)
class Measurements:
    """[time, station] each: what was measured at the very times that a task predicts."""

    values: np.ndarray  # in the user's units; NaN where there is none, or it was rejected
    rejected: np.ndarray
