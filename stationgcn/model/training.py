"""The stages of training, one function each, and the notebook's `fit`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.data.history import recent
from stationgcn.distributions.calibration import Calibration, calibrate
from stationgcn.graph.stations import Graph
from stationgcn.model.model import Model
from stationgcn.model.predictions import column_names, to_frame
from stationgcn.model.preparation import Record, link, prepare, settle
from stationgcn.network.devices import select_device
from stationgcn.network.ensemble import Outputs, limited_threads
from stationgcn.network.trainer import Fitted, Progress, fit_ensemble
from stationgcn.read.tables import Tables, check_tables
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.examples import Examples, draw_examples
from stationgcn.tasks.windows import Standing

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


def train(tables: Tables, settings: Settings, progress: Progress | None = None) -> Training:
    """All stages in turn."""
    select_device(settings.training.device)
    record = prepare(tables, settings)
    graph = link(record)
    basis = settle(record, graph)
    examples = cut_windows(record, graph, basis)
    fitted = fit_network(examples, graph, basis, progress)
    return assemble(record, basis, examples, fitted)


def cut_windows(record: Record, graph: Graph, basis: Basis) -> Examples:
    with limited_threads(basis.settings.training.threads):
        return draw_examples(record.data, basis, graph)


def fit_network(examples: Examples, graph: Graph, basis: Basis, progress: Progress | None = None) -> Fitted:
    with limited_threads(basis.settings.training.threads):
        return fit_ensemble(examples, graph, basis, progress)


def assemble(record: Record, basis: Basis, examples: Examples, fitted: Fitted) -> Training:
    """Calibrate on the held-out errors, and put the model together."""
    with limited_threads(basis.settings.training.threads):
        calibration = calibrate(examples, fitted, basis)
    known, times = np.isfinite(record.accepted(basis.settings.target)), record.data["time"].values
    first_report = np.where(known.any(axis=0), times[known.argmax(axis=0)], np.datetime64("NaT", "s"))
    history = recent(record.data, basis).assign(first_report=("station", first_report))
    model = Model(basis, fitted.ensemble, calibration, history, examples.widths)
    plan, (linear, network) = fitted.plan, calibration.weights[Standing.REPORTING]
    chosen: dict[str, float | int | str] = {
        "device": fitted.device,
        "epochs": round(plan.steps / plan.steps_per_epoch, 2),
        "batch_size": plan.batch_size,
        "learning_rate": plan.learning_rate,
        "subgraph_size": plan.subgraph_size,
        "input_noise": round(plan.input_noise, 3),
        "inputs": fitted.ensemble.shape.inputs,
        "linear_weight": float(linear),
        "network_weight": float(network),
    }
    held_out = _held_out(examples, fitted.held_out, calibration, basis, record.data["station"].values)
    return Training(model, held_out, fitted.curves, chosen, tuple(record.data.attrs.get("notes", ())))


def _held_out(
    examples: Examples, outputs: Outputs, calibration: Calibration, basis: Basis, stations: np.ndarray
) -> pd.DataFrame:
    """The cases of stations with a record, each once. Large sets are thinned by whole samples."""
    cases = np.isfinite(examples.observed) & (examples.standing != Standing.UNSEEN)[..., None]
    if basis.settings.task != "fill":  # nearly all stale cases are stations hidden for training
        cases &= (examples.standing == Standing.REPORTING)[..., None]
    if not cases.any():
        cases = np.isfinite(examples.observed)
    cases[np.random.default_rng(0).random(len(cases)) * cases.sum() > MOST_HELD_OUT] = False
    at = np.nonzero(cases)
    numbers = calibration.numbers(examples, outputs, at, basis)
    rows = to_frame(examples.samples, stations, at, numbers, examples.standing[at[:2]])
    rows = rows[column_names(basis.settings, tuple(examples.baselines))]
    keys = [key for key in ("station", "issue_time", "time") if key in rows]
    return rows.assign(observed=basis.scale.rounded(examples.observed[at])).drop_duplicates(
        keys, ignore_index=True
    )
