"""Losses of a centre and a spread, case by case, in the target's working space."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stationgcn.config.settings import Loss
from stationgcn.tasks.basis import Basis, settled

MEAN_MISS = 2 * np.log(2)  # a logistic distribution's mean absolute departure, in spreads


@dataclass(frozen=True)
class Objective:
    loss: Loss
    circular: bool
    floor: float | None  # the lower bound, where values pile up at it

    @classmethod
    def of(cls, basis: Basis) -> "Objective":
        scale = basis.scale
        floor = float(scale.forward(np.array(scale.low, np.float32))) if scale.censored else None
        return cls(settled(basis.settings.model.loss), scale.shape == "circular", floor)

    @property
    def power(self) -> int:
        """How the loss grows with the size of the errors."""
        return 2 if self.loss == "mse" else 1

    def miss(self, centre: Tensor, target: Tensor) -> Tensor:
        return (target - centre + 180) % 360 - 180 if self.circular else target - centre

    def of_value(self, centre: Tensor, spread: Tensor, target: Tensor, floor: Tensor | None) -> Tensor:
        """The chosen loss. `floor` is the bound less the first guess, as the target is."""
        if self.loss == "crps":
            return self.crps(centre, spread, target, floor)
        miss = self.miss(centre, target)
        if floor is not None:
            miss = torch.where(target <= floor, miss.clamp(max=0), miss)
        return miss.square() if self.loss == "mse" else miss.abs()

    def crps(self, centre: Tensor, spread: Tensor, target: Tensor, floor: Tensor | None) -> Tensor:
        """Of a logistic distribution, with its mass below `floor` moved onto it."""
        standard = self.miss(centre, target) / spread
        score = 2 * functional.softplus(standard) - standard - 1
        if floor is not None:
            edge = (floor - centre) / spread
            score = score - functional.softplus(edge) + torch.sigmoid(edge)
        return spread * score
