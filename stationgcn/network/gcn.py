"""The graph convolutional network, several members side by side."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationgcn.network.funet import WindowBranch
from stationgcn.network.layers import Adjacency, Dense, GraphConvolution, fuse
from stationgcn.settings import ModelSettings

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "gelu": functional.gelu}
TRAITS = 8  # learned numbers per station


@dataclass(frozen=True)
class Shape:
    inputs: int
    window: int  # how many of the first inputs are the station's own window
    outputs: int
    anchors: int


class Network(nn.Module):
    """Layers of `h + tanh(h W_self + Â h W_near)`, which keep a station's own signal apart.

    The last layer starts at zero, so an untrained network leaves the first guess as it is.
    """

    def __init__(self, shape: Shape, settings: ModelSettings):
        super().__init__()
        members, hidden = settings.members, settings.hidden
        self.activation, self.fusion = ACTIVATIONS[settings.activation], settings.fusion
        self.enter = Dense(shape.inputs, hidden, members=members, gain=0.5)
        self.traits = nn.Parameter(torch.zeros(members, shape.anchors + 1, TRAITS))
        self.enter_traits = Dense(TRAITS, hidden, members=members, bias=False)
        self.own = nn.ModuleList(Dense(hidden, hidden, members=members) for _ in range(settings.layers))
        self.near = nn.ModuleList(
            GraphConvolution(hidden, hidden, members=members, bias=False, gain=0.5) for _ in self.own
        )
        self.branch = None
        if settings.kind == "funet":
            self.branch = WindowBranch(shape.window, hidden, members=members, activation=self.activation)
            self.join = Dense(2 * hidden if self.fusion == "concat" else hidden, hidden, members=members)
        self.leave = Dense(hidden, 2 * shape.outputs, members=members, gain=0)

    def forward(self, inputs: Tensor, adjacency: Adjacency, identity: Tensor, seen: Tensor) -> Tensor:
        """[member, station, sample, input] → [member, station, sample, (shifts, then log spreads)].

        `identity` [station] numbers the anchors from 1 and is 0 for others. A station's traits count
        only where `seen` [member, station, sample, 1] is 1, so that new sites do without them.
        """
        traits = self.enter_traits(self.traits.index_select(1, identity) * (identity > 0)[:, None])
        hidden = self.activation(torch.addcmul(self.enter(inputs), traits[:, :, None], seen))
        for own, near in zip(self.own, self.near, strict=True):
            hidden = hidden + self.activation(own(hidden) + near(hidden, adjacency))
        if self.branch:
            hidden = hidden + self.activation(self.join(fuse(hidden, self.branch(inputs), self.fusion)))
        return self.leave(hidden)
