import runpy

import numpy as np
import pandas as pd
import torch

from examples import five_stations
from stationgcn.config.project import load_project

THIRD, MIXED, PAIR = 1 / 3, 12**-0.5, 8**-0.5
PUBLISHED = np.array(
    [
        [THIRD, THIRD, MIXED, 0, 0],
        [THIRD, THIRD, MIXED, 0, 0],
        [MIXED, MIXED, 1 / 4, PAIR, 0],
        [0, 0, PAIR, 1 / 2, 0],
        [0, 0, 0, 0, 1],
    ]
)


@torch.no_grad()
def test_the_corrector_is_the_published_formula_on_the_published_graph():
    torch.manual_seed(0)
    network, values = five_stations.Corrector(five_stations.link(five_stations.read()[0])), torch.randn(7, 5)
    w0, b0, w1, b1 = (parameter.normal_()[0].numpy() for parameter in network.parameters())
    expected = np.tanh(values.numpy() @ PUBLISHED @ w0 + b0) @ PUBLISHED @ w1 + b1
    np.testing.assert_allclose(network(values), expected[:, 0], atol=1e-5)


def test_stations_are_linked_by_their_distance_on_the_ellipsoid():
    # At the equator 0.1355° is 14.98 km northwards but 15.08 km eastwards. On a sphere both are 15.07 km.
    stations = pd.DataFrame({"latitude": [0, 0.1355, 0], "longitude": [0, 0, 0.1355]})
    np.testing.assert_array_equal(five_stations.link(stations), [[0, 1, 0], [1, 0, 0], [0, 0, 0]])


def test_the_projects_series_are_what_its_script_simulates(tmp_path):
    folder = five_stations.PROJECT.folder
    for name in ("simulate.py", "stations.csv"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    runpy.run_path(str(tmp_path / "simulate.py"), run_name="__main__")
    for source in (*five_stations.PROJECT.observations, five_stations.PROJECT.forecasts):
        fresh, kept = pd.read_csv(tmp_path / source.path), pd.read_csv(folder / source.path)
        pd.testing.assert_frame_equal(fresh, kept, atol=0.011)  # the last digit may round either way


def test_the_corrector_learns_a_constant_error():
    raw = pd.DataFrame(np.random.default_rng(0).normal(10, 3, (200, 1)).repeat(5, axis=1))
    links = five_stations.link(five_stations.read()[0])
    corrected, losses = five_stations.published_corrector(links, raw, raw[0] + 2)
    held_out = ((corrected - raw[0] - 2)[160:] ** 2).mean()
    assert held_out < 1  # the raw forecast's is 4
    np.testing.assert_allclose(losses["validation"].iloc[-1], held_out, rtol=1e-3)


def test_the_example_compares_both_correctors_with_the_raw_forecast(tmp_path, capsys, monkeypatch):
    brief = load_project(five_stations.PROJECT.file, ["training.epochs=10"])
    monkeypatch.setattr(five_stations, "PROJECT", brief)
    five_stations.main([str(tmp_path)])
    rows = (line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines()[1:])
    rmse = {name: float(value) for name, value in rows}
    assert rmse["stationgcn, temperature only"] < rmse["raw forecast"]
    assert rmse["stationgcn, with wind and cloud"] < rmse["published corrector"]
    assert (tmp_path / "five_stations.png").read_bytes().startswith(b"\x89PNG")
