"""A model in MLflow's format: its own files, a copy of this package and no pickle."""

import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import BAD_REQUEST, MlflowException

import stationgcn
from stationgcn.config.errors import InputError
from stationgcn.model.loading import load
from stationgcn.model.model import Model

DATA = "data/model"  # where MLflow puts the model's own folder
VERSION_FILE = "version.txt"  # written apart, since the registry numbers a model only once it is stored
REQUIRED = (
    "filelock geopy numpy pandas pint pyarrow pydantic pyproj pyyaml scikit-learn scipy threadpoolctl "
    "torch xarray"
)


class RefusedRows(MlflowException, InputError):
    """MLflow's server passes on the message of its own kind of error only."""


@dataclass(frozen=True)
class Pyfunc:
    """It has no signature, which would drop unlisted columns and refuse zoned times and numeric ids."""

    model: Model

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return self.model.predict(pd.DataFrame(rows))
        except InputError as error:
            raise RefusedRows(str(error), BAD_REQUEST) from None

    def get_raw_model(self) -> Model:
        return self.model


def save_pyfunc(model: Model, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, code = Path(scratch, "model"), Path(scratch, "stationgcn")
        model.save(data)
        shutil.copytree(Path(stationgcn.__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            folder,
            loader_module=__name__,
            data_path=str(data),
            code_paths=[str(code)],
            # A local label such as +cpu names a build that no index has.
            pip_requirements=[
                f"{name}=={re.sub(r'[+].*', '', metadata.version(name))}" for name in REQUIRED.split()
            ],
        )


def load_data(folder: Path) -> Model:
    """The model in a pyfunc's `DATA` folder, with its registered version."""
    model, file = load(folder), folder / VERSION_FILE
    return replace(model, version=file.read_text()) if file.exists() else model


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow's entry point."""
    return Pyfunc(load_data(Path(path)))
