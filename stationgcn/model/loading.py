"""From a folder to a model, checking that this code gives the inputs that its weights belong to."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.data.history import trained_stations
from stationgcn.model import storage
from stationgcn.model.model import Model
from stationgcn.model.target_model import TargetModel, head_for, untrained_fold_models
from stationgcn.network.devices import own_torch_state


def load(folder: str | Path) -> Model:
    """Read a folder written by `Model.save`, of this or an earlier release."""
    stored = storage.read(folder)
    description = stored.description
    shared = Model(
        settings=description.settings,
        layout=description.layout,
        profile=description.profile,
        transforms=description.transforms,
        runs=description.runs,
        history=stored.history,
        parts={},
        version=description.version,
    )
    try:
        with own_torch_state(shared.settings.training.threads):
            parts = [_part(shared, *both) for both in zip(description.parts, stored.parts, strict=True)]
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    return replace(shared, parts={part.target.name: part for part in parts})


def _part(shared: Model, description: storage.PartDescription, arrays: storage.PartArrays) -> TargetModel:
    task = shared.task_for(_trial_data(shared.history), description.target)
    if (first_guess := description.target.first_guess) not in task.first_guesses:
        mend = "use the release that trained it, or train again"
        raise InputError(f"the model starts from {first_guess!r}, which is unknown here; {mend}")
    task.cut(task.samples()[-1:], description.features)  # refuses unknown names and other widths

    stations = int(trained_stations(shared.history).sum())
    try:
        models = untrained_fold_models(task, description.features, shared.settings, trained_stations=stations)
        models.load_state_dict(arrays.weights)
    except (KeyError, RuntimeError):
        raise InputError("the weights do not fit the model's features; restore it, or train again") from None
    head = head_for(task, shared.settings)
    return TargetModel(description.target, description.features, head, models, arrays.calibration)


def _trial_data(history: xr.Dataset) -> xr.Dataset:
    """One trained station at the last time and run, with nothing missing. Widths do not depend on more."""
    station = np.flatnonzero(trained_stations(history))[:1]
    last = history.isel(station=station, time=slice(-1, None), issue_time=slice(-1, None))
    return last.assign({name: xr.zeros_like(last[name]) for name in ("observed", "rejected", "forecast")})
