"""Regions of the graph as tensors on a device."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from stationgcn.config.settings import ModelSettings
from stationgcn.graph.regions import Region, compact_cores, excerpt, subgraph
from stationgcn.graph.stations import Graph
from stationgcn.network.layers import Adjacency

LARGEST_REGION = 4096  # stations in one pass of prediction, which bounds its memory
TRAINING_RIM = 1  # links; further stations would add much to a step and little to the core
CPU = torch.device("cpu")


@dataclass(frozen=True)
class RegionTensors:
    stations: Tensor  # [station] indices in the whole graph: the core, then the rim
    core: int  # how many of them are predicted; the rim only informs them
    adjacency: Adjacency
    station_number: Tensor  # [station] as in `Graph.station_numbers`

    @classmethod
    def of(cls, region: Region, graph: Graph, folds: int, device: torch.device = CPU) -> Self:
        return cls(
            torch.tensor(region.nodes, dtype=torch.int64, device=device),
            region.core,
            Adjacency(region.adjacency, folds=folds, device=device),
            torch.tensor(graph.station_numbers[region.nodes], dtype=torch.int64, device=device),
        )

    def take(self, values: Tensor, samples: Tensor) -> Tensor:
        """A copy of [sample, station, ...] at `samples` [fold, sample], as [fold, station, sample, ...]."""
        rows = samples[:, None] * values.shape[1] + self.stations[:, None]
        return values.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, *values.shape[2:])


def prediction_regions(
    graph: Graph, settings: ModelSettings, device: torch.device = CPU
) -> list[RegionTensors]:
    """Regions that together give every station the value that the whole graph would."""
    cores = compact_cores(graph.points, np.arange(len(graph.points)), LARGEST_REGION)
    regions = [excerpt(graph.adjacency, core, rim=settings.layers) for core in cores]
    return [RegionTensors.of(region, graph, settings.folds, device) for region in regions]


def training_regions(graph: Graph, size: int, folds: int, device: torch.device) -> list[RegionTensors]:
    """The trained stations in cores of at most `size`, each normalised as a graph of its own."""
    cores = compact_cores(graph.points, np.flatnonzero(graph.trained), size)
    regions = [subgraph(graph.edges, core, rim=TRAINING_RIM) for core in cores]
    return [RegionTensors.of(region, graph, folds, device) for region in regions]
