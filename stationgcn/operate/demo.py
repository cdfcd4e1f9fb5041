"""The simulated project that `stationgcn demo` writes.

A ledger of checksums tells the demo's own files from the user's, so that it never replaces the latter.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES
from stationgcn.data.simulation import simulate

STATIONS = 20  # enough for neighbours to matter, and few enough to train in seconds
A_YEAR_OF_RUNS: dict[str, Any] = {"steps": 365}  # so that every season's bias is seen
A_MONTH_OF_HOURS: dict[str, Any] = {"steps": 30 * 24, "step": "1h", "leads": 0}
WEATHER = {"correct": A_YEAR_OF_RUNS, "forecast": A_MONTH_OF_HOURS, "fill": A_MONTH_OF_HOURS}

PROJECT_FILE = "stationgcn.yml"
PREDICTIONS = "predictions.csv"
PROJECT = """\
# A simulated network, written by `stationgcn demo`.
name: demo-{task}
task: {task}
target: temperature
stations: stations.csv
observations: observations.csv
{own_lines}
variables:
  rain: {{kind: precipitation}}
  wind_direction: {{kind: direction}}
  wind_speed: {{min: 0}}
  humidity: {{min: 0, max: 100}}
schedule:  # for `stationgcn schedule`; cron, UTC
  train: "0 3 * * 1"
  predict: "15 * * * *"
  verify: "30 6 * * *"
"""
OWN_LINES = {
    "correct": "forecasts: forecasts.csv\nthresholds: [0]  # adds the chance of exceeding each",
    "forecast": "horizon: 6h",
    "fill": "quantiles: [0.05, 0.5, 0.95]",
}


def write_demo(folder: Path, task: str) -> Path:
    """Write the tables and the project file for `task`, and return the project file's path.

    Nothing is written if the demo would replace a file that it did not write, or that has been edited.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the demo")
    texts = _simulated_files(task)
    checksums = _own_checksums(folder)
    for name in [*texts, PREDICTIONS]:
        file = folder / name
        if file.exists() and _checksum(file) != checksums.get(name):
            raise InputError(f"{file} is not the demo's own; name another folder: `stationgcn demo DIR`")
    _ledger(folder).parent.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    record_as_own(folder, texts)
    return folder / PROJECT_FILE


def record_as_own(folder: Path, names: Iterable[str]) -> None:
    """Let a later demo replace these files, as long as they stay as they are now."""
    checksums = _own_checksums(folder) | {name: _checksum(folder / name) for name in names}
    _ledger(folder).write_text(json.dumps(checksums, indent=1))


def _simulated_files(task: str) -> dict[str, str]:
    """Each file's text, by its name."""
    tables = simulate(STATIONS, **WEATHER[task])
    texts = {
        f"{name}.csv": table.to_csv(index=False, lineterminator="\n")
        for name, table in vars(tables).items()
        if name in SOURCES and table is not None
    }
    texts[PROJECT_FILE] = PROJECT.format(task=task, own_lines=OWN_LINES[task])
    return texts


def _own_checksums(folder: Path) -> dict[str, str]:
    ledger = _ledger(folder)
    return json.loads(ledger.read_text()) if ledger.exists() else {}


def _ledger(folder: Path) -> Path:
    return folder / ".stationgcn" / "demo.json"


def _checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
