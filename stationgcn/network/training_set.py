"""All that the trainer is told of the examples."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TrainingSet:
    inputs: np.ndarray  # [sample, station, input]
    is_new: np.ndarray  # [sample, station] whether the station has no record there
    observed: np.ndarray  # [sample, station, output] in the user's units; NaN where nothing is to be learned
    first_guess: np.ndarray  # [sample, station, output] transformed
    residual: np.ndarray  # [sample, station, output] the observation less the first guess, transformed

    folds: int
    time_fold: np.ndarray  # [sample] the fold that holds the sample out
    station_fold: np.ndarray  # [station] the fold that never trains on the station as a new site

    distinct_samples: int  # a short record is in the set several times, with other things hidden
    days: int  # that have a sample

    def trained_by(self, fold: int) -> np.ndarray:
        """[sample, station]"""
        kept_for_testing = self.is_new & (self.station_fold == fold)
        return (self.time_fold != fold)[:, None] & ~kept_for_testing

    @property
    def fairly_held_out(self) -> np.ndarray:
        """[sample, station]: whether the fold that holds out the sample has a fair error there.

        At a new site it has only if it never trained on that station as a new site.
        """
        return ~self.is_new | (self.station_fold == self.time_fold[:, None])
