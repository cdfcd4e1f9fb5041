"""The training set on the device, and the loss of a batch of it. Nothing here waits for the host."""

import numpy as np
import torch
from torch import Tensor

from stationgcn.network.devices import training_precision
from stationgcn.network.folds import FoldModels
from stationgcn.network.head import Head, Truth
from stationgcn.network.linear import LinearFit
from stationgcn.network.regions import RegionTensors
from stationgcn.network.training_set import TrainingSet

LEAST_NEW_SITE_SHARE = 0.1  # of an ordinary row's error that a new site's counts as, however large it is


class Batches:
    """A batch is one region at some samples, [fold, sample], which differ from fold to fold."""

    def __init__(
        self, training: TrainingSet, linear: LinearFit, models: FoldModels, head: Head, device: torch.device
    ):
        self.models, self.head, self.discount = models, head, linear.discount
        self.precision = training_precision(device)
        self.inputs = torch.from_numpy(training.inputs).to(device)
        self.is_new = torch.from_numpy(training.is_new).to(device)
        self.first_guess = torch.from_numpy(training.first_guess).to(device)
        self.residual = torch.from_numpy(training.residual).to(device)
        self.station_fold = torch.from_numpy(training.station_fold).to(device)
        self.linear = linear.parameters.flatten(0, 1).to(device)  # [fold × sample, station, parameter]
        self.new_site_weight = _new_site_weights(training, linear, head).to(device)
        self.fold = torch.arange(models.folds, device=device)[:, None]

    def training_loss(self, region: RegionTensors, samples: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """What the optimiser lowers, and the batch's summed loss and weight."""
        parameters, truth = self._batch(region, samples, noise=noise, held_out=False)
        loss = self.head.training_loss(
            parameters, truth, scale=self.models.output_scale, discount=self.discount
        )
        weight_in_fold = truth.weight / truth.weight.sum(dim=(1, 2, 3), keepdim=True).clamp(min=1)
        return (loss * weight_in_fold).sum(), self._sums(parameters, truth)

    @torch.no_grad()
    def held_out_loss(self, region: RegionTensors, samples: Tensor) -> Tensor:
        """The batch's summed loss and weight."""
        return self._sums(*self._batch(region, samples, noise=None, held_out=True))

    @torch.no_grad()
    def _sums(self, parameters: Tensor, truth: Truth) -> Tensor:
        return torch.stack([(self.head.loss(parameters, truth) * truth.weight).sum(), truth.weight.sum()])

    def _batch(
        self, region: RegionTensors, samples: Tensor, *, noise: Tensor | None, held_out: bool
    ) -> tuple[Tensor, Truth]:
        """The core's parameters, [fold, station, sample, parameter], and what they are scored against."""
        core = slice(None), slice(region.core)
        inputs, is_new = region.take(self.inputs, samples), region.take(self.is_new, samples)[..., None]
        network = self.models.network_stage(inputs, is_new, region, noise=noise, precision=self.precision)
        linear = region.take(self.linear, samples + self.fold * len(self.inputs))[core]

        # As new sites, a fold is tested on its own stations and trained on all others.
        is_own = (self.station_fold[region.stations[: region.core]] == self.fold)[..., None, None]
        weight = torch.where(is_new[core], self.new_site_weight * (is_own if held_out else ~is_own), 1)
        residual = region.take(self.residual, samples)[core]
        first_guess = region.take(self.first_guess, samples)[core]
        return linear + network, Truth(residual.nan_to_num(), first_guess, weight * ~residual.isnan())


def _new_site_weights(training: TrainingSet, linear: LinearFit, head: Head) -> Tensor:
    """[fold, 1, 1, 1]: the weight at which the large errors of new sites count as much as others."""
    shares = []
    for fold, parameters in enumerate(linear.parameters):
        first_output = training.residual[..., 0] - head.correction(parameters)[..., 0].numpy()
        rows = training.trained_by(fold) & np.isfinite(first_output)
        with_record = _mean_size(first_output[rows & ~training.is_new])
        new_site = _mean_size(first_output[rows & training.is_new])
        shares.append(float(np.clip(with_record / new_site, LEAST_NEW_SITE_SHARE, 1)))
    return torch.tensor(shares).view(-1, 1, 1, 1) ** head.error_power


def _mean_size(errors: np.ndarray) -> float:
    """Above zero, even of no errors."""
    return np.append(np.abs(errors), 1e-9).mean()
