"""A model on disk: `model.json` and `arrays.npz`, with no pickle.

The arrays are named `history/NAME`, `parts/NUMBER/weights/NAME` and `parts/NUMBER/calibration/NAME`.
"""

import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import Section
from stationgcn.config.settings import Settings
from stationgcn.data.layout import Layout
from stationgcn.data.profile import Profile
from stationgcn.data.transform import Transforms
from stationgcn.distributions.calibration import Calibration
from stationgcn.features.catalogue import ChosenFeature
from stationgcn.features.timing import RunSchedule
from stationgcn.model.atomic import atomic_write
from stationgcn.model.migrations import MIGRATIONS, Arrays
from stationgcn.tasks.target import Target

FORMAT_VERSION = 2


class PartDescription(Section):
    target: Target
    head: Literal["logistic"]
    features: tuple[ChosenFeature, ...]


class Description(Section):
    """`model.json`, but for `format_version` and the axes of the history."""

    version: str
    settings: Settings
    layout: Layout
    profile: Profile
    transforms: Transforms
    runs: RunSchedule
    parts: tuple[PartDescription, ...]


@dataclass(frozen=True)
class PartArrays:
    weights: dict[str, torch.Tensor]
    calibration: Calibration


@dataclass(frozen=True)
class StoredModel:
    description: Description
    history: xr.Dataset
    parts: list[PartArrays]


def write(model: StoredModel, folder: str | Path) -> None:
    """The folder appears whole or not at all. One that already holds files is refused."""
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; remove it or choose another name")
    history = model.history.assign_coords(station=model.history["station"].values.astype(str))
    description = {
        "format_version": FORMAT_VERSION,
        **model.description.model_dump(mode="json"),
        "history": {name: values.dims for name, values in history.variables.items()},
    }
    arrays = {f"history/{name}": values.values for name, values in history.variables.items()}
    for number, part in enumerate(model.parts):
        arrays |= {f"parts/{number}/weights/{name}": values.numpy() for name, values in part.weights.items()}
        arrays |= {f"parts/{number}/calibration/{name}": v for name, v in asdict(part.calibration).items()}

    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(folder) as draft:
        draft.mkdir()
        (draft / "model.json").write_text(json.dumps(description, indent=1))
        np.savez(draft / "arrays.npz", allow_pickle=False, **arrays)
        if folder.exists():
            folder.rmdir()


def read(folder: str | Path) -> StoredModel:
    """Read a folder of this or any earlier format. The files are left as they are."""
    file = Path(folder, "model.json")
    if not file.is_file():
        raise InputError(f"{folder}: no model.json here; name the folder of a saved model")
    try:
        return _read(file)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, FileNotFoundError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: the model is damaged ({error!r}); restore it, or train again") from None


def _read(file: Path) -> StoredModel:
    values = dict(json.loads(file.read_text()))
    found = values.pop("format_version", None)
    if found not in range(1, FORMAT_VERSION + 1):
        reads = f"this stationgcn reads up to {FORMAT_VERSION}"
        raise InputError(f"{file.parent}: the model has format {found}, and {reads}; upgrade it")
    with np.load(file.with_name("arrays.npz"), allow_pickle=False) as stored:
        arrays = dict(stored)
    for version in range(found, FORMAT_VERSION):
        values, arrays = MIGRATIONS[version](values, arrays)

    history = _under(arrays, "history/")
    history["station"] = history["station"].astype(object)
    variables = {name: (axes, history[name]) for name, axes in values.pop("history").items()}
    description = Description.parse(values, origin=str(file))
    parts = []
    for number in range(len(description.parts)):
        weights = _under(arrays, f"parts/{number}/weights/")
        calibration = Calibration(**_under(arrays, f"parts/{number}/calibration/"))
        parts.append(PartArrays({name: torch.from_numpy(v) for name, v in weights.items()}, calibration))
    return StoredModel(description, xr.Dataset(variables), parts)


def _under(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
