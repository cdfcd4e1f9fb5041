from dataclasses import replace

import numpy as np
import pytest
import torch

from examples import indian_pines
from stationgcn.graph.adjacency import normalise
from stationgcn.graph.regions import Region


@pytest.fixture(scope="module")
def fields():
    """A simulated image of four fields, with its training and test labels."""
    rng = np.random.default_rng(0)
    classes = np.kron([[1, 2], [3, 4]], np.ones((8, 10), int))
    cube = rng.normal(size=(5, 12))[classes] + rng.normal(0, 0.2, (*classes.shape, 12))
    known = rng.random(classes.size) < 0.3
    return cube, classes.ravel() * known, classes.ravel() * ~known


def test_the_example_labels_unseen_pixels_and_draws_its_maps(fields, tmp_path, monkeypatch, capsys):
    cube, known, test = fields
    shape = cube.shape[:2]
    np.savez(tmp_path / "split.npz", train=known.reshape(shape), test=test.reshape(shape))
    monkeypatch.setattr(indian_pines, "load_indian_pines", lambda: type("Image", (), {"tensor": cube}))
    monkeypatch.setattr(indian_pines, "TUNED", replace(indian_pines.TUNED, components=4, epochs=16))
    indian_pines.main([str(tmp_path / "split.npz"), str(tmp_path)])
    scores = dict(line.rstrip("%").split(": ") for line in capsys.readouterr().out.splitlines())
    assert list(scores) == ["miniGCN", "FuNet-A", "FuNet-M", "FuNet-C"]
    assert min(map(float, scores.values())) > 90
    assert (tmp_path / "indian_pines_maps.png").read_bytes().startswith(b"\x89PNG")


def test_the_papers_recipe_learns_from_the_labelled_pixels_own_graph(fields):
    cube, known, test = fields
    recipe = replace(indian_pines.PAPER, epochs=24)
    scene = indian_pines.prepare(cube, recipe)
    network = indian_pines.train("miniGCN", replace(scene, edges=None), known, recipe)
    assert indian_pines.accuracy(network, scene, test) > 0.9


@torch.no_grad()
def test_some_pixels_alone_get_the_classes_that_the_whole_graph_gives():
    torch.manual_seed(0)
    scene = indian_pines.prepare(np.random.default_rng(0).random((30, 30, 5)), indian_pines.PAPER)
    network, pixels = indian_pines.MiniGCN(5).eval(), np.arange(900)
    whole = network(*scene.inputs(Region(pixels, 900, normalise(scene.edges)))).argmax(dim=1).numpy() + 1
    assert len(set(whole[::30])) > 1
    np.testing.assert_array_equal(indian_pines.classify(network, scene, pixels[::30]), whole[::30])


def test_links_are_symmetric_and_weighted_by_distance():
    line = np.arange(12.0)[:, None] / 4
    edges = indian_pines.link(line).toarray()
    expected = np.exp(-((line - line.T) ** 2) / 2) - np.eye(12)
    expected[0, 11] = expected[11, 0] = 0  # the only pair in which neither is among the other's nearest ten
    np.testing.assert_allclose(edges, expected, rtol=1e-6)


def test_a_patch_is_centred_on_its_pixel(fields):
    scene = indian_pines.prepare(fields[0], indian_pines.PAPER)
    np.testing.assert_array_equal(scene.patches[..., 3, 3].reshape(-1, 12), scene.spectra)
