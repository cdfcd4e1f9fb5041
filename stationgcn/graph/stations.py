"""The graph of a station network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from stationgcn.config.settings import GraphSettings
from stationgcn.graph.adjacency import neighbour_matrix, normalise
from stationgcn.graph.distance import cartesian_km, complete_elevation, geodesic, nearest_among

USUAL_DEGREE = 6


@dataclass(frozen=True)
class Graph:
    """Anchors, the stations that reported in training, are linked both ways. Others only listen to them.

    So adding a site never changes an anchor's neighbourhood.
    """

    points: np.ndarray  # [station, (x, y, z, scaled height)] in km
    elevation: np.ndarray  # [station] in m; taken from nearby stations where unknown
    anchors: np.ndarray  # [station] bool
    nearest: np.ndarray  # [station, neighbour] indices of the nearest anchors, whatever the threshold
    distance_km: np.ndarray  # [station, neighbour] with height counted in; infinite for padding
    bearing: np.ndarray  # [station, neighbour] in radians clockwise from north
    threshold_km: float

    @property
    def has_neighbours(self) -> bool:
        return bool(np.isfinite(self.distance_km).any())

    @cached_property
    def edges(self) -> sparse.csr_array:
        """`A`: 1 where the row's station hears the column's."""
        heard = neighbour_matrix(self.nearest, self.distance_km <= self.threshold_km)
        between_anchors = sparse.diags_array(self.anchors.astype(np.float32)) @ heard
        return sparse.csr_array(heard.maximum(between_anchors.T))

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """`Â`."""
        return normalise(self.edges)

    @property
    def degrees(self) -> np.ndarray:
        return self.edges.sum(axis=1).astype(int)


def link_stations(sites: np.ndarray, settings: GraphSettings, anchors: np.ndarray | None = None) -> Graph:
    """Link [station, (latitude, longitude, elevation)] within the threshold. Elevation may be NaN.

    The default threshold gives the median station `USUAL_DEGREE` neighbours.
    """
    anchors = np.ones(len(sites), bool) if anchors is None else anchors
    position, ground = sites[:, :2], cartesian_km(sites[:, :2])
    elevation = complete_elevation(ground, sites[:, 2], anchors)
    height_km = elevation / 1000 * settings.height_factor
    points = np.column_stack([ground, height_km])
    nearest, real = nearest_among(points, anchors, settings.max_neighbours)
    ground_km, bearing = geodesic(position[:, None], position[nearest])
    distance_km = np.where(real, np.hypot(ground_km, height_km[nearest] - height_km[:, None]), np.inf)
    threshold_km = settings.threshold_km
    if threshold_km is None:
        usual = np.where(real, distance_km, 0)[anchors, :USUAL_DEGREE].max(axis=1, initial=0)
        threshold_km = float(np.ceil(np.median(usual) * 1000) / 1000) if len(usual) else 0.0
    return Graph(points, elevation, anchors, nearest, distance_km, bearing, threshold_km)
