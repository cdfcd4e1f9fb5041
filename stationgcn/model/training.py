"""The stages of training, listed once for the notebook, the flow and the backtest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.data.history import end_of_record
from stationgcn.distributions.estimation import calibrate
from stationgcn.features.record import Record
from stationgcn.features.situation import StationState
from stationgcn.model.model import Model
from stationgcn.model.predictions import prediction_rows
from stationgcn.model.preparation import TrainingData, choose_transforms, link, pose_task, prepare
from stationgcn.model.target_model import TargetModel, head_for, untrained_fold_models
from stationgcn.network.devices import own_torch_state, select_device
from stationgcn.network.trainer import Fitted, Progress, fit_folds
from stationgcn.network.training_set import TrainingSet
from stationgcn.read.tables import Tables, check_tables
from stationgcn.tasks.examples import Examples, draw_examples
from stationgcn.tasks.registry import task_of
from stationgcn.tasks.task import Task

MOST_HELD_OUT = 300_000  # rows kept for scores and promotion


@dataclass(frozen=True)
class Training:
    model: Model
    held_out: pd.DataFrame  # columns as from `predict`, with the baselines and `observed`
    curves: pd.DataFrame  # train_loss and val_loss by step
    chosen: dict[str, float | int | str]  # what training settled besides the model's settings
    notes: tuple[str, ...]  # what was merged, dropped or masked in the data


def fit(
    observations: pd.DataFrame,
    forecasts: pd.DataFrame | None = None,
    stations: pd.DataFrame | None = None,
    **settings: Any,
) -> Model:
    """Train on DataFrames. `settings` are the project file's keys, and `delay` and `forecast_delay`."""
    return train(check_tables(stations, observations, forecasts), Settings.parse(settings)).model


def train(
    tables: Tables,
    settings: Settings,
    progress: Progress | None = None,
    *,
    stage: Callable[[Any], Any] = lambda function: function,
    with_examples: Callable[[Task, Examples], None] | None = None,
) -> Training:
    """All stages in turn. `stage` wraps each, as the flow does to make it a Prefect task.

    `with_examples` is shown the training examples, which are too large to keep, so that it can fit a rival.
    """
    select_device(settings.training.device)
    with own_torch_state(settings.training.threads):
        data = stage(prepare)(tables, settings)
        graph = stage(link)(data)
        record = stage(choose_transforms)(data, graph)
        task = pose_task(record, data.settings)
        examples = stage(cut_windows)(task, data.settings)
        fitted = stage(fit_network)(task, examples, data.settings, progress)
        part = stage(calibrate_intervals)(task, examples, fitted, data.settings)
        if with_examples:
            with_examples(task, examples)
        return Training(
            model=assemble(data, record, part),
            held_out=_held_out_rows(task, examples, fitted, part, data.settings),
            curves=fitted.curves,
            chosen=_chosen(fitted, part),
            notes=tuple(data.data.attrs.get("notes", ())),
        )


def cut_windows(task: Task, settings: Settings) -> Examples:
    share = min(settings.training.epochs or 1, 1)  # less than one epoch trains on that share of the samples
    return draw_examples(task, folds=settings.model.folds, share=share, seed=settings.training.seed)


def fit_network(
    task: Task, examples: Examples, settings: Settings, progress: Progress | None = None
) -> Fitted:
    graph = task.record.neighbours.graph
    models = untrained_fold_models(
        task, examples.features, settings, trained_stations=int(graph.trained.sum())
    )
    training_set, head = _training_set(examples, settings), head_for(task, settings)
    return fit_folds(models, training_set, head, graph, settings.training, progress)


def calibrate_intervals(task: Task, examples: Examples, fitted: Fitted, settings: Settings) -> TargetModel:
    head = head_for(task, settings)
    calibration = calibrate(examples.windows, _training_set(examples, settings), fitted.held_out, head)
    return TargetModel(task.target, examples.features, head, fitted.models, calibration)


def assemble(data: TrainingData, record: Record, part: TargetModel) -> Model:
    graph = data.settings.graph.model_copy(update={"threshold_km": record.neighbours.graph.threshold_km})
    history = end_of_record(data.data, task_of(data.settings).lookback(record.timing))
    return Model(
        settings=data.settings.model_copy(update={"graph": graph}),
        layout=data.layout,
        profile=data.profile,
        transforms=record.transforms,
        runs=data.runs,
        history=history.assign(first_report=("station", data.first_report)),
        parts={part.target.name: part},
    )


def _training_set(examples: Examples, settings: Settings) -> TrainingSet:
    samples, background = examples.windows.samples, examples.windows.background
    first_valid_time = samples.valid_time[:, 0]
    return TrainingSet(
        inputs=examples.windows.inputs,
        is_new=background.state == StationState.NEW,
        observed=examples.observed,
        first_guess=background.first_guess,
        residual=examples.residual,
        folds=settings.model.folds,
        time_fold=examples.time_fold,
        station_fold=examples.station_fold,
        distinct_samples=len(np.unique(np.column_stack([samples.issue_time, first_valid_time]), axis=0)),
        days=len(np.unique(first_valid_time.astype("datetime64[D]"))),
    )


def _held_out_rows(
    task: Task, examples: Examples, fitted: Fitted, part: TargetModel, settings: Settings
) -> pd.DataFrame:
    """The cases that the task is scored on, each once. Large sets are thinned by whole samples."""
    windows, is_observed = examples.windows, np.isfinite(examples.observed)
    scored = is_observed & np.isin(windows.background.state, task.scored_states)[..., None]
    if not scored.any():
        scored = is_observed
    kept_share = MOST_HELD_OUT / scored.sum()
    scored[np.random.default_rng(0).random(len(scored)) > kept_share] = False

    cases = sample, station, _ = np.nonzero(scored)
    rows = prediction_rows(
        part,
        settings,
        windows,
        fitted.held_out,
        cases,
        stations=task.record.data["station"].values,
        status=windows.background.state[sample, station],
        other_methods=windows.baselines,
    )
    rows["observed"] = task.transform.rounded(examples.observed[cases])
    return rows.drop_duplicates(list(task.keys), ignore_index=True)


def _chosen(fitted: Fitted, part: TargetModel) -> dict[str, float | int | str]:
    plan = fitted.plan
    linear_weight, network_weight = part.calibration.stage_weights[StationState.REPORTING]
    return {
        "device": fitted.device,
        "epochs": round(plan.steps / plan.steps_per_epoch, 2),
        "batch_size": plan.batch_size,
        "learning_rate": plan.learning_rate,
        "subgraph_size": plan.subgraph_size,
        "input_noise": round(plan.input_noise, 3),
        "inputs": fitted.models.shape.inputs,
        "linear_weight": float(linear_weight),
        "network_weight": float(network_weight),
    }
