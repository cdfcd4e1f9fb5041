"""The members: each is a standardisation, a linear stage and a network, fitted on its own blocks of time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from stationgcn.config.settings import ModelSettings
from stationgcn.graph.regions import Region, compact_cores, excerpt
from stationgcn.graph.stations import Graph
from stationgcn.network.gcn import Network, Shape
from stationgcn.network.layers import Adjacency
from stationgcn.tasks.windows import Standing

LARGEST_REGION = 4096  # stations in one pass of prediction
PASS_ROWS = 4096  # stations × samples in one pass, if the region allows: it stays in the cache
SPREAD_LIMIT = 4.0  # on what the network adds to the log spread
LIMIT = 5.0  # standard deviations at which the network's inputs are cut off

_POOLS = ThreadpoolController()


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with _POOLS.limit(limits=count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


@dataclass(frozen=True)
class Patch:
    """A region, ready for the network on its device."""

    nodes: Tensor
    core: int
    adjacency: Adjacency
    identity: Tensor

    @classmethod
    def of(cls, region: Region, graph: Graph, members: int, device: torch.device) -> "Patch":
        identity = (np.cumsum(graph.anchors) * graph.anchors)[region.nodes]
        return cls(
            torch.tensor(region.nodes, dtype=torch.int64, device=device),
            region.core,
            Adjacency(region.adjacency, members=members, device=device),
            torch.tensor(identity, dtype=torch.int64, device=device),
        )

    def take(self, values: Tensor, samples: Tensor) -> Tensor:
        """[sample, station, ...] at `samples` [member, sample] → [member, node, sample, ...]"""
        rows = samples[:, None] * values.shape[1] + self.nodes[:, None]
        return values.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, *values.shape[2:])


@dataclass(frozen=True)
class Outputs:
    """[..., station, output] each, in the working space."""

    linear: np.ndarray  # what the linear stage adds to the first guess
    network: np.ndarray  # what the network adds to that
    log_spread: np.ndarray


class Ensemble(nn.Module):
    mean: Tensor  # these five: [member, 1, 1, input or output]
    gain: Tensor
    lowest: Tensor
    highest: Tensor
    unit: Tensor  # the size of the linear stage's errors
    linear: Tensor  # [(seen, unseen), member, inputs and a constant, (shifts, then log spreads)]

    def __init__(self, shape: Shape, settings: ModelSettings):
        super().__init__()
        self.shape, self.members, self.layers = shape, settings.members, settings.layers
        self.network = Network(shape, settings)
        for name in ("mean", "gain", "lowest", "highest"):
            self.register_buffer(name, torch.zeros(self.members, 1, 1, shape.inputs))
        self.register_buffer("unit", torch.ones(self.members, 1, 1, shape.outputs))
        self.register_buffer("linear", torch.zeros(2, self.members, shape.inputs + 1, 2 * shape.outputs))

    def standardise(self, inputs: Tensor) -> Tensor:
        """In place."""
        return inputs.sub_(self.mean).mul_(self.gain).clamp_(-LIMIT, LIMIT)

    def regress(self, inputs: Tensor, seen: Tensor) -> Tensor:
        """The linear stage, on [member, station, sample, input]."""
        flat = inputs.flatten(1, 2)
        known, new = (
            torch.baddbmm(w[:, -1:], flat, w[:, :-1]).view(*seen.shape[:3], -1) for w in self.linear
        )
        return torch.lerp(new, known, seen)

    def patches(self, graph: Graph) -> list[Patch]:
        """Regions that together give every station its whole-graph value."""
        cores = compact_cores(graph.points, np.arange(len(graph.points)), LARGEST_REGION)
        regions = [excerpt(graph.adjacency, core, rim=self.layers) for core in cores]
        return [Patch.of(region, graph, self.members, self.unit.device) for region in regions]

    @torch.no_grad()
    def forward(self, inputs: Tensor, standing: Tensor, patches: list[Patch], samples: Tensor) -> Tensor:
        """Each member on its own `samples` [member, sample] of the inputs [sample, station, input].

        Returns [(linear, network, log spread), member, sample, station, output]. Inputs beyond the
        range of a member's training are taken as its ends.
        """
        outputs = self.shape.outputs
        result = inputs.new_empty(3, *samples.shape, inputs.shape[1], outputs)
        for patch in patches:
            size = max(PASS_ROWS // len(patch.nodes), 1)
            for start in range(0, samples.shape[1], size):
                chosen = samples[:, start : start + size]
                rows = patch.take(inputs, chosen).clamp_(self.lowest, self.highest)
                seen = (patch.take(standing, chosen) != Standing.UNSEEN)[..., None].float()
                shift, spread = self.regress(rows, seen).split(outputs, dim=-1)
                learned = self.network(self.standardise(rows), patch.adjacency, patch.identity, seen)
                parts = (
                    shift,
                    self.unit * learned[..., :outputs],
                    spread + learned[..., outputs:].clamp(-SPREAD_LIMIT, SPREAD_LIMIT),
                )
                core = torch.stack(parts)[:, :, : patch.core].transpose(2, 3)
                result[:, :, start : start + size, patch.nodes[: patch.core]] = core
        return result

    def predict(self, inputs: np.ndarray, standing: np.ndarray, patches: list[Patch]) -> Outputs:
        """The members' mean, for inputs [sample, station, input]."""
        samples = torch.arange(len(inputs)).expand(self.members, -1)
        outputs = self(torch.from_numpy(inputs).contiguous(), torch.from_numpy(standing), patches, samples)
        return Outputs(*outputs.mean(dim=1).numpy())
