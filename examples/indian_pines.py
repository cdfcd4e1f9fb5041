"""miniGCN and FuNet-A, M and C (Hong et al., 2021) on the Indian Pines hyperspectral image.

    python examples/indian_pines.py indian_pines_split.npz FOLDER

The image (Purdue University, CC BY 3.0) comes with `tensorly`. docs/papers.md describes the split.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.decomposition import PCA
from tensorly.datasets import load_indian_pines
from torch import Tensor, nn
from torch.nn import functional

from stationgcn.config.settings import Fusion
from stationgcn.graph.adjacency import neighbour_matrix, normalise
from stationgcn.graph.distance import nearest_among
from stationgcn.graph.regions import Region, excerpt, subgraph, uniform_cores
from stationgcn.network.layers import Adjacency, Dense, GraphConvolution, fuse

NETWORKS: dict[str, Fusion | None] = {
    "miniGCN": None,
    "FuNet-A": "add",
    "FuNet-M": "multiply",
    "FuNet-C": "concat",
}
CLASSES, WIDTH, PATCH, NEIGHBOURS, BATCH = 16, 128, 7, 10, 32


@dataclass(frozen=True)
class Recipe:
    """How the image is prepared and the networks are trained. The defaults are the paper's."""

    components: int | None = None  # whitened principal components in place of the bands
    position_weight: float = 0.0  # the distance in the graph that one pixel of ground counts as
    rim: int = 0  # hops of the whole image's graph around a batch; 0: the labelled pixels' own graph
    epochs: int = 200


PAPER = Recipe()
TUNED = Recipe(components=60, position_weight=0.15, rim=1, epochs=80)  # by `benchmarks/papers.py --validate`


@dataclass(frozen=True)
class Scene:
    """The image as the networks see it. No label goes into it."""

    spectra: np.ndarray  # [pixel, band]
    patches: np.ndarray  # [row, column, band, PATCH, PATCH]
    points: np.ndarray  # [pixel, axis] in the space where neighbours are sought
    edges: sparse.csr_array  # [pixel, pixel]

    def inputs(self, region: Region) -> tuple[Tensor, Adjacency, Tensor]:
        """Spectra of the core and rim as [1, node, band], their `Â`, and the core's patches."""
        rows, columns = np.unravel_index(region.nodes[: region.core], self.patches.shape[:2])
        spectra, patches = self.spectra[None, region.nodes], self.patches[rows, columns]
        return torch.from_numpy(spectra), Adjacency(region.adjacency), torch.from_numpy(patches)


