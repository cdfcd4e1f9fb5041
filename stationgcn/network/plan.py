"""How long and in what batches to train, from the size of the training set."""

import math
from dataclasses import dataclass

import numpy as np

from stationgcn.config.settings import TrainingSettings
from stationgcn.network.training_set import TrainingSet

# The size of a step.
WHOLE_GRAPH_STATIONS = 1024  # up to here a step sees all stations
SUBGRAPH_STATIONS = 512  # and beyond, a region of at most so many
STEP_ROWS = 1024  # stations × samples; enough to keep a core busy
LEAST_BATCH, MOST_BATCH = 2, 128  # samples

# The count of steps grows more slowly than the rows: 200 for ten thousand, and 4,000 for two million.
STEPS_FACTOR, STEPS_POWER = 0.65, 0.6
LEAST_STEPS = 200
LEAST_CHECKS, MOST_CHECKS = 12, 100  # of the held-out loss; one an epoch, where epochs are set

# Few days are soon learned by heart, so short records get more noise and a lower learning rate.
NOISE_DAYS = 100  # with so many, the noise is one standard deviation; with twice as many, half
MOST_NOISE = 1.2
LEARNING_RATE = 0.005
FULL_RATE_DAYS = 300
LEAST_RATE_SHARE = 0.4

WARM_UP_STEPS = 20  # in which the learning rate rises, while Adam gauges the gradients
FULL_DECAY_STEPS = 800  # longer trainings decay less in each step, so no more in all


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

    def learning_rate_at(self, step: int) -> float:
        """It rises at first, and then falls in a straight line to zero."""
        return self.learning_rate * min((step + 1) / WARM_UP_STEPS, 1 - step / self.steps)


def plan_training(training: TrainingSet, settings: TrainingSettings, *, stations: int) -> Plan:
    """An epoch passes once over each distinct training sample of a fold, at every station.

    For less than one epoch, the training set already holds only that share of the samples.
    """
    usual_size = stations if stations <= WHOLE_GRAPH_STATIONS else SUBGRAPH_STATIONS
    subgraph_size = min(settings.subgraph_size or usual_size, stations)
    regions = 2 ** math.ceil(math.log2(stations / subgraph_size))  # they come from halving

    samples = max(round(training.distinct_samples * (1 - 1 / training.folds)), 1)
    usual_batch = int(np.clip(STEP_ROWS * regions // stations, LEAST_BATCH, MOST_BATCH))
    batch_size = min(settings.batch_size or usual_batch, samples)
    steps_per_epoch = max(samples * regions / batch_size, 1)
    if settings.epochs:
        steps = math.ceil(max(settings.epochs, 1) * steps_per_epoch)
    else:
        steps = math.ceil(max(STEPS_FACTOR * training.is_new.size**STEPS_POWER, LEAST_STEPS))

    rate_share = float(np.clip(training.days / FULL_RATE_DAYS, LEAST_RATE_SHARE, 1))
    usual_noise = min(NOISE_DAYS / training.days, MOST_NOISE)
    return Plan(
        subgraph_size=subgraph_size,
        batch_size=batch_size,
        learning_rate=settings.learning_rate or round(LEARNING_RATE * rate_share, 4),
        weight_decay=settings.weight_decay * min(FULL_DECAY_STEPS / steps, 1),
        input_noise=usual_noise if settings.input_noise is None else settings.input_noise,
        steps=steps,
        steps_per_epoch=steps_per_epoch,
        checks=min(steps, int(np.clip(settings.epochs or 0, LEAST_CHECKS, MOST_CHECKS))),
    )
