"""The part of a model that belongs to one target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from stationgcn.config.settings import Settings
from stationgcn.distributions.calibration import Calibration
from stationgcn.distributions.distribution import Distribution
from stationgcn.distributions.logistic import LogisticHead
from stationgcn.features.catalogue import ChosenFeature, columns_of
from stationgcn.features.situation import StationState
from stationgcn.network.base import Shape
from stationgcn.network.folds import FoldModels, Stages
from stationgcn.network.regions import RegionTensors
from stationgcn.tasks.target import Target
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Cases, Windows


@dataclass(frozen=True)
class TargetModel:
    target: Target
    features: tuple[ChosenFeature, ...]  # in the order of the inputs that the weights belong to
    head: LogisticHead
    fold_models: FoldModels
    calibration: Calibration

    def stages(self, windows: Windows, regions: list[RegionTensors]) -> Stages:
        is_new = windows.background.state == StationState.NEW
        return self.fold_models.predict(windows.inputs, is_new, regions)

    def distribution(self, windows: Windows, stages: Stages, cases: Cases) -> Distribution:
        return self.calibration.distribution(windows, stages, cases, self.head, self.target.rules)

    def value(self, distribution: Distribution) -> np.ndarray:
        """The one number that the loss rewards."""
        return distribution.quantile(0.5) if self.head.loss_name == "mae" else distribution.mean()


def head_for(task: Task, settings: Settings) -> LogisticHead:
    return LogisticHead(
        task.transform, settings.loss_of(task.target.name), task.target.rules.log_spread_limit
    )


def untrained_fold_models(
    task: Task, features: Sequence[ChosenFeature], settings: Settings, *, trained_stations: int
) -> FoldModels:
    """With the seed's starting weights. The caller's own random state is left as it is."""
    columns = {feature.name: place for feature, place in columns_of(features).items()}
    output_limit = head_for(task, settings).limits(task.outputs)
    shape = Shape(
        inputs=sum(feature.width for feature in features),
        window=columns[task.target.window_feature],
        parameters=len(output_limit),
        trained_stations=trained_stations,
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.training.seed)
        input_limit = task.target.rules.input_limit
        return FoldModels(shape, settings.model, input_limit=input_limit, output_limit=output_limit)
