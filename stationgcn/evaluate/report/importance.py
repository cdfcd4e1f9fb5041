"""Which inputs a model leans on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from stationgcn.features.catalogue import columns_of
from stationgcn.graph.regions import excerpt
from stationgcn.graph.stations import Graph
from stationgcn.model.model import Model
from stationgcn.network.devices import own_torch_state
from stationgcn.network.regions import RegionTensors
from stationgcn.tasks.windows import Windows

# It is measured on a part of the history that takes a fraction of a second.
MOST_STATIONS = 200
MOST_STEPS = 1500
MOST_SAMPLES = 64
MOST_ROWS = 2000  # stations × samples
LATEST_SHARE = 0.25  # of the history that the samples come from, so that each has a past to read


def importance(model: Model) -> pd.Series:
    """How far predictions move when one feature is shuffled between times and stations, largest first.

    The root mean square move, as a share of what the model usually adds to its first guess, on windows from
    the end of the training data. It measures reliance, not benefit. Empty if the model adds nothing.
    """
    rng, part = np.random.default_rng(0), model.part
    district = _central_stations(model.graph)
    local = replace(model, history=model.history.isel(station=district, time=slice(-MOST_STEPS, None)))
    whole_district = excerpt(local.graph.adjacency, np.arange(len(district)), rim=0)
    region = RegionTensors.of(whole_district, local.graph, model.settings.model.folds)
    region = replace(region, station_number=torch.from_numpy(model.graph.station_numbers[district]))

    with own_torch_state(1):
        if (windows := _windows(local, rng)) is None:
            return pd.Series(dtype=float)
        background = windows.background
        cases = np.nonzero(np.broadcast_to(background.wanted[..., None], background.first_guess.shape))

        def correction(inputs: np.ndarray) -> np.ndarray:
            stages = part.stages(replace(windows, inputs=inputs), [region])
            return part.calibration.correction(stages, background.state, cases)

        inputs = np.ascontiguousarray(windows.inputs)
        shuffled = inputs[rng.permutation(len(inputs))][:, rng.permutation(len(district))]
        usual = correction(inputs)
        if not usual.any():
            return pd.Series(dtype=float)
        moves = {}
        for feature, columns in columns_of(part.features).items():
            changed = inputs.copy()
            changed[..., columns] = shuffled[..., columns]
            moves[feature.label] = np.linalg.norm(correction(changed) - usual) / np.linalg.norm(usual)
    return pd.Series(moves, dtype=float).sort_values(ascending=False)


def _central_stations(graph: Graph) -> np.ndarray:
    trained = np.flatnonzero(graph.trained)
    from_centre = np.linalg.norm(graph.points[trained] - np.median(graph.points[trained], axis=0), axis=1)
    return np.sort(trained[from_centre.argsort()[:MOST_STATIONS]])


def _windows(model: Model, rng: np.random.Generator) -> Windows | None:
    task = model.task_for(model.history, model.part.target)
    if not len(task.observed_times()):
        return None
    task = task.on(task.record.hiding(task.hidden_for_testing(rng)))
    samples = task.samples()
    latest = np.arange(int(len(samples) * (1 - LATEST_SHARE)), len(samples))
    count = min(MOST_ROWS // task.record.station_count, MOST_SAMPLES)
    chosen = np.sort(rng.permutation(latest)[:count])
    return task.cut(samples[chosen], model.part.features) if len(chosen) else None
