"""Correct, forecast and fill station data with a graph convolutional network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stationgcn.errors import InputError

if TYPE_CHECKING:
    from stationgcn.model import Model
    from stationgcn.simulation import simulate
    from stationgcn.storage import load
    from stationgcn.training import fit

__all__ = ["InputError", "Model", "fit", "load", "simulate"]

_HOMES = {"Model": "model", "fit": "training", "load": "storage", "simulate": "simulation"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `stationgcn --help` does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stationgcn' has no attribute {name!r}")
    return getattr(import_module(f"stationgcn.{_HOMES[name]}"), name)
