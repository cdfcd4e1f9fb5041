"""The graph convolutional network."""

from typing import cast

import torch
from torch import Tensor, nn

from stationgcn.config.settings import ModelSettings
from stationgcn.network.base import BaseNetwork, Shape
from stationgcn.network.layers import Dense, GraphConvolution
from stationgcn.network.regions import RegionTensors

EMBEDDING_SIZE = 16  # learned numbers per station, for what its coordinates do not tell
# Starting weights of the first layer and of the neighbours, as a share of the usual size. The gate then
# starts near 1, and a station listens to itself before its neighbours.
GENTLE_START = 0.5
BIAS_RANGE = 1  # starting biases lie up to here, where tanh is curved and not just linear


class Network(BaseNetwork):
    """Layers of `h + tanh(h W_self + Â h W_near)`, which keep a station's own signal apart.

    The first `h` is gated by the inputs, so that they can multiply, as wind does with a gradient.
    """

    def __init__(self, shape: Shape, settings: ModelSettings):
        super().__init__(shape, settings)
        folds, hidden, layers = settings.folds, settings.hidden, range(settings.layers)
        self.from_inputs = Dense(shape.inputs, 2 * hidden, folds=folds, gain=GENTLE_START)
        self.embedding = nn.Parameter(torch.zeros(folds, 1 + shape.trained_stations, EMBEDDING_SIZE))
        self.from_embedding = Dense(EMBEDDING_SIZE, 2 * hidden, folds=folds, bias=False)
        self.from_self = nn.ModuleList(Dense(hidden, hidden, folds=folds) for _ in layers)
        self.from_neighbours = nn.ModuleList(
            GraphConvolution(hidden, hidden, folds=folds, bias=False, gain=GENTLE_START) for _ in layers
        )
        self.to_parameters = Dense(hidden, shape.parameters, folds=folds, gain=0)
        for layer in (self.from_inputs, *self.from_self):
            nn.init.uniform_(cast(Tensor, layer.bias), -BIAS_RANGE, BIAS_RANGE)

    def forward(self, inputs: Tensor, region: RegionTensors, is_new: Tensor) -> Tensor:
        return self.to_parameters(self.hidden(inputs, region, is_new))

    def hidden(self, inputs: Tensor, region: RegionTensors, is_new: Tensor) -> Tensor:
        """[fold, station, sample, hidden]. A station that is new, or plays a new one, has no embedding."""
        number = region.station_number
        embedding = self.embedding.index_select(1, number) * (number > 0)[:, None]
        of_station = self.from_embedding(embedding)[:, :, None].to(inputs)
        first = torch.addcmul(self.from_inputs(inputs), of_station, (~is_new).to(inputs))
        signal, gate = first.chunk(2, dim=-1)
        hidden = self.activation(signal) * (1 + gate)
        for from_self, from_neighbours in zip(self.from_self, self.from_neighbours, strict=True):
            hidden = hidden + self.activation(from_self(hidden) + from_neighbours(hidden, region.adjacency))
        return hidden
