"""Means over other stations. Values are [..., station]; NaN is left out, and is the mean of nothing."""

from functools import cached_property

import numpy as np
from scipy import sparse

from stationgcn.data.missing import first_known, ratio
from stationgcn.graph.adjacency import neighbour_matrix
from stationgcn.graph.stations import Graph

SECTOR_BEARINGS = np.radians([0, 90, 180, 270])  # north, east, south, west
# Distances count in the network's usual spacing, plus this much, so that no neighbour's weight is infinite.
SOFTENING = 0.5
LEAST_SPACING_KM = 0.1  # for networks in which most sensors share their site


def weighted_sum(weights: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """[..., row of `weights`], summed over the stations."""
    flat = values.reshape(-1, values.shape[-1])
    return (weights @ flat.T).T.reshape(*values.shape[:-1], -1)


def weighted_mean(weights: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    if known.all():
        return ratio(weighted_sum(weights, values), weights.sum(axis=1))
    total = weighted_sum(weights, np.where(known, values, 0))
    return ratio(total, weighted_sum(weights, known.astype(np.float32)))


class Neighbours:
    """A station's neighbours are its nearest trained stations, whether or not the graph links them."""

    def __init__(self, graph: Graph):
        self.graph = graph
        self._nearness = 1 / (graph.distance_km / _usual_spacing_km(graph) + SOFTENING)
        self._inverse_distance_weights = neighbour_matrix(graph.nearest, self._nearness**2)
        self._equal_weights = neighbour_matrix(graph.nearest, np.isfinite(graph.distance_km))

    def inverse_distance_mean(self, values: np.ndarray) -> np.ndarray:
        """Weighted by inverse squared distance, so the closest few decide."""
        return weighted_mean(self._inverse_distance_weights, values)

    def plain_mean(self, values: np.ndarray) -> np.ndarray:
        """All neighbours alike, so it stands for the wider region."""
        return weighted_mean(self._equal_weights, values)

    def sector_means(self, values: np.ndarray, *, far: bool = False) -> np.ndarray:
        """[sector, ..., station]. Each favours its near stations, or with `far` its distant ones."""
        means = weighted_mean(self._far_sector_weights if far else self._near_sector_weights, values)
        return np.moveaxis(means.reshape(*values.shape[:-1], len(SECTOR_BEARINGS), -1), -2, 0)

    def network_mean(self, values: np.ndarray) -> np.ndarray:
        """[..., 1]: all trained stations alike. Missing where stations are set to hear of no other."""
        known = np.isfinite(values) & self.graph.trained & self.graph.has_neighbours
        total = np.where(known, values, 0).sum(axis=-1, keepdims=True)
        return ratio(total, known.sum(axis=-1, keepdims=True, dtype=np.float32))

    def less_network_mean(self, values: np.ndarray) -> np.ndarray:
        """For inputs that change slowly.

        A slow mean that all stations share would only tell the network the date. From that it learns the
        training period's own errors, in a way that held-out blocks cannot catch.
        """
        return values - first_known(self.network_mean(values), 0)

    def least_nearby(self, values: np.ndarray) -> np.ndarray:
        """The least value among each station and its neighbours. `values` must hold no NaN."""
        return np.minimum(values, values[..., self.graph.nearest].min(axis=-1))

    @cached_property
    def _in_sector(self) -> np.ndarray:
        """[sector, station, neighbour]: 1 straight along the sector's bearing, 0 from 90 degrees off."""
        return np.cos(self.graph.bearing - SECTOR_BEARINGS[:, None, None]).clip(0) ** 2

    @cached_property
    def _near_sector_weights(self) -> sparse.csr_array:
        return self._sector_matrix(self._in_sector * self._nearness)

    @cached_property
    def _far_sector_weights(self) -> sparse.csr_array:
        distance_km = np.nan_to_num(self.graph.distance_km, posinf=0)
        return self._sector_matrix((self._in_sector * distance_km) ** 2)

    def _sector_matrix(self, weights: np.ndarray) -> sparse.csr_array:
        """[sector, station, neighbour] → [sector × station, station]"""
        sectors = [neighbour_matrix(self.graph.nearest, sector) for sector in weights]
        return sparse.csr_array(sparse.vstack(sectors))


def _usual_spacing_km(graph: Graph) -> float:
    """The median distance from a trained station to the next."""
    to_next = graph.distance_km[graph.trained, 0]
    to_next = to_next[np.isfinite(to_next)]
    return max(float(np.median(to_next)), LEAST_SPACING_KM) if len(to_next) else 1.0
