"""What the trainer asks of a head, which gives the meaning of the parameters that it learns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from stationgcn.network.training_set import TrainingSet


@dataclass(frozen=True)
class Truth:
    """[fold, station, sample, output] each: what a batch's predictions are scored against."""

    residual: Tensor  # the observation less the first guess; zero where there is none
    first_guess: Tensor
    weight: Tensor  # zero where there is no observation


class Head(Protocol):
    """Parameters are the last axis of a tensor, with as many for each output."""

    @property
    def error_power(self) -> int:
        """The loss grows with the size of the errors to this power."""

    def limits(self, outputs: int) -> Tensor:
        """[parameter]: the most that the network may add to each, or take from it."""

    def regression_targets(self, training: TrainingSet) -> list[np.ndarray]:
        """[sample, station, output] each. The linear stage's fits of them are the parameters, in order."""

    def offsets_and_scales(self, training: TrainingSet, linear: Tensor) -> tuple[Tensor, Tensor]:
        """[fold, parameter] twice, from those fits [fold, sample, station, parameter].

        The offsets are added to the linear stage. The network's outputs are multiplied by the scales.
        """

    def correction(self, parameters: Tensor) -> Tensor:
        """[..., output]: what the parameters add to the first guess."""

    def loss(self, parameters: Tensor, truth: Truth) -> Tensor:
        """[fold, station, sample, output]: the loss that the project asks for, not yet weighted."""

    def training_loss(self, parameters: Tensor, truth: Truth, *, scale: Tensor, discount: float) -> Tensor:
        """The same axes: what the optimiser lowers, which must teach every parameter and have no unit.

        `scale` is [fold, 1, 1, parameter], as above. `discount` is the share of the squared error that a
        sample's stations have in common which the linear stage left out of account.
        """
