"""The graph of a station network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from stationgcn.config.settings import GraphSettings
from stationgcn.graph.adjacency import neighbour_matrix, normalise
from stationgcn.graph.distance import cartesian_km, complete_elevation, geodesic, nearest_among

USUAL_DEGREE = 6  # neighbours of the median station, as many as a cell of a honeycomb has


@dataclass(frozen=True)
class Graph:
    """Stations that reported in training are linked both ways. Others only listen to them.

    So adding a site never changes a trained station's neighbourhood.
    """

    points: np.ndarray  # [station, (x, y, z, scaled height)] in km
    elevation: np.ndarray  # [station] in m; taken from nearby stations where unknown
    trained: np.ndarray  # [station] whether it reported in training
    nearest: (
        np.ndarray
    )  # [station, neighbour] indices of the nearest trained stations, whatever the threshold
    distance_km: np.ndarray  # [station, neighbour] with height counted in; infinite for padding
    bearing: np.ndarray  # [station, neighbour] in radians clockwise from north
    threshold_km: float

    @property
    def ground_km(self) -> np.ndarray:
        """[station, (x, y, z)]"""
        return self.points[:, :3]

    @property
    def station_numbers(self) -> np.ndarray:
        """[station]: trained stations are counted from 1, whatever sites are added between; others have 0."""
        return np.cumsum(self.trained) * self.trained

    @property
    def has_neighbours(self) -> bool:
        return bool(np.isfinite(self.distance_km).any())

    @cached_property
    def edges(self) -> sparse.csr_array:
        """`A`: 1 where the row's station hears the column's."""
        heard = neighbour_matrix(self.nearest, self.distance_km <= self.threshold_km)
        between_trained = sparse.diags_array(self.trained.astype(np.float32)) @ heard
        return sparse.csr_array(heard.maximum(between_trained.T))

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """`Â`."""
        return normalise(self.edges)

    @property
    def degrees(self) -> np.ndarray:
        return self.edges.sum(axis=1).astype(int)


def link_stations(sites: np.ndarray, settings: GraphSettings, trained: np.ndarray | None = None) -> Graph:
    """Link [station, (latitude, longitude, elevation)] within the threshold. Elevation may be NaN.

    The default threshold gives the median station `USUAL_DEGREE` neighbours.
    """
    trained = np.ones(len(sites), bool) if trained is None else trained
    position, ground = sites[:, :2], cartesian_km(sites[:, :2])
    elevation = complete_elevation(ground, sites[:, 2], trained)
    height_km = elevation / 1000 * settings.height_factor
    points = np.column_stack([ground, height_km])
    nearest, exists = nearest_among(points, trained, settings.max_neighbours)
    ground_km, bearing = geodesic(position[:, None], position[nearest])
    distance_km = np.where(exists, np.hypot(ground_km, height_km[nearest] - height_km[:, None]), np.inf)
    threshold_km = settings.threshold_km
    if threshold_km is None:
        threshold_km = _usual_threshold_km(np.where(exists, distance_km, 0)[trained])
    return Graph(points, elevation, trained, nearest, distance_km, bearing, threshold_km)


def _usual_threshold_km(distance_km: np.ndarray) -> float:
    """From [station, neighbour]. It is rounded up to a whole metre, so that it survives being printed."""
    if not len(distance_km):
        return 0.0
    reach_km = distance_km[:, :USUAL_DEGREE].max(axis=1, initial=0)
    return float(np.ceil(np.median(reach_km) * 1000) / 1000)
