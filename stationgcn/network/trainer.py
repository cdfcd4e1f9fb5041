"""Training the folds side by side, each without its own blocks of time, with early stopping."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from stationgcn.config.errors import InputError
from stationgcn.config.settings import TrainingSettings
from stationgcn.graph.stations import Graph
from stationgcn.network.batches import Batches
from stationgcn.network.devices import select_device
from stationgcn.network.folds import FoldModels, Stages
from stationgcn.network.head import Head
from stationgcn.network.linear import fit_linear_stage, fit_standardisation
from stationgcn.network.optimiser import Adam
from stationgcn.network.plan import Plan, plan_training
from stationgcn.network.regions import RegionTensors, prediction_regions, training_regions
from stationgcn.network.training_set import TrainingSet

CHECK_ROWS = 20_000  # held-out stations × samples per fold behind each point of `val_loss`
CHECK_ROWS_AT_ONCE = 2048
TOLERANCE = 0.02  # later weights win within this share of the least `val_loss`, which is itself noisy
PATIENCE = 0.5  # training stops after this share of all checks has brought no such weights

Progress = Callable[[int, int], None]  # steps done, steps planned


@dataclass(frozen=True)
class Fitted:
    models: FoldModels  # on the CPU
    held_out: Stages  # each sample from the fold that did not train on it
    curves: pd.DataFrame  # train_loss and val_loss by step
    plan: Plan
    device: str


def fit_folds(
    models: FoldModels,
    training: TrainingSet,
    head: Head,
    graph: Graph,
    settings: TrainingSettings,
    progress: Progress | None = None,
) -> Fitted:
    """Fit untrained models in place: the standardisation, the linear stage, and then the networks."""
    device = select_device(settings.device)
    plan = plan_training(training, settings, stations=int(graph.trained.sum()))
    shared_deviation = fit_standardisation(models, training).to(device)
    linear = fit_linear_stage(models, training, head)
    batches = Batches(training, linear, models.to(device), head, device)
    regions = training_regions(graph, plan.subgraph_size, training.folds, device)

    rng = np.random.default_rng(settings.seed)
    holds_out = training.time_fold == np.arange(training.folds)[:, None]  # [fold, sample]
    trained = torch.from_numpy(_in_shuffled_rounds(~holds_out, plan.steps * plan.batch_size, rng))
    samples_by_step = trained.to(device).view(training.folds, plan.steps, plan.batch_size)
    region_by_step = _in_shuffled_rounds(np.ones((1, len(regions)), bool), plan.steps, rng)[0]
    held_out = torch.from_numpy(_in_shuffled_rounds(holds_out, holds_out.sum(axis=1).max(), rng)).to(device)

    optimiser = Adam(models.network, weight_decay=plan.weight_decay)
    generator = torch.Generator(device).manual_seed(settings.seed)
    noise_size = plan.input_noise * shared_deviation
    noise_shape = training.folds, 1, plan.batch_size, models.shape.inputs  # the same at every station

    def take_step(step: int) -> Tensor:
        noise = torch.randn(noise_shape, generator=generator, device=device).mul_(noise_size)
        loss, sums = batches.training_loss(regions[region_by_step[step]], samples_by_step[:, step], noise)
        optimiser.step(loss, plan.learning_rate_at(step))
        return sums

    curves = _train_network(
        models.network, plan, take_step, lambda: _held_out_loss(batches, regions, held_out), progress
    )
    stages = _held_out_stages(batches, prediction_regions(graph, models.settings, device), held_out)
    return Fitted(models.cpu(), stages, curves, plan, str(device))


def _train_network(
    network: torch.nn.Module,
    plan: Plan,
    take_step: Callable[[int], Tensor],
    held_out_loss: Callable[[], float],
    progress: Progress | None,
) -> pd.DataFrame:
    """Step and check in turn, and leave the network with the weights that are kept. Returns the curves."""
    curves = []
    least_loss, kept_check, kept_weights = np.inf, 0, network.state_dict()
    for check, steps in enumerate(np.array_split(np.arange(plan.steps), plan.checks)):
        train_loss = _mean_loss([take_step(int(step)) for step in steps])
        val_loss, done = held_out_loss(), int(steps[-1]) + 1
        curves.append({"step": done, "train_loss": train_loss, "val_loss": val_loss})
        if val_loss <= least_loss * (1 + TOLERANCE):
            least_loss, kept_check = min(val_loss, least_loss), check
            kept_weights = deepcopy(network.state_dict())
        if progress:
            progress(done, plan.steps)
        if check - kept_check > PATIENCE * plan.checks:
            break
    if not np.isfinite(least_loss):
        raise InputError("training diverged; lower training.learning_rate")
    network.load_state_dict(kept_weights)
    return pd.DataFrame(curves).set_index("step")


def _held_out_loss(batches: Batches, regions: list[RegionTensors], held_out: Tensor) -> float:
    """On the same rows each time. Where that is only some samples, each region gets other ones."""
    stations = sum(region.core for region in regions)
    count = min(max(CHECK_ROWS // stations, 1), held_out.shape[1])
    sums = []
    for number, region in enumerate(regions):
        samples = held_out.roll(number * count, dims=1)[:, :count]
        at_once = max(CHECK_ROWS_AT_ONCE // region.core, 1)
        sums += [batches.held_out_loss(region, some) for some in samples.split(at_once, dim=1)]
    return _mean_loss(sums)


def _mean_loss(sums: list[Tensor]) -> float:
    """From batches' summed losses and weights. Only here does the host wait for the device."""
    loss, weight = torch.stack(sums).sum(dim=0).tolist()
    return loss / max(weight, 1)


def _held_out_stages(batches: Batches, regions: list[RegionTensors], held_out: Tensor) -> Stages:
    samples, stations = batches.is_new.shape
    stages = np.empty((2, samples, stations, batches.models.shape.parameters), np.float32)
    for some in held_out.split(max(CHECK_ROWS // stations, 1), dim=1):
        predicted = batches.models(batches.inputs, batches.is_new, regions, some)
        stages[:, some.cpu().numpy()] = predicted.cpu().numpy()
    return Stages(*stages)


def _in_shuffled_rounds(allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[row, count]: each row's allowed indices in random order, shuffled anew each time they run out."""
    orders = []
    for row in allowed:
        indices = np.flatnonzero(row)
        rounds = np.tile(indices, (count // len(indices) + 1, 1))
        orders.append(rng.permuted(rounds, axis=1).ravel()[:count])
    return np.stack(orders)
