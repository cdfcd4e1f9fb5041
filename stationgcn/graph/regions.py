"""Sub-graphs for mini-batches (Hong et al., 2021) and for prediction in bounded memory."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stationgcn.graph.adjacency import normalise


@dataclass(frozen=True)
class Region:
    nodes: np.ndarray  # the core, then the rim
    core: int  # how many of the nodes are predicted; the rim only informs them
    adjacency: sparse.csr_array  # [node, node], normalised


def compact_cores(points: np.ndarray, nodes: np.ndarray, size: int) -> list[np.ndarray]:
    """Halve `nodes` across their widest axis until no part has more than `size`."""
    if len(nodes) <= size:
        return [nodes]
    along = points[nodes, np.ptp(points[nodes], axis=0).argmax()]
    halves = np.array_split(nodes[np.argsort(along, kind="stable")], 2)
    return [core for half in halves for core in compact_cores(points, half, size)]


def uniform_cores(count: int, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The paper's sampling: all nodes split at random into batches of at most `size`."""
    return np.array_split(rng.permutation(count), math.ceil(count / size))


def subgraph(edges: sparse.csr_array, core: np.ndarray, *, rim: int = 0) -> Region:
    """The core and `rim` hops around it, normalised as a graph of its own."""
    nodes = _with_rim(edges, core, rim)
    return Region(nodes, len(core), normalise(edges[nodes][:, nodes]))


def excerpt(adjacency: sparse.csr_array, core: np.ndarray, *, rim: int) -> Region:
    """A cut from the whole graph's `Â`. Up to `rim` layers give the core its whole-graph values."""
    nodes = _with_rim(adjacency, core, rim)
    return Region(nodes, len(core), adjacency[nodes][:, nodes])


def _with_rim(edges: sparse.csr_array, nodes: np.ndarray, hops: int) -> np.ndarray:
    for _ in range(hops):
        nodes = np.concatenate([nodes, np.setdiff1d(edges[nodes].indices, nodes)])
    return nodes
