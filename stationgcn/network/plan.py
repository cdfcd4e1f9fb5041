"""How long and in what batches to train, from the size of the examples."""

from dataclasses import dataclass

import numpy as np

from stationgcn.config.settings import TrainingSettings
from stationgcn.tasks.examples import Examples

WHOLE_GRAPH = 1024  # stations up to which a step sees them all
SUBGRAPH = 512
STEP_ROWS = 1024
LEARNING_RATE = 0.005


@dataclass(frozen=True)
class Plan:
    subgraph_size: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    input_noise: float
    steps: int
    steps_per_epoch: float
    checks: int  # how often the held-out loss is taken


def plan_training(examples: Examples, settings: TrainingSettings, *, members: int, stations: int) -> Plan:
    """An epoch passes once over each distinct training sample of a member, at every station.
    For less than one, the examples hold only that share of the samples.

    Few days are soon learned by heart, so short records get more noise and a lower learning rate.
    """
    size = min(settings.subgraph_size or (stations if stations <= WHOLE_GRAPH else SUBGRAPH), stations)
    regions = 2 ** int(np.ceil(np.log2(stations / size)))
    distinct = len(np.unique(np.stack([examples.samples.issue_time, examples.samples.time[:, 0]]), axis=1).T)
    trained = max(round(distinct * (1 - 1 / members)), 1)
    batch = min(settings.batch_size or int(np.clip(STEP_ROWS * regions // stations, 2, 128)), trained)
    per_epoch = max(trained * regions / batch, 1)
    steps = int(np.ceil(max(settings.epochs, 1) * per_epoch if settings.epochs else _usual_steps(examples)))
    checks = min(steps, int(np.clip(settings.epochs or 0, 12, 100)))
    days = len(np.unique(examples.samples.time[:, 0].astype("datetime64[D]")))
    noise = min(100 / days, 1.2) if settings.input_noise is None else settings.input_noise
    rate = settings.learning_rate or round(LEARNING_RATE * float(np.clip(days / 300, 0.4, 1)), 4)
    decay = settings.weight_decay * min(800 / steps, 1)  # so that long trainings do not decay more in all
    return Plan(size, batch, rate, decay, noise, steps, per_epoch, checks)


def _usual_steps(examples: Examples) -> float:
    """From 200 for a few thousand rows to 4,000 for two million."""
    return max(0.65 * examples.standing.size**0.6, 200)
