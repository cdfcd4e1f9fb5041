"""Measure the published methods beside their published figures. Exits 1 if a floor is missed.

    python benchmarks/papers.py FOLDER

FOLDER holds `cora.npz` and `indian_pines_split.npz`, which docs/papers.md describes.
"""

import argparse
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # the examples are not installed

from examples import indian_pines, karate_club
from examples.indian_pines import Recipe
from stationgcn.graph.adjacency import normalise
from stationgcn.network.layers import Adjacency, Dense, GraphConvolution

CORA, SPLIT = "cora.npz", "indian_pines_split.npz"
PINES_PUBLISHED = {"miniGCN": 75.11, "FuNet-C": 79.89}
PINES_FLOORS = {"miniGCN": 67.0, "FuNet-C": 77.0}
CANDIDATES = [  # components, position weight, rim, epochs
    Recipe(None, 0, 0, 40),
    Recipe(30, 0, 0, 40),
    Recipe(15, 0.3, 1, 40),
    Recipe(30, 0.15, 1, 40),
    Recipe(30, 0.3, 1, 40),
    Recipe(30, 0.6, 1, 40),
    Recipe(30, 0.3, 2, 20),
    Recipe(30, 0.3, 1, 80),
    Recipe(60, 0.3, 1, 40),
    Recipe(60, 0.15, 1, 80),
    Recipe(60, 0.3, 1, 80),
    Recipe(100, 0.15, 1, 80),
]
FOLDS, TILE = 3, 10


@dataclass(frozen=True)
class Result:
    name: str
    measured: float
    runs: list[float]  # one for each random start
    published: float | None = None
    floor: float | None = None

    @property
    def missed(self) -> bool:
        return self.floor is not None and not self.measured >= self.floor


def measure_karate() -> Iterator[Result]:
    for name, labelled in karate_club.LABELLED.items():
        right = karate_club.train(labelled).right[-1].tolist()
        yield Result(f"Karate club, {name} (median, of 34)", float(np.median(right)), right, floor=33)


def measure_cora(file: Path) -> Iterator[Result]:
    runs = [100 * cora_accuracy(file, seed) for seed in range(10)]
    yield Result("Cora (mean, %)", float(np.mean(runs)), runs, published=81.5, floor=81.0)


def cora_accuracy(file: Path, seed: int) -> float:
    """Kipf and Welling's GCN with their settings and Glorot's initial weights, after the last epoch."""
    torch.manual_seed(seed)
    with np.load(file) as cora:
        words, labels, train, test = (torch.tensor(cora[k]) for k in ("features", "labels", "train", "test"))
        citations = cora["edges"]
    edges = sparse.csr_array((np.ones(len(citations)), tuple(citations.T)), shape=(len(words),) * 2)
    adjacency = Adjacency(normalise(edges.maximum(edges.T)))
    features = functional.normalize(words.float(), p=1)[None]
    inputs, hidden, classes = words.shape[1], 16, int(labels.max()) + 1
    first = Dense(inputs, hidden, bias=False)  # `Â (X W)` is far cheaper than `(Â X) W` for so wide an `X`
    second = GraphConvolution(hidden, classes, bias=False)
    for layer in (first, second):
        torch.nn.init.xavier_uniform_(layer.weight[0])
    optimiser = torch.optim.Adam(second.parameters(), lr=0.01)
    optimiser.add_param_group({"params": first.parameters(), "weight_decay": 5e-4})
    present = features.nonzero(as_tuple=True)  # dropout leaves the zeros, 99% of `X`, as they are
    values = features[present]

    def logits(*, training: bool) -> torch.Tensor:
        features[present] = functional.dropout(values, 0.5, training)
        return second(functional.dropout(adjacency(first(features)).relu(), 0.5, training), adjacency)[0]

    for _ in range(200):
        optimiser.zero_grad()
        functional.cross_entropy(logits(training=True)[train], labels[train]).backward()
        optimiser.step()
    return float((logits(training=False).argmax(dim=1) == labels)[test].float().mean())


def measure_pines(split: Path, recipe: Recipe, seeds: int) -> Iterator[Result]:
    """The floors apply to the tuned recipe."""
    cube, known, test = indian_pines.load(split)
    scene, tuned = indian_pines.prepare(cube, recipe), recipe == indian_pines.TUNED
    for name in indian_pines.NETWORKS:
        networks = (indian_pines.train(name, scene, known, recipe, seed=seed) for seed in range(seeds))
        runs = [100 * indian_pines.accuracy(network, scene, test) for network in networks]
        title = f"Indian Pines, {name}, {'tuned' if tuned else 'paper'} recipe (mean, %)"
        floor = PINES_FLOORS.get(name) if tuned else None
        yield Result(title, float(np.mean(runs)), runs, PINES_PUBLISHED.get(name), floor)


def validate(split: Path) -> None:
    """Cross-validate miniGCN on the training labels. Folds are tiles, as adjacent pixels are near copies."""
    cube, known, _ = indian_pines.load(split)
    folds = (np.indices(cube.shape[:2]) // TILE).sum(axis=0).ravel() % FOLDS
    for recipe in CANDIDATES:
        scene, scores = indian_pines.prepare(cube, recipe), []
        for fold in range(FOLDS):
            network = indian_pines.train("miniGCN", scene, known * (folds != fold), recipe)
            scores.append(indian_pines.accuracy(network, scene, known * (folds == fold)))
        print(f"{np.mean(scores):.1%}  {recipe}", flush=True)


def report(results: Iterable[Result]) -> int:
    """Print each result as it comes, and return the exit status."""
    print(f"{'':56}{'measured':>9}{'range':>14}{'runs':>6}{'published':>11}{'floor':>7}{'CPU s':>7}")
    missed, start = False, time.process_time()
    for result in results:
        spread = f"{min(result.runs):.1f}-{max(result.runs):.1f}"
        print(
            f"{result.name:56}{result.measured:9.2f}{spread:>14}{len(result.runs):6}"
            f"{result.published or '':>11}{result.floor or '':>7}{time.process_time() - start:7.0f}"
            + ("  MISSED" if result.missed else ""),
            flush=True,
        )
        missed, start = missed or result.missed, time.process_time()
    return int(missed)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help=f"holds {CORA} and {SPLIT}")
    parser.add_argument("--seeds", type=int, default=3, help="for each Indian Pines network (default: 3)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--paper", action="store_true", help="only Indian Pines, with the paper's recipe")
    mode.add_argument("--validate", action="store_true", help="only compare recipes, on training labels")
    options = parser.parse_args(argv)
    cora, split = options.folder / CORA, options.folder / SPLIT
    if absent := [file for file in (cora, split) if not file.is_file()]:
        parser.error(f"{absent[0]}: no such file; docs/papers.md says what it holds")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    torch.set_num_threads(1)
    if options.validate:
        validate(split)
        return 0
    if options.paper:
        return report(measure_pines(split, indian_pines.PAPER, options.seeds))
    pines = measure_pines(split, indian_pines.TUNED, options.seeds)
    return report(chain(measure_karate(), measure_cora(cora), pines))


if __name__ == "__main__":
    sys.exit(main())
