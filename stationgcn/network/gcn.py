"""The graph convolutional network, several members side by side."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationgcn.config.settings import ModelSettings
from stationgcn.network.funet import WindowBranch
from stationgcn.network.layers import Adjacency, Dense, GraphConvolution, fuse, tanh

ACTIVATIONS = {"tanh": tanh, "relu": torch.relu, "gelu": functional.gelu}
TRAITS = 16  # learned numbers per station


@dataclass(frozen=True)
class Shape:
    inputs: int
    window: int  # how many of the first inputs are the station's own window
    outputs: int
    anchors: int


class Network(nn.Module):
    """Layers of `h + tanh(h W_self + Â h W_near)`, which keep a station's own signal apart.

    The first `h` is gated by the inputs, so that they can multiply, as wind does with a gradient.
    The last layer starts at zero, so an untrained network leaves the first guess as it is.
    """

    def __init__(self, shape: Shape, settings: ModelSettings):
        super().__init__()
        members, hidden = settings.members, settings.hidden
        self.activation, self.fusion = ACTIVATIONS[settings.activation], settings.fusion
        self.enter = Dense(shape.inputs, 2 * hidden, members=members, gain=0.5)
        self.traits = nn.Parameter(torch.zeros(members, shape.anchors + 1, TRAITS))
        self.enter_traits = Dense(TRAITS, 2 * hidden, members=members, bias=False)
        self.own = nn.ModuleList(Dense(hidden, hidden, members=members) for _ in range(settings.layers))
        self.near = nn.ModuleList(
            GraphConvolution(hidden, hidden, members=members, bias=False, gain=0.5) for _ in self.own
        )
        self.branch = None
        if settings.kind == "funet":
            self.branch = WindowBranch(shape.window, hidden, members=members, activation=self.activation)
            self.join = Dense(2 * hidden if self.fusion == "concat" else hidden, hidden, members=members)
        self.leave = Dense(hidden, 2 * shape.outputs, members=members, gain=0)
        for layer in (self.enter, *self.own):  # away from zero, tanh also bends one way
            nn.init.uniform_(cast(Tensor, layer.bias), -1, 1)

    def forward(self, inputs: Tensor, adjacency: Adjacency, identity: Tensor, seen: Tensor) -> Tensor:
        """[member, station, sample, input] → [member, station, sample, (shifts, then log spreads)].

        `identity` [station] numbers the anchors from 1 and is 0 for others. A station's traits count
        only where `seen` [member, station, sample, 1] is 1, so that new sites do without them.
        """
        traits = self.enter_traits(self.traits.index_select(1, identity) * (identity > 0)[:, None])
        entered = torch.addcmul(self.enter(inputs), traits[:, :, None].to(inputs), seen.to(inputs))
        signal, gate = entered.chunk(2, dim=-1)
        hidden = self.activation(signal) * (1 + gate)
        for own, near in zip(self.own, self.near, strict=True):
            hidden = hidden + self.activation(own(hidden) + near(hidden, adjacency))
        if self.branch:
            hidden = hidden + self.activation(self.join(fuse(hidden, self.branch(inputs), self.fusion)))
        return self.leave(hidden).float()
