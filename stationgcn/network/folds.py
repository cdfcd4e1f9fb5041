"""For each fold of the cross-validation: a standardisation, a linear stage and a network."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from stationgcn.config.settings import ModelSettings
from stationgcn.network.base import Shape, build_network
from stationgcn.network.regions import RegionTensors

PASS_ROWS = 4096  # stations × samples in one pass, if the region allows: they then stay in the cache


@dataclass(frozen=True)
class Stages:
    """[sample, station, parameter] each: what the two stages add to a head's parameters."""

    linear: np.ndarray
    network: np.ndarray


class FoldModels(nn.Module):
    """Each is fitted without its own blocks of time. Tensors are [fold, station, sample, ...]."""

    # [fold, 1, 1, input]
    input_mean: Tensor
    input_scale: Tensor  # one over the standard deviation; zero for an input that never varied
    input_min: Tensor
    input_max: Tensor

    linear: Tensor  # [(stations with a record, new sites), fold, inputs and a constant, parameter]
    output_scale: Tensor  # [fold, 1, 1, parameter] the network's outputs count in this
    output_limit: Tensor  # [parameter]

    def __init__(self, shape: Shape, settings: ModelSettings, *, input_limit: float, output_limit: Tensor):
        super().__init__()
        self.shape, self.settings = shape, settings
        self.folds, self.input_limit = settings.folds, input_limit
        self.network = build_network(shape, settings)
        for name in ("input_mean", "input_scale", "input_min", "input_max"):
            self.register_buffer(name, torch.zeros(self.folds, 1, 1, shape.inputs))
        self.register_buffer("linear", torch.zeros(2, self.folds, shape.inputs + 1, shape.parameters))
        self.register_buffer("output_scale", torch.ones(self.folds, 1, 1, shape.parameters))
        self.register_buffer("output_limit", output_limit, persistent=False)

    def linear_stage(self, inputs: Tensor, is_new: Tensor) -> Tensor:
        """[..., input] and [..., 1] → [..., parameter]"""
        rows = inputs.flatten(1, 2)
        with_record, new_site = (
            torch.baddbmm(weights[:, -1:], rows, weights[:, :-1]).view(*inputs.shape[:3], -1)
            for weights in self.linear
        )
        return torch.where(is_new, new_site, with_record)

    def network_stage(
        self,
        inputs: Tensor,
        is_new: Tensor,
        region: RegionTensors,
        *,
        noise: Tensor | None = None,
        precision: torch.dtype = torch.float32,
    ) -> Tensor:
        """The same axes, for the region's core. It standardises `inputs` in place, and adds `noise`."""
        inputs.sub_(self.input_mean).mul_(self.input_scale).clamp_(-self.input_limit, self.input_limit)
        if noise is not None:
            inputs.add_(noise)
        outputs = self.network(inputs.to(precision), region, is_new)[:, : region.core].float()
        return (outputs * self.output_scale).clamp(-self.output_limit, self.output_limit)

    @torch.no_grad()
    def forward(
        self, inputs: Tensor, is_new: Tensor, regions: list[RegionTensors], samples: Tensor
    ) -> Tensor:
        """Each fold on its own `samples` [fold, sample] of the inputs [sample, station, input].

        Returns [(linear, network), fold, sample, station, parameter]. An input beyond the range that a fold
        was trained on is taken as that range's end.
        """
        stages = inputs.new_empty(2, *samples.shape, inputs.shape[1], self.shape.parameters)
        for region in regions:
            core = region.stations[: region.core]
            at_once = max(PASS_ROWS // len(region.stations), 1)
            for some, result in zip(samples.split(at_once, dim=1), stages.split(at_once, dim=2), strict=True):
                rows = region.take(inputs, some).clamp_(self.input_min, self.input_max)
                new = region.take(is_new, some)[..., None]
                linear = self.linear_stage(rows, new)[:, : region.core]
                network = self.network_stage(rows, new, region)
                result[:, :, :, core] = torch.stack([linear, network]).transpose(2, 3)
        return stages

    def predict(self, inputs: np.ndarray, is_new: np.ndarray, regions: list[RegionTensors]) -> Stages:
        """The mean of the folds, for inputs [sample, station, input]."""
        samples = torch.arange(len(inputs)).expand(self.folds, -1)
        stages = self(torch.from_numpy(inputs).contiguous(), torch.from_numpy(is_new), regions, samples)
        return Stages(*stages.mean(dim=1).numpy())
