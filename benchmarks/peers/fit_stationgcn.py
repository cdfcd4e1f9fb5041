"""stationgcn at a few budgets, set through public settings only."""

import time
from typing import Any

import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.model.training import train
from stationgcn.read.tables import check_tables

Frames = dict[str, pd.DataFrame]

SETTINGS: dict[str, dict[str, Any]] = {
    f"members=2 epochs={epochs}": {"model": {"members": 2}, "training": {"epochs": epochs}}
    for epochs in (0.1, 0.25, 0.5, 1, 2, 4, 8)
} | {"defaults": {}}


def fit(
    project: dict[str, Any], past: Frames, later: Frames, start: pd.Timestamp
) -> dict[str, tuple[float, pd.DataFrame]]:
    """For each setting, the CPU seconds of fitting on `past`, and the forecasts from `start` on."""
    results = {}
    for name in [next(iter(SETTINGS)), *SETTINGS]:  # the first fit triggers imports, so it is repeated
        changed = {section: project.get(section, {}) | keys for section, keys in SETTINGS[name].items()}
        started = time.process_time()
        model = train(check_tables(**past), Settings.parse(project | changed)).model
        results[name] = time.process_time() - started, model.predict_tables(check_tables(**later), start)
    return results
