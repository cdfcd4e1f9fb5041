"""Correct, forecast and fill station data with a graph convolutional network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stationgcn.config.errors import InputError

if TYPE_CHECKING:
    from stationgcn.data.simulation import simulate
    from stationgcn.model.loading import load
    from stationgcn.model.model import Model
    from stationgcn.model.training import fit

__all__ = ["InputError", "Model", "fit", "load", "simulate"]

_HOMES = {
    "Model": "model.model",
    "fit": "model.training",
    "load": "model.loading",
    "simulate": "data.simulation",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `stationgcn --help` does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stationgcn' has no attribute {name!r}")
    return getattr(import_module(f"stationgcn.{_HOMES[name]}"), name)
