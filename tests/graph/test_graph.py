import numpy as np
import pytest
from geopy.distance import geodesic as reference

from stationgcn.config.settings import GraphSettings
from stationgcn.graph.distance import geodesic
from stationgcn.graph.regions import compact_cores, subgraph, uniform_cores
from stationgcn.graph.stations import link_stations

FIVE = [(32.0464, 101.831), (32.0725, 101.841), (32.0756, 101.712), (32.1031, 101.631), (31.94, 101.148)]


def link(positions, elevation=np.nan, trained=None, **settings):
    sites = np.column_stack([positions, np.broadcast_to(elevation, len(positions))])
    return link_stations(sites, GraphSettings(**settings), trained)


def scattered(count, seed=0):
    return np.random.default_rng(seed).uniform([45, 5], [50, 12], (count, 2))


def test_distances_equal_geopys_anywhere_on_earth():
    start, end = np.random.default_rng(0).uniform([-90, -180], [90, 180], (2, 200, 2))
    expected = [reference(a, b).km for a, b in zip(start, end, strict=True)]
    np.testing.assert_allclose(geodesic(start, end)[0], expected, rtol=1e-9)


def test_the_five_stations_give_the_published_adjacency():
    third, a, b = 1 / 3, 12**-0.5, 8**-0.5
    expected = [
        [third, third, a, 0, 0],
        [third, third, a, 0, 0],
        [a, a, 1 / 4, b, 0],
        [0, 0, b, 1 / 2, 0],
        [0, 0, 0, 0, 1],
    ]
    np.testing.assert_allclose(link(FIVE, threshold_km=15).adjacency.toarray(), expected, atol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_edges_are_exactly_the_pairs_within_the_threshold(seed):
    positions = scattered(40, seed)
    within = geodesic(positions[:, None], positions[None])[0] <= 90
    assert (link(positions, threshold_km=90).edges.toarray() == (within & ~np.eye(40, dtype=bool))).all()


def test_stations_are_linked_across_the_date_line():
    assert link([(0, 179.99), (0, -179.99), (0, 170)], threshold_km=5).degrees.tolist() == [1, 1, 0]


def test_one_station_stands_alone():
    assert link([(50, 8)]).adjacency.toarray().tolist() == [[1]]


def test_many_stations_at_one_spot_keep_the_graph_sparse():
    graph = link([(50, 8)] * 500)
    assert graph.degrees.min() >= 24
    assert graph.edges.nnz <= 2 * 24 * 500
    assert not graph.edges.diagonal().any()


def test_a_valley_is_linked_to_a_farther_valley_and_not_to_the_summit_beside_it():
    graph = link([(47, 11), (47.02, 11), (47, 11.2)], [600, 2300, 620], threshold_km=20)
    assert graph.edges.toarray()[0].tolist() == [0, 0, 1]


def test_a_new_site_listens_to_trained_stations_and_leaves_their_rows_unchanged():
    positions = scattered(30)
    before, after = link(positions[:20]), link(positions, trained=np.arange(30) < 20)
    np.testing.assert_array_equal(after.adjacency.toarray()[:20, :20], before.adjacency.toarray())
    assert not after.edges.toarray()[:, 20:].any()
    assert after.degrees[20:].sum() > 0


def test_compact_regions_keep_the_edges_that_random_batches_lose():
    graph, everyone = link(scattered(1000)), np.arange(1000)
    compact = compact_cores(graph.points, everyone, 100)
    random = uniform_cores(1000, 100, np.random.default_rng(0))
    kept = [
        sum(graph.edges[core][:, core].nnz for core in cores) / graph.edges.nnz for cores in (compact, random)
    ]
    assert kept[0] > 0.8
    assert kept[1] < 0.15
    assert sorted(np.concatenate(compact)) == list(everyone)
    assert max(map(len, compact)) <= 100


def test_a_subgraph_is_normalised_on_its_own():
    region = subgraph(link(FIVE, threshold_km=15).edges, np.array([3]), rim=1)
    assert region.nodes.tolist() == [3, 2]
    np.testing.assert_allclose(region.adjacency.toarray(), 0.5)
