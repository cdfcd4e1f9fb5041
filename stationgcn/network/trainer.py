"""Training the members side by side, each on its own blocks of time, with early stopping."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from stationgcn.errors import InputError
from stationgcn.graph.regions import compact_cores, subgraph
from stationgcn.graph.stations import Graph
from stationgcn.network.devices import select_device
from stationgcn.network.ensemble import Ensemble, Outputs, Patch
from stationgcn.network.gcn import Shape
from stationgcn.network.linear import fit_linear, fit_standardisation
from stationgcn.network.losses import Objective
from stationgcn.network.optimiser import Optimiser
from stationgcn.network.plan import Plan, plan_training
from stationgcn.tasks.basis import Basis, settled
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.windows import Standing

CHECK_ROWS = 20_000  # held-out stations × samples per member behind each point of `val_loss`
SPREAD_WEIGHT = 0.5

Progress = Callable[[int, int], None]  # steps done, steps planned


@dataclass(frozen=True)
class Fitted:
    ensemble: Ensemble  # on the CPU
    held_out: Outputs  # [sample, station, output], each from the member that did not train on the sample
    curves: pd.DataFrame  # train_loss and val_loss by step
    plan: Plan
    device: str


def objective_of(basis: Basis) -> Objective:
    return Objective(
        settled(basis.settings.model.loss), basis.scale.shape == "circular", basis.scale.censored
    )


def floor_of(basis: Basis, guess: np.ndarray) -> Tensor | None:
    """The lowest possible residual, where values pile up at it."""
    if not basis.scale.censored:
        return None
    return torch.from_numpy(basis.scale.forward(np.array(basis.scale.low, np.float32)) - guess)


class Batches:
    """The examples on the device, and the loss of a batch of them. Nothing here waits for the host."""

    def __init__(self, examples: Examples, ensemble: Ensemble, basis: Basis, device: torch.device):
        self.ensemble, self.objective = ensemble, objective_of(basis)
        self.shared = fit_standardisation(ensemble, examples).to(device)
        linear = fit_linear(ensemble, examples, basis.scale.grain)
        floor = floor_of(basis, examples.guess)
        self.floor = None if floor is None else floor.to(device)
        self.inputs, self.residual, self.standing, self.station_fold = (
            torch.from_numpy(values).to(device)
            for values in (examples.inputs, examples.residual, examples.standing, examples.station_fold)
        )
        self.linear = linear.flatten(0, 1).to(device)
        self.weight = torch.tensor(_weights(examples, linear, self.objective.power), device=device).float()
        self.members = torch.arange(ensemble.members, device=device)[:, None]
        ensemble.to(device)

    def losses(self, patch: Patch, samples: Tensor, noise: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """Per member: the summed loss of the value, that of the spread, and the summed weight.

        With `noise` the batch is trained on; without, it is held out.
        """
        ensemble, objective, core = self.ensemble, self.objective, patch.core
        inputs = ensemble.standardise(patch.take(self.inputs, samples))
        unseen = (patch.take(self.standing, samples) == Standing.UNSEEN)[..., None]
        if noise is not None:
            inputs.addcmul_(noise, self.shared)
        learned = ensemble.network(inputs, patch.adjacency, patch.identity, (~unseen).float())[:, :core]

        linear = patch.take(self.linear, samples + self.members * len(self.inputs))[:, :core]
        (shift, log_spread), (extra_shift, extra_spread) = linear.chunk(2, dim=-1), learned.chunk(2, dim=-1)
        centre = torch.addcmul(shift, extra_shift, ensemble.unit)
        spread = (log_spread + extra_spread.clamp(-4, 4)).exp()
        target = patch.take(self.residual, samples)[:, :core]
        floor = None if self.floor is None else patch.take(self.floor, samples)[:, :core]
        spared = (self.station_fold[patch.nodes[:core]] == self.members)[..., None, None]
        fair = spared if noise is None else ~spared
        weight = torch.where(unseen[:, :core], self.weight * fair, 1) * (target == target)
        target = target.nan_to_num()

        of_value = objective.of_value(centre, spread, target, floor)
        of_spread = weight.new_zeros(())
        if noise is not None and objective.loss != "crps":
            of_spread = objective.crps(centre.detach(), spread, target, floor)
        value_sum, spread_sum, total = (
            (part * weight).sum(dim=(1, 2, 3)) for part in (of_value, of_spread, 1)
        )
        return value_sum, spread_sum, total


def _weights(examples: Examples, linear: Tensor, power: int) -> np.ndarray:
    """[member, 1, 1, 1]: the weight of new sites' rows, so that their larger errors do not dominate."""
    unseen, weights = examples.standing == Standing.UNSEEN, []
    for member, fitted in enumerate(linear.numpy()):
        miss = np.abs(examples.residual[..., 0] - fitted[..., 0])
        trained = examples.trained_by(member) & np.isfinite(miss)
        known, new = (
            (miss[trained & rows].sum() + 1e-9) / max((trained & rows).sum(), 1) for rows in (~unseen, unseen)
        )
        weights.append(np.clip(known / new, 0.1, 1) ** power)
    return np.reshape(weights, (-1, 1, 1, 1))


