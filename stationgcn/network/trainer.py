"""Training the members side by side, each on its own blocks of time, with early stopping."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from stationgcn.config.errors import InputError
from stationgcn.graph.regions import compact_cores, subgraph
from stationgcn.graph.stations import Graph
from stationgcn.network.batches import Batches
from stationgcn.network.devices import select_device
from stationgcn.network.ensemble import Ensemble, Outputs, Patch
from stationgcn.network.gcn import Shape
from stationgcn.network.optimiser import Adam
from stationgcn.network.plan import Plan, plan_training
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.examples import Examples

CHECK_ROWS = 20_000  # held-out stations × samples per member behind each point of `val_loss`
TOLERANCE = 0.02  # later weights win within this share of the least `val_loss`, which is itself noisy

Progress = Callable[[int, int], None]  # steps done, steps planned


@dataclass(frozen=True)
class Fitted:
    ensemble: Ensemble  # on the CPU
    held_out: Outputs  # [sample, station, output], each from the member that did not train on the sample
    curves: pd.DataFrame  # train_loss and val_loss by step
    plan: Plan
    device: str


def fit_ensemble(examples: Examples, graph: Graph, basis: Basis, progress: Progress | None = None) -> Fitted:
    settings, members = basis.settings, basis.settings.model.members
    device, rng = select_device(settings.training.device), np.random.default_rng(settings.training.seed)
    anchors = np.flatnonzero(graph.anchors)
    plan = plan_training(examples, settings.training, members=members, stations=len(anchors))
    window = next(iter(examples.widths.values()))
    shape = Shape(examples.inputs.shape[-1], window, examples.guess.shape[-1], len(anchors))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.training.seed)
        ensemble = Ensemble(shape, settings.model)
    batches = Batches(examples, ensemble, basis, device)
    cores = compact_cores(graph.points, anchors, plan.subgraph_size)
    patches = [Patch.of(subgraph(graph.edges, core, rim=1), graph, members, device) for core in cores]
    optimiser = Adam(ensemble.network, weight_decay=plan.weight_decay)

    trained = _deal(examples.time_fold != np.arange(members)[:, None], plan.steps * plan.batch_size, rng)
    order = torch.from_numpy(trained).to(device).view(members, plan.steps, -1)
    visits = _deal(np.ones((1, len(patches)), bool), plan.steps, rng)[0]
    folds = examples.time_fold == np.arange(members)[:, None]
    held = torch.from_numpy(_deal(folds, int(folds.sum(axis=1).max()), rng)).to(device)
    generator = torch.Generator(device).manual_seed(settings.training.seed)

    def step(number: int) -> Tensor:
        size = members, 1, plan.batch_size, shape.inputs
        noise = torch.randn(size, generator=generator, device=device).mul_(plan.input_noise)
        loss, sums = batches.training_loss(patches[visits[number]], order[:, number], noise)
        optimiser.step(loss, plan.learning_rate * min((number + 1) / 20, 1 - number / plan.steps))
        return sums

    curves, best = [], (np.inf, 0, ensemble.network.state_dict())
    for check, numbers in enumerate(np.array_split(np.arange(plan.steps), plan.checks)):
        total, weight = torch.stack([step(int(number)) for number in numbers]).sum(dim=0).tolist()
        val_loss = _held_out_loss(batches, patches, held)
        curves.append({"step": numbers[-1] + 1, "train_loss": total / max(weight, 1), "val_loss": val_loss})
        if val_loss <= best[0] * (1 + TOLERANCE):
            best = min(val_loss, best[0]), check, deepcopy(ensemble.network.state_dict())
        if progress:
            progress(int(numbers[-1]) + 1, plan.steps)
        if check - best[1] > plan.checks // 2:
            break
    if not np.isfinite(best[0]):
        raise InputError("training diverged; lower training.learning_rate")
    ensemble.network.load_state_dict(best[2])

    outputs = np.empty((3, *examples.guess.shape), np.float32)
    exact = ensemble.patches(graph)
    for part in held.split(max(CHECK_ROWS // len(graph.points), 1), dim=1):
        outputs[:, part.cpu().numpy()] = ensemble(batches.inputs, batches.standing, exact, part).cpu().numpy()
    return Fitted(
        ensemble.cpu(), Outputs(*outputs), pd.DataFrame(curves).set_index("step"), plan, str(device)
    )


def _held_out_loss(batches: Batches, patches: list[Patch], held: Tensor) -> float:
    """On the same held-out rows each time. With many regions, each gets other samples."""
    count = min(max(CHECK_ROWS // sum(patch.core for patch in patches), 1), held.shape[1])
    sums = [
        batches.held_out_loss(patch, samples)
        for number, patch in enumerate(patches)
        for samples in held.roll(number * count, dims=1)[:, :count].split(max(2048 // patch.core, 1), dim=1)
    ]
    total, weight = torch.stack(sums).sum(dim=0).tolist()
    return total / max(weight, 1)


def _deal(allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[row, count]: each row's allowed indices, shuffled anew each time they run out."""
    pools = [np.flatnonzero(row) for row in allowed]
    return np.stack(
        [rng.permuted(np.tile(pool, (count // len(pool) + 1, 1)), axis=1).ravel()[:count] for pool in pools]
    )
