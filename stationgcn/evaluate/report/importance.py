"""Which inputs a model leans on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from stationgcn.features.neighbours import Neighbours
from stationgcn.graph.regions import excerpt
from stationgcn.model.model import Model
from stationgcn.network.ensemble import Patch, limited_threads
from stationgcn.tasks.hiding import hide_gaps
from stationgcn.tasks.registry import TASKS
from stationgcn.tasks.windows import Windows

MOST_STATIONS = 200
MOST_STEPS = 1500
MOST_SAMPLES = 64
ROWS = 2000  # stations × samples


def importance(model: Model) -> pd.Series:
    """How far predictions move when one feature is shuffled between times and stations, largest first.

    The root mean square move, as a share of what the model usually adds to its first guess, on windows from
    the end of the training data. It measures reliance, not benefit. Empty if the model adds nothing.
    """
    rng, graph = np.random.default_rng(0), model.graph
    anchors = np.flatnonzero(graph.anchors)
    distance = np.linalg.norm(graph.points[anchors] - np.median(graph.points[anchors], axis=0), axis=1)
    district = np.sort(anchors[distance.argsort()[:MOST_STATIONS]])
    local = replace(model, history=model.history.isel(station=district, time=slice(-MOST_STEPS, None)))
    whole = excerpt(local.graph.adjacency, np.arange(len(district)), rim=0)
    patch = Patch.of(whole, local.graph, model.ensemble.members, torch.device("cpu"))
    patch = replace(patch, identity=torch.from_numpy(np.cumsum(graph.anchors)[district]))

    with limited_threads(1):
        windows = _windows(local, rng)
        if windows is None:
            return pd.Series(dtype=float)

        def added(inputs: np.ndarray) -> np.ndarray:
            outputs = model.ensemble.predict(inputs, windows.standing, [patch])
            linear, network = np.moveaxis(model.calibration.weights[windows.standing], -1, 0)[..., None]
            return (linear * outputs.linear + network * outputs.network)[windows.wanted]

        inputs = np.ascontiguousarray(windows.inputs())
        usual, moves = added(inputs), {}
        shuffled = inputs[rng.permutation(len(inputs))][:, rng.permutation(len(district))]
        feature = np.repeat(np.arange(len(model.widths)), list(model.widths.values()))
        for number, name in enumerate(model.widths if usual.any() else ()):
            move = added(np.where(feature == number, shuffled, inputs)) - usual
            moves[name] = np.linalg.norm(move) / np.linalg.norm(usual)
    return pd.Series(moves, dtype=float).sort_values(ascending=False)


def _windows(model: Model, rng: np.random.Generator) -> Windows | None:
    """From the last quarter of the history, so that each has a past to read."""
    data, basis, kind = model.history, model.basis, TASKS[model.settings.task]
    if kind.looks_ahead:
        missing = data["rejected"].values | np.isnan(data["observed"].values)
        target = basis.layout.variables.index(model.settings.target)
        if missing[target].all():
            return None
        hidden = hide_gaps(missing, target, basis.steps(model.settings.window), rng)
        data = data.assign(rejected=data["rejected"] | hidden)
    task = kind(data, basis, Neighbours(model.graph))
    samples = task.samples()
    late = np.arange(len(samples) * 3 // 4, len(samples))
    chosen = np.sort(rng.permutation(late)[: min(ROWS // data.sizes["station"], MOST_SAMPLES)])
    return task.cut(samples[chosen]) if len(chosen) else None