def fit_ensemble(examples: Examples, graph: Graph, basis: Basis, progress: Progress | None = None) -> Fitted:
    settings, members = basis.settings, basis.settings.model.members
    device, rng = select_device(settings.training.device), np.random.default_rng(settings.training.seed)
    anchors = np.flatnonzero(graph.anchors)
    plan = plan_training(examples, settings.training, members=members, stations=len(anchors))
    shape = Shape(
        examples.inputs.shape[-1],
        next(iter(examples.widths.values())),
        examples.guess.shape[-1],
        len(anchors),
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.training.seed)
        ensemble = Ensemble(shape, settings.model)
    batches = Batches(examples, ensemble, basis, device)
    cores = compact_cores(graph.points, anchors, plan.subgraph_size)
    patches = [Patch.of(subgraph(graph.edges, core, rim=1), graph, members, device) for core in cores]
    optimiser = Optimiser(ensemble.network, weight_decay=settings.training.weight_decay)

    trained = _deal(examples.time_fold != np.arange(members)[:, None], plan.steps * plan.batch_size, rng)
    order = torch.from_numpy(trained).to(device).view(members, plan.steps, -1)
    visits = _deal(np.ones((1, len(patches)), bool), plan.steps, rng)[0]
    folds = examples.time_fold == np.arange(members)[:, None]
    held = torch.from_numpy(_deal(folds, int(folds.sum(axis=1).max()), rng)).to(device)
    generator = torch.Generator(device).manual_seed(settings.training.seed)
    unit = ensemble.unit.mean(dim=(1, 2, 3))

    def step(number: int) -> Tensor:
        size = members, 1, plan.batch_size, shape.inputs
        noise = torch.randn(size, generator=generator, device=device).mul_(plan.input_noise)
        value, spread, weight = batches.losses(patches[visits[number]], order[:, number], noise)
        loss = (value / unit**batches.objective.power + SPREAD_WEIGHT * spread / unit) / weight.clamp(min=1)
        loss.sum().backward()
        optimiser.step(plan.learning_rate * min((number + 1) / 20, 1 - number / plan.steps))
        return torch.stack([value.detach().sum(), weight.sum()])

    curves, best = [], (np.inf, 0, ensemble.network.state_dict())
    for check, numbers in enumerate(np.array_split(np.arange(plan.steps), plan.checks)):
        total, weight = torch.stack([step(int(number)) for number in numbers]).sum(dim=0).tolist()
        val_loss = _held_out_loss(batches, patches, held)
        curves.append({"step": numbers[-1] + 1, "train_loss": total / max(weight, 1), "val_loss": val_loss})
        if val_loss < best[0]:
            best = (
                val_loss,
                check,
                {name: value.clone() for name, value in ensemble.network.state_dict().items()},
            )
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


@torch.no_grad()
def _held_out_loss(batches: Batches, patches: list[Patch], held: Tensor) -> float:
    """On the same held-out rows each time. With many regions, each gets other samples."""
    count = min(max(CHECK_ROWS // sum(patch.core for patch in patches), 1), held.shape[1])
    sums = [
        torch.stack(batches.losses(patch, samples, None)).sum(dim=1)
        for number, patch in enumerate(patches)
        for samples in held.roll(number * count, dims=1)[:, :count].split(max(2048 // patch.core, 1), dim=1)
    ]
    total, _, weight = torch.stack(sums).sum(dim=0).tolist()
    return total / max(weight, 1)


def _deal(allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[row, count]: each row's allowed indices, shuffled anew each time they run out."""
    pools = [np.flatnonzero(row) for row in allowed]
    return np.stack(
        [rng.permuted(np.tile(pool, (count // len(pool) + 1, 1)), axis=1).ravel()[:count] for pool in pools]
    )
