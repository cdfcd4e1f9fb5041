"""What every kind of network takes and gives.

All folds' networks run side by side, so tensors are [fold, station, sample, ...].
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationgcn.config.settings import ModelSettings
from stationgcn.network.regions import RegionTensors

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "gelu": functional.gelu,
}


@dataclass(frozen=True)
class Shape:
    inputs: int
    window: slice  # the inputs that are the station's own series, oldest first
    parameters: int  # that it gives for each station and sample
    trained_stations: int


class BaseNetwork(nn.Module, ABC):
    def __init__(self, shape: Shape, settings: ModelSettings):
        super().__init__()
        self.activation = ACTIVATIONS[settings.activation]

    @abstractmethod
    def forward(self, inputs: Tensor, region: RegionTensors, is_new: Tensor) -> Tensor:
        """[fold, station, sample, input] → [fold, station, sample, parameter].

        The inputs are standardised, and may be bfloat16. `is_new` [fold, station, sample, 1] marks stations
        with no record. A station may hear of others up to `settings.layers` links away. Untrained, the
        result should be zero, which leaves the linear stage as it is.
        """


def build_network(shape: Shape, settings: ModelSettings) -> BaseNetwork:
    return import_module(f"stationgcn.network.architectures.{settings.kind}").Network(shape, settings)
