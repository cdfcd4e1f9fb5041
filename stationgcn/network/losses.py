"""Losses of a centre and a spread, case by case, in the target's working space."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from stationgcn.settings import Loss


@dataclass(frozen=True)
class Objective:
    loss: Loss
    circular: bool
    censored: bool

    @property
    def power(self) -> int:
        """How the loss grows with the size of the errors."""
        return 2 if self.loss == "mse" else 1

    def miss(self, centre: Tensor, target: Tensor) -> Tensor:
        return (target - centre + 180) % 360 - 180 if self.circular else target - centre

    def of_value(self, centre: Tensor, spread: Tensor, target: Tensor, floor: Tensor | None) -> Tensor:
        """The chosen loss. `floor` is the lowest possible target, where values pile up at one."""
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
