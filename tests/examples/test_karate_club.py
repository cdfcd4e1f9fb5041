import numpy as np

from examples import karate_club


def test_the_example_finds_the_factions_and_draws_them(tmp_path, capsys):
    karate_club.main([str(tmp_path / "plots")])
    right = [list(map(int, line.split(":")[1].split())) for line in capsys.readouterr().out.splitlines()]
    assert np.shape(right) == (2, 10)
    assert (np.median(right, axis=1) >= 33).all()
    assert (tmp_path / "plots" / "karate_club.png").read_bytes().startswith(b"\x89PNG")


def test_only_the_labelled_people_teach_the_network(monkeypatch):
    before = karate_club.train([0, 33], epochs=20)
    swapped = karate_club.FACTION.clone()
    swapped[1:33] = 1 - swapped[1:33]
    monkeypatch.setattr(karate_club, "FACTION", swapped)
    np.testing.assert_array_equal(karate_club.train([0, 33], epochs=20).loss, before.loss)