def prepare(cube: np.ndarray, recipe: Recipe) -> Scene:
    """Scale each band of [row, column, band] to [0, 1], and link the pixels."""
    bands = cube.reshape(-1, cube.shape[-1])
    spectra = (bands - bands.min(axis=0)) / np.ptp(bands, axis=0)
    if recipe.components:
        points = PCA(recipe.components, whiten=True, svd_solver="covariance_eigh").fit_transform(spectra)
        spectra = points = points / recipe.components**0.5
    else:
        points = PCA().fit_transform(spectra)  # a rotation: the same distances, and a faster search
    position = np.indices(cube.shape[:2]).reshape(2, -1).T
    points = np.column_stack([points, recipe.position_weight * position])
    image = spectra.reshape(*cube.shape[:2], -1).astype(np.float32)
    padded = np.pad(image, [(PATCH // 2,) * 2] * 2 + [(0, 0)], mode="reflect")
    patches = sliding_window_view(padded, (PATCH, PATCH), axis=(0, 1))
    return Scene(image.reshape(len(bands), -1), patches, points, link(points))


def link(points: np.ndarray) -> sparse.csr_array:
    """Each point's nearest neighbours, weighted `exp(-d²/2)` and made symmetric."""
    nearest, real = nearest_among(points, np.ones(len(points), bool), NEIGHBOURS)
    squared = np.column_stack([((points[rank] - points) ** 2).sum(axis=1) for rank in nearest.T])
    edges = neighbour_matrix(nearest, real * np.exp(-squared / 2))
    return edges.maximum(edges.T)


class Norm(nn.BatchNorm1d):
    """Batch norm over the nodes of [1, node, feature]."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values[0])[None]


class GraphBlock(nn.Module):
    """Batch norm, graph layer, batch norm, ReLU."""

    def __init__(self, bands: int):
        super().__init__()
        self.before, self.layer, self.after = Norm(bands), GraphConvolution(bands, WIDTH), Norm(WIDTH)

    def forward(self, spectra: Tensor, adjacency: Adjacency) -> Tensor:
        return self.after(self.layer(self.before(spectra), adjacency)).relu()


class MiniGCN(nn.Module):
    def __init__(self, bands: int):
        super().__init__()
        self.graph, self.norm, self.head = GraphBlock(bands), Norm(WIDTH), GraphConvolution(WIDTH, CLASSES)

    def forward(self, spectra: Tensor, adjacency: Adjacency, patches: Tensor) -> Tensor:
        """[core pixel, class] logits. The patches only say how many nodes are the core."""
        return self.head(self.norm(self.graph(spectra, adjacency)), adjacency)[0, : len(patches)]


class FuNet(nn.Module):
    def __init__(self, bands: int, fusion: Fusion):
        super().__init__()
        self.graph, self.fusion = GraphBlock(bands), fusion
        self.cnn = nn.Sequential(cnn_block(bands, 32, 3), cnn_block(32, 64, 3), cnn_block(64, WIDTH, 1))
        fused = 2 * WIDTH if fusion == "concat" else WIDTH
        self.head = nn.Sequential(Dense(fused, WIDTH), Norm(WIDTH), nn.ReLU(), Dense(WIDTH, CLASSES))

    def forward(self, spectra: Tensor, adjacency: Adjacency, patches: Tensor) -> Tensor:
        """[core pixel, class] logits."""
        from_graph = self.graph(spectra, adjacency)[:, : len(patches)]
        from_patch = self.cnn(patches.contiguous(memory_format=torch.channels_last)).flatten(1)[None]
        return self.head(fuse(from_patch, from_graph, self.fusion))[0]


def cnn_block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU())


def train(name: str, scene: Scene, labels: np.ndarray, recipe: Recipe, *, seed: int = 0) -> nn.Module:
    """Fit one of `NETWORKS` to [pixel] labels, which count from 1; 0 is none."""
    torch.manual_seed(seed)
    rng, fusion, bands = np.random.default_rng(seed), NETWORKS[name], scene.spectra.shape[1]
    network = FuNet(bands, fusion) if fusion else MiniGCN(bands)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.001, weight_decay=0.001, fused=True)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, max(recipe.epochs // 4, 1), gamma=0.5)
    known = np.flatnonzero(labels)
    own_graph = link(scene.points[known])
    for _ in range(recipe.epochs):
        for core in uniform_cores(len(known), BATCH, rng):
            if recipe.rim:
                region = subgraph(scene.edges, known[core], rim=recipe.rim)
            else:
                region = replace(subgraph(own_graph, core), nodes=known[core])
            wanted = torch.tensor(labels[known[core]] - 1, dtype=torch.int64)
            optimiser.zero_grad()
            functional.cross_entropy(network(*scene.inputs(region)), wanted).backward()
            optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def classify(network: nn.Module, scene: Scene, pixels: np.ndarray) -> np.ndarray:
    """The class of each of `pixels`, from 1, on the whole image's graph, a part at a time."""
    adjacency = normalise(scene.edges)
    regions = (excerpt(adjacency, core, rim=2) for core in np.array_split(pixels, -(-len(pixels) // 1000)))
    return np.concatenate([network(*scene.inputs(region)).argmax(dim=1) + 1 for region in regions])


def accuracy(network: nn.Module, scene: Scene, labels: np.ndarray) -> float:
    """Overall accuracy on the pixels that have a label."""
    pixels = np.flatnonzero(labels)
    return float(np.mean(classify(network, scene, pixels) == labels[pixels]))


def load(split: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The [row, column, band] image, and its [pixel] training and test labels."""
    with np.load(split) as labels:
        return load_indian_pines().tensor, labels["train"].ravel(), labels["test"].ravel()


def plot_maps(maps: dict[str, np.ndarray], shape: tuple[int, ...], file: Path) -> None:
    figure = Figure(figsize=(11, 8), layout="constrained")
    for axes, (title, classes) in zip(figure.subplots(2, 3).flat, maps.items(), strict=True):
        picture = np.ma.masked_equal(classes.reshape(shape), 0)
        axes.imshow(picture, cmap="tab20", vmin=0.5, vmax=20.5, interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
    figure.suptitle("Indian Pines: one colour for each class, and overall accuracy on the test labels")
    figure.savefig(file)


def run(cube: np.ndarray, known: np.ndarray, test: np.ndarray, recipe: Recipe, folder: Path) -> None:
    """Train each network, print its accuracy and draw its map of the whole image."""
    scene, maps = prepare(cube, recipe), {"Training labels": known, "Test labels": test}
    for name in NETWORKS:
        classes = classify(train(name, scene, known, recipe), scene, np.arange(len(test)))
        title = f"{name}: {np.mean((classes == test)[test > 0]):.1%}"
        maps[title] = classes
        print(title, flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    plot_maps(maps, cube.shape[:2], folder / "indian_pines_maps.png")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("split", type=Path, help="indian_pines_split.npz")
    parser.add_argument("folder", type=Path, help="where the plot goes")
    parser.add_argument("--paper", action="store_true", help="the paper's recipe, not the tuned one")
    options = parser.parse_args(argv)
    if not options.split.is_file():
        parser.error(f"{options.split}: no such file; docs/papers.md says what it holds")
    run(*load(options.split), PAPER if options.paper else TUNED, options.folder)


if __name__ == "__main__":
    main()
