"""The examples on the device, and the loss of a batch of them. Nothing here waits for the host."""

import numpy as np
import torch
from torch import Tensor

from stationgcn.network.devices import training_precision
from stationgcn.network.ensemble import SPREAD_LIMIT, Ensemble, Patch
from stationgcn.network.linear import fit_linear, fit_standardisation
from stationgcn.network.losses import Objective
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.windows import Standing

SPREAD_WEIGHT = 0.5


class Batches:
    """Making one fits the ensemble's closed-form stages and moves it to the device."""

    def __init__(self, examples: Examples, ensemble: Ensemble, basis: Basis, device: torch.device):
        self.ensemble, self.objective = ensemble, Objective.of(basis)
        self.precision = training_precision(device)
        self.shared = fit_standardisation(ensemble, examples).to(device)
        linear, discount = fit_linear(ensemble, examples, basis.scale)
        self.forgiven = 0 if basis.scale.censored else 1 - (1 - discount) ** 0.5
        self.inputs, self.guess, self.residual, self.standing, self.station_fold = (
            torch.from_numpy(getattr(examples, name)).to(device)
            for name in ("inputs", "guess", "residual", "standing", "station_fold")
        )
        self.linear = linear.flatten(0, 1).to(device)
        self.new_weight = (_new_weights(examples, linear) ** self.objective.power).to(device)
        self.members = torch.arange(ensemble.members, device=device)[:, None]
        self.unit = ensemble.to(device).unit.mean(dim=(1, 2, 3))

    def training_loss(self, patch: Patch, samples: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """What the optimiser lowers, and the batch's summed loss and weight.

        Part of the error that a sample's stations share is forgiven, as in the linear stage. The spread
        learns by CRPS whatever the loss, without moving the value.
        """
        objective = self.objective
        centre, spread, target, floor, weight = self._forward(patch, samples, noise)
        common = (objective.miss(centre, target) * weight).sum(dim=1, keepdim=True)
        eased = centre + self.forgiven * common / (weight.sum(dim=1, keepdim=True) + 1)
        unit = self.unit.view(-1, 1, 1, 1)
        loss = objective.of_value(eased, spread.detach() if self.forgiven else spread, target, floor)
        loss = loss / unit**objective.power
        if objective.loss != "crps" or self.forgiven:
            loss = loss + objective.crps(centre.detach(), spread, target, floor) * (SPREAD_WEIGHT / unit)
        share = weight / weight.sum(dim=(1, 2, 3), keepdim=True).clamp(min=1)
        return (loss * share).sum(), self._sums(centre, spread, target, floor, weight)

    @torch.no_grad()
    def held_out_loss(self, patch: Patch, samples: Tensor) -> Tensor:
        """The batch's summed loss and weight."""
        return self._sums(*self._forward(patch, samples, None))

    @torch.no_grad()
    def _sums(
        self, centre: Tensor, spread: Tensor, target: Tensor, floor: Tensor | None, weight: Tensor
    ) -> Tensor:
        return torch.stack(
            [(self.objective.of_value(centre, spread, target, floor) * weight).sum(), weight.sum()]
        )

    def _forward(
        self, patch: Patch, samples: Tensor, noise: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor]:
        """Centre, spread, target, floor and weight of the core: [member, station, sample, output]."""
        ensemble, core = self.ensemble, patch.core
        inputs = ensemble.standardise(patch.take(self.inputs, samples))
        unseen = (patch.take(self.standing, samples) == Standing.UNSEEN)[..., None]
        if noise is not None:
            inputs.addcmul_(noise, self.shared)
        learned = ensemble.network(inputs.to(self.precision), patch.adjacency, patch.identity, ~unseen)
        extra_shift, extra_spread = learned[:, :core].chunk(2, dim=-1)
        linear = patch.take(self.linear, samples + self.members * len(self.inputs))
        shift, log_spread = linear[:, :core].chunk(2, dim=-1)
        centre = torch.addcmul(shift, extra_shift, ensemble.unit)
        spread = (log_spread + extra_spread.clamp(-SPREAD_LIMIT, SPREAD_LIMIT)).exp()

        target, floor = patch.take(self.residual, samples)[:, :core], self.objective.floor
        spared = (self.station_fold[patch.nodes[:core]] == self.members)[..., None, None]
        weight = torch.where(unseen[:, :core], self.new_weight * (spared if noise is None else ~spared), 1)
        lowest = None if floor is None else floor - patch.take(self.guess, samples)[:, :core]
        return centre, spread, target.nan_to_num(), lowest, weight * ~target.isnan()


def _new_weights(examples: Examples, linear: Tensor) -> Tensor:
    """[member, 1, 1, 1]: other rows' error as a share of new sites', so that those do not dominate."""
    unseen, weights = examples.standing == Standing.UNSEEN, []
    for member, fitted in enumerate(linear.numpy()):
        miss = np.abs(examples.residual[..., 0] - fitted[..., 0])
        trained = examples.trained_by(member) & np.isfinite(miss)
        known, new = (np.append(miss[trained & rows], 1e-9).mean() for rows in (~unseen, unseen))
        weights.append(float(np.clip(known / new, 0.1, 1)))
    return torch.tensor(weights).view(-1, 1, 1, 1)
