"""FuNet (Hong et al., 2021): the graph network, joined by a 1-D CNN over each station's own window."""

import math

from torch import Tensor
from torch.nn import functional

from stationgcn.config.settings import ModelSettings
from stationgcn.network.architectures import gcn
from stationgcn.network.base import Shape
from stationgcn.network.layers import Dense, fuse
from stationgcn.network.regions import RegionTensors

# Two strided convolutions, small enough to add little to a step.
FIRST_CHANNELS, SECOND_CHANNELS = 8, 16
KERNEL = 4
STRIDE = 2
RECEPTIVE_FIELD = KERNEL + (KERNEL - 1) * STRIDE  # lags that one place of the second sees
PLACE_SPACING = STRIDE**2  # lags from one such place to the next


class Network(gcn.Network):
    """The convolutions are dense layers on sliding patches, so that all folds run at once."""

    def __init__(self, shape: Shape, settings: ModelSettings):
        super().__init__(shape, settings)
        folds, hidden = settings.folds, settings.hidden
        self.window, self.fusion = shape.window, settings.fusion
        lags = shape.window.stop - shape.window.start
        places = 1 + max(0, math.ceil((lags - RECEPTIVE_FIELD) / PLACE_SPACING))
        self.padding = RECEPTIVE_FIELD + (places - 1) * PLACE_SPACING - lags
        self.first_convolution = Dense(KERNEL, FIRST_CHANNELS, folds=folds)
        self.second_convolution = Dense(KERNEL * FIRST_CHANNELS, SECOND_CHANNELS, folds=folds)
        self.from_convolutions = Dense(places * SECOND_CHANNELS, hidden, folds=folds)
        self.from_both = Dense(2 * hidden if self.fusion == "concat" else hidden, hidden, folds=folds)

    def hidden(self, inputs: Tensor, region: RegionTensors, is_new: Tensor) -> Tensor:
        from_graph = super().hidden(inputs, region, is_new)
        both = fuse(from_graph, self._from_window(inputs), self.fusion)
        return from_graph + self.activation(self.from_both(both))

    def _from_window(self, inputs: Tensor) -> Tensor:
        series = functional.pad(inputs[..., self.window], (self.padding, 0))  # the old end, so the new counts
        first = self.activation(self.first_convolution(series.unfold(-1, KERNEL, STRIDE)))
        second = self.activation(self.second_convolution(first.unfold(-2, KERNEL, STRIDE).flatten(-2)))
        return self.activation(self.from_convolutions(second.flatten(-2)))
