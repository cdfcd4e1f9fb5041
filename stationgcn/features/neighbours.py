"""Means over other stations. Values are [..., station]; NaN is left out, and is the mean of nothing."""

from functools import cached_property

import numpy as np
from scipy import sparse

from stationgcn.graph.adjacency import neighbour_matrix
from stationgcn.graph.stations import Graph

COMPASS = np.radians([0, 90, 180, 270])


def spread_over(weights: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The weighted sum along the last axis."""
    flat = values.reshape(-1, values.shape[-1])
    return (weights @ flat.T).T.reshape(*values.shape[:-1], -1)


def ratio(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        return total / weight


def known_mean(values: np.ndarray) -> np.ndarray:
    """Along the first axis."""
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0, dtype=np.float32))


def mean_over(weights: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    if known.all():
        return ratio(spread_over(weights, values), weights.sum(axis=1))
    return ratio(
        spread_over(weights, np.where(known, values, 0)), spread_over(weights, known.astype(np.float32))
    )


def first_known(*choices: np.ndarray | float) -> np.ndarray:
    """At each place, the first choice that is not NaN."""
    result = np.asarray(choices[0])
    for choice in choices[1:]:
        result = np.where(np.isnan(result), choice, result)
    return result


class Neighbours:
    def __init__(self, graph: Graph):
        self.graph = graph
        closest = graph.distance_km[graph.anchors, 0]
        closest = closest[np.isfinite(closest)]
        self._spacing_km = max(float(np.median(closest)), 0.1) if len(closest) else 1.0
        self._nearness = 1 / (graph.distance_km / self._spacing_km + 0.5)
        self._close = neighbour_matrix(graph.nearest, self._nearness**2)
        self._wide = neighbour_matrix(graph.nearest, np.isfinite(graph.distance_km))

    @cached_property
    def _sectors(self) -> list[sparse.csr_array]:
        """[4 × station, station] each: favouring the near stations, then the far ones."""
        graph = self.graph
        lobes = np.cos(graph.bearing - COMPASS[:, None, None]).clip(0) ** 2
        choices = lobes * self._nearness, (lobes * np.nan_to_num(graph.distance_km, posinf=0)) ** 2
        return [
            sparse.csr_array(sparse.vstack([neighbour_matrix(graph.nearest, side) for side in weights]))
            for weights in choices
        ]

    def close(self, values: np.ndarray) -> np.ndarray:
        """Weighted by inverse squared distance."""
        return mean_over(self._close, values)

    def wide(self, values: np.ndarray) -> np.ndarray:
        """All the nearest stations alike."""
        return mean_over(self._wide, values)

    def sectors(self, values: np.ndarray, *, far: bool = False) -> np.ndarray:
        """[4, ..., station]: to the north, east, south and west."""
        means = mean_over(self._sectors[far], values)
        return np.moveaxis(means.reshape(*values.shape[:-1], len(COMPASS), -1), -2, 0)

    def whole(self, values: np.ndarray) -> np.ndarray:
        """[..., 1]: all anchors alike."""
        known = np.isfinite(values) & self.graph.anchors & self.graph.has_neighbours
        total = np.where(known, values, 0).sum(axis=-1, keepdims=True)
        return ratio(total, known.sum(axis=-1, keepdims=True, dtype=np.float32))

    def apart(self, values: np.ndarray) -> np.ndarray:
        """Less the anchors' mean. A slow mean that all stations share would only tell the network the date,
        from which it learns the training period's own errors, in a way that held-out blocks cannot catch."""
        return values - first_known(self.whole(values), 0)
