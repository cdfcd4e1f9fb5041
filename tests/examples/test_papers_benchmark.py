import numpy as np
import pytest

from benchmarks import papers


@pytest.mark.parametrize(("measured", "status"), [(81.0, 0), (80.99, 1), (float("nan"), 1)])
def test_a_missed_floor_fails_the_benchmark(measured, status, capsys):
    results = [papers.Result("first", measured, [measured], 81.5, 81.0), papers.Result("second", 1.0, [1.0])]
    assert papers.report(results) == status
    _, first, second = capsys.readouterr().out.splitlines()
    assert "81.5" in first
    assert ("MISSED" in first) == bool(status)
    assert "MISSED" not in second


def test_an_absent_file_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        papers.main([str(tmp_path)])
    assert "cora.npz: no such file" in capsys.readouterr().err


def test_papers_with_no_words_are_classified_by_their_citations(tmp_path):
    labels, train, test = np.arange(40) % 2, np.arange(20), np.arange(20, 40)
    features = np.eye(2, dtype=np.uint8)[labels]
    features[test] = 0
    file = tmp_path / "simulated.npz"
    np.savez(file, features=features, labels=labels, edges=np.c_[train, test], train=train, test=test)
    assert papers.cora_accuracy(file, seed=0) == 1
