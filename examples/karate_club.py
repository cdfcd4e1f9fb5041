"""A two-layer GCN (Kipf and Welling, 2017) splits Zachary's karate club into its two factions.

python examples/karate_club.py FOLDER
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn import functional

from stationgcn.graph.adjacency import normalise
from stationgcn.network.layers import Adjacency, GraphConvolution

CLUB = nx.karate_club_graph()
FACTION = torch.tensor([CLUB.nodes[person]["club"] == "Officer" for person in CLUB]).long()
LABELLED = {"all 34 labels": list(CLUB), "the two leaders' labels": [0, 33]}
HIDDEN = 10


class GCN(nn.Module):
    """`log_softmax(Â relu(Â X W0) W1)`, as `starts` independent networks."""

    def __init__(self, starts: int):
        super().__init__()
        self.first = GraphConvolution(len(CLUB), HIDDEN, folds=starts, bias=False)
        self.second = GraphConvolution(HIDDEN, 2, folds=starts, bias=False)
        for weight in self.parameters():
            nn.init.uniform_(weight, -(weight.shape[-1] ** -0.5), weight.shape[-1] ** -0.5)

    def forward(self, features: Tensor, adjacency: Adjacency) -> Tensor:
        return self.second(self.first(features, adjacency).relu(), adjacency).log_softmax(dim=-1)


@dataclass(frozen=True)
class History:
    loss: np.ndarray  # [epoch, start] on the labelled people
    guess: np.ndarray  # [epoch, start, person]

    @property
    def right(self) -> np.ndarray:
        """[epoch, start]: how many of the 34 are in their true faction."""
        return (self.guess == FACTION.numpy()).sum(axis=-1)


def train(labelled: list[int], *, starts: int = 10, epochs: int = 500, seed: int = 0) -> History:
    """Learn from the factions of the `labelled` people alone, from `starts` random starts."""
    torch.manual_seed(seed)
    adjacency = Adjacency(normalise(nx.to_scipy_sparse_array(CLUB, weight=None)), folds=starts)
    features, wanted = torch.eye(len(CLUB)).repeat(starts, 1, 1), FACTION[labelled].expand(starts, -1)
    network = GCN(starts)
    optimiser = torch.optim.Adam(network.parameters())
    losses, guesses = [], []
    for _ in range(epochs):
        log_chance = network(features, adjacency)
        loss = functional.nll_loss(log_chance[:, labelled].mT, wanted, reduction="none").mean(dim=1)
        optimiser.zero_grad()
        loss.sum().backward()
        optimiser.step()
        losses.append(loss.detach())
        guesses.append(log_chance.argmax(dim=-1))
    return History(torch.stack(losses).numpy(), torch.stack(guesses).numpy())


def plot(histories: dict[str, History], file: Path) -> None:
    figure = Figure(figsize=(13, 8), layout="constrained")
    places, colours = nx.spring_layout(CLUB, seed=0), np.array(["skyblue", "orange"])
    for (graph, loss, right), (name, history) in zip(figure.subplots(2, 3), histories.items(), strict=True):
        guess = history.guess[-1, 0]
        rings = np.where(guess == FACTION.numpy(), "white", "red")
        nx.draw_networkx(
            CLUB, places, ax=graph, node_color=colours[guess], edgecolors=rings, edge_color="0.8", font_size=8
        )
        graph.set(title=f"From {name}", xlabel="the first network's factions; a red ring is an error")
        loss.plot(history.loss, color="C0", alpha=0.5)
        loss.set(title="Loss of each network", xlabel="epoch", ylabel="negative log-likelihood")
        right.plot(history.right, color="C0", alpha=0.5)
        right.set(title="Accuracy of each network", xlabel="epoch", ylabel="people right, of 34")
    figure.savefig(file)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the plot goes")
    folder = parser.parse_args(argv).folder
    histories = {name: train(labelled) for name, labelled in LABELLED.items()}
    for name, history in histories.items():
        print(f"Right out of 34, from {name}:", *history.right[-1])
    folder.mkdir(parents=True, exist_ok=True)
    plot(histories, folder / "karate_club.png")


if __name__ == "__main__":
    main()
