"""A model on disk: `model.json` and `arrays.npz`, with no pickle."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.distributions.calibration import Calibration
from stationgcn.model.model import Model
from stationgcn.network.ensemble import Ensemble
from stationgcn.network.gcn import Shape
from stationgcn.tasks.basis import Basis

FORMAT_VERSION = 1


def save(model: Model, folder: str | Path) -> None:
    """The folder appears whole or not at all. One that already holds files is refused."""
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; remove it or choose another name")
    history = model.history.assign_coords(station=model.history["station"].values.astype(str))
    description = {
        "format_version": FORMAT_VERSION,
        "version": model.version,
        "basis": model.basis.model_dump(mode="json"),
        "shape": asdict(model.ensemble.shape),
        "widths": model.widths,
        "history": {name: values.dims for name, values in history.variables.items()},
    }
    groups: dict[str, dict[str, np.ndarray]] = {
        "ensemble": {name: values.numpy() for name, values in model.ensemble.state_dict().items()},
        "calibration": asdict(model.calibration),
        "history": {str(name): values.values for name, values in history.variables.items()},
    }
    arrays = {
        f"{group}/{name}": values for group, members in groups.items() for name, values in members.items()
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".saving-") as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        (draft / "model.json").write_text(json.dumps(description, indent=1))
        np.savez(draft / "arrays.npz", allow_pickle=False, **arrays)
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)


def load(folder: str | Path) -> Model:
    """Read a folder written by `Model.save`."""
    file = Path(folder, "model.json")
    if not file.is_file():
        raise InputError(f"{folder}: no model.json here; name the folder of a saved model")
    description = json.loads(file.read_text())
    if (found := description.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{folder}: the model has format {found}, and this stationgcn reads {FORMAT_VERSION}; upgrade it"
        )
    groups: dict[str, dict[str, np.ndarray]] = {}
    with np.load(file.with_name("arrays.npz"), allow_pickle=False) as arrays:
        for key, values in arrays.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = values
    basis = Basis.parse(description["basis"], origin=str(file))
    with torch.random.fork_rng(devices=[]):
        ensemble = Ensemble(Shape(**description["shape"]), basis.settings.model)
    ensemble.load_state_dict({name: torch.from_numpy(values) for name, values in groups["ensemble"].items()})
    groups["history"]["station"] = groups["history"]["station"].astype(object)
    history = xr.Dataset(
        {name: (axes, groups["history"][name]) for name, axes in description["history"].items()}
    )
    calibration = Calibration(**groups["calibration"])
    return Model(basis, ensemble, calibration, history, description["widths"], description["version"])
