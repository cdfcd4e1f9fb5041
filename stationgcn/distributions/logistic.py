"""The head under which the network learns: a logistic distribution around the first guess.

Its parameters are a shift for every output, and then a log spread for every output.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stationgcn.config.settings import Loss
from stationgcn.data.transform import Transform
from stationgcn.network.head import Truth
from stationgcn.network.training_set import TrainingSet

Array = TypeVar("Array", Tensor, np.ndarray)

MEAN_ERROR_IN_SPREADS = 2 * np.log(2)  # of a logistic distribution
DEVIATION_IN_MEAN_ERRORS = 1.25  # of a normal distribution
SPREAD_LOSS_WEIGHT = 0.5  # of the CRPS that teaches the spread, beside the loss of the value

# For the linear stage:
DRY_DEPTH = 0.35  # a dry case is put so many mean wet values below the bound, where a dry centre belongs
SIZE_OFFSET = 0.3  # in typical errors; added to an error's size so that a lucky hit has a logarithm
LEAST_ERROR = 0.01  # in negligible sizes; added to mean errors so that a perfect guess can be divided by


def shifts_and_log_spreads(parameters: Array) -> tuple[Array, Array]:
    """[..., parameter] → [..., output] twice."""
    outputs = parameters.shape[-1] // 2
    return parameters[..., :outputs], parameters[..., outputs:]


@dataclass(frozen=True)
class LogisticHead:
    """A `network.head.Head`. Where values pile up at a bound, all chance below it lies on it."""

    name: ClassVar[Literal["logistic"]] = "logistic"  # as a model stores it
    transform: Transform
    loss_name: Loss
    log_spread_limit: float

    @cached_property
    def floor(self) -> float | None:
        """That bound, transformed."""
        if not self.transform.censored:
            return None
        return float(self.transform.forward(np.array(self.transform.low, np.float32)))

    @property
    def error_power(self) -> int:
        return 2 if self.loss_name == "mse" else 1

    def limits(self, outputs: int) -> Tensor:
        return torch.tensor([torch.inf, self.log_spread_limit]).repeat_interleave(outputs)

    def correction(self, parameters: Tensor) -> Tensor:
        return shifts_and_log_spreads(parameters)[0]

    # The linear stage

    def regression_targets(self, training: TrainingSet) -> list[np.ndarray]:
        """The first guess's errors, and the logarithms of their sizes."""
        sizes = np.abs(training.residual) / self._typical_error(training)
        return [self._with_dry_cases_lowered(training), np.log(sizes + SIZE_OFFSET)]

    def offsets_and_scales(self, training: TrainingSet, linear: Tensor) -> tuple[Tensor, Tensor]:
        """Spreads get the level of the linear stage's errors, and the network's shifts count in those."""
        typical, least = self._typical_error(training), LEAST_ERROR * self.transform.negligible
        offsets, scales = [], []
        for fold, parameters in enumerate(linear):
            rows = torch.from_numpy(training.trained_by(fold))
            shift, log_spread = shifts_and_log_spreads(parameters[rows])
            sizes = (torch.from_numpy(training.residual)[rows] - shift).abs()  # [row, output]
            mean_error = sizes.nanmean(dim=0).nan_to_num(typical) + least
            in_spreads = (sizes / log_spread.exp()).nanmean(dim=0).nan_to_num(typical) + least
            log_factor = (in_spreads / MEAN_ERROR_IN_SPREADS).log()
            offsets.append(torch.cat([torch.zeros_like(mean_error), log_factor]))
            scales.append(torch.cat([DEVIATION_IN_MEAN_ERRORS * mean_error, torch.ones_like(log_factor)]))
        return torch.stack(offsets), torch.stack(scales)

    def _typical_error(self, training: TrainingSet) -> float:
        residual = training.residual[np.isfinite(training.residual)]
        return np.abs(residual).mean() + LEAST_ERROR * self.transform.negligible

    def _with_dry_cases_lowered(self, training: TrainingSet) -> np.ndarray:
        if not self.transform.censored or (bound := self.transform.low) is None:
            return training.residual
        wet = self.transform.forward(training.observed[training.observed > bound])
        depth = np.float32(DRY_DEPTH * wet.sum() / max(len(wet), 1))
        return training.residual - depth * (training.observed <= bound)

    # Losses, case by case

    def loss(self, parameters: Tensor, truth: Truth) -> Tensor:
        shift, log_spread = shifts_and_log_spreads(parameters)
        return self.chosen_loss(shift, log_spread.exp(), truth)

    def training_loss(self, parameters: Tensor, truth: Truth, *, scale: Tensor, discount: float) -> Tensor:
        """The chosen loss teaches the shift. The spread learns by CRPS whatever that loss is.

        As in the linear stage, part of the error that a sample's stations have in common does not count for
        the shift. The spread must cover all of it. At a bound, errors are not shared in that way.
        """
        shift, log_spread = shifts_and_log_spreads(parameters)
        spread = log_spread.exp()
        usual_error = self.correction(scale).mean(dim=-1, keepdim=True)
        discounted = discount > 0 and not self.transform.censored
        if discounted:
            share = 1 - (1 - discount) ** 0.5  # the discount is of squared errors
            loss = self.chosen_loss(shift + share * self._common_error(shift, truth), spread.detach(), truth)
        else:
            loss = self.chosen_loss(shift, spread, truth)
        loss = loss / usual_error**self.error_power
        if discounted or self.loss_name != "crps":
            loss = loss + self.crps(shift.detach(), spread, truth) * (SPREAD_LOSS_WEIGHT / usual_error)
        return loss

    def error(self, shift: Tensor, truth: Truth) -> Tensor:
        """Observed less predicted."""
        return self.transform.difference(truth.residual, shift)

    def was_dry(self, truth: Truth) -> Tensor:
        """Whether the observation lay on the bound where values pile up."""
        if self.floor is None:
            return torch.zeros_like(truth.residual, dtype=torch.bool)
        return truth.residual <= self.floor - truth.first_guess

    def says_dry(self, centre: np.ndarray) -> np.ndarray:
        """Whether a centre lies below that bound. One exactly on it, as a dry first guess is, does not."""
        return np.zeros(centre.shape, bool) if self.floor is None else centre < self.floor

    def chosen_loss(self, shift: Tensor, spread: Tensor, truth: Truth) -> Tensor:
        if self.loss_name == "crps":
            return self.crps(shift, spread, truth)
        error = self.error(shift, truth)
        if self.floor is not None:  # a dry case is met by any centre below the bound
            error = torch.where(self.was_dry(truth), error.clamp(max=0), error)
        return error.square() if self.loss_name == "mse" else error.abs()

    def crps(self, shift: Tensor, spread: Tensor, truth: Truth) -> Tensor:
        error = self.error(shift, truth) / spread
        score = 2 * functional.softplus(error) - error - 1
        if self.floor is not None:
            bound = (self.floor - truth.first_guess - shift) / spread
            score = score - functional.softplus(bound) + torch.sigmoid(bound)
        return spread * score

    def _common_error(self, shift: Tensor, truth: Truth) -> Tensor:
        """[fold, 1, sample, output]: the stations' mean error, shrunk as if one more station had none."""
        total = (self.error(shift, truth) * truth.weight).sum(dim=1, keepdim=True)
        return total / (truth.weight.sum(dim=1, keepdim=True) + 1)
