"""How long and in what batches to train, from the size of the examples."""

from dataclasses import dataclass

import numpy as np

from stationgcn.settings import TrainingSettings
from stationgcn.tasks.examples import Examples

WHOLE_GRAPH = 1024  # stations up to which a step sees them all
SUBGRAPH = 512
STEP_ROWS = 1024
EPOCHS = 10
LEAST_STEPS, MOST_STEPS = 200, 2000
LEARNING_RATE = 0.005


@dataclass(frozen=True)
class Plan:
    subgraph_size: int
    batch_size: int
    learning_rate: float
    input_noise: float
    steps: int
    steps_per_epoch: float
    checks: int  # how often the held-out loss is taken


def plan_training(examples: Examples, settings: TrainingSettings, *, members: int, stations: int) -> Plan:
    """An epoch passes once over each distinct training sample of a member, at every station."""
    size = min(settings.subgraph_size or (stations if stations <= WHOLE_GRAPH else SUBGRAPH), stations)
    regions = 2 ** int(np.ceil(np.log2(stations / size)))
    distinct = len(np.unique(np.stack([examples.samples.issue_time, examples.samples.time[:, 0]]), axis=1).T)
    trained = max(round(distinct * (1 - 1 / members)), 1)
    batch = min(settings.batch_size or int(np.clip(STEP_ROWS * regions // stations, 2, 128)), trained)
    per_epoch = max(trained * regions / batch, 1)
    if settings.epochs:
        steps = int(np.ceil(settings.epochs * per_epoch))
    else:
        steps = int(np.clip(EPOCHS * per_epoch * len(examples.samples) / distinct, LEAST_STEPS, MOST_STEPS))
    days = len(np.unique(examples.samples.time[:, 0].astype("datetime64[D]")))
    noise = min(10 / days**0.5, 1.0) if settings.input_noise is None else settings.input_noise
    checks = min(steps, int(np.clip(settings.epochs or 0, 12, 100)))
    return Plan(size, batch, settings.learning_rate or LEARNING_RATE, noise, steps, per_epoch, checks)
