"""`stationgcn demo`"""

import hashlib
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from stationgcn.commands.terminal import progress_bar, say
from stationgcn.config.errors import InputError
from stationgcn.config.project import SOURCES
from stationgcn.flows.server import prefect_server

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
OUTPUT = "predictions.csv"


def run(folder: str, overrides: Sequence[str], task: str) -> None:
    place = Path(folder)
    if place.exists() and not place.is_dir():
        raise InputError(f"{place} is a file; name a folder for the demo")
    file = str(place / "stationgcn.yml")
    with prefect_server():
        with progress_bar("Training") as advance:
            _write(place, _simulated_files(task))
            from stationgcn.flows.predict import predict
            from stationgcn.flows.train import PROGRESS, train

            PROGRESS.set(advance)
            trained = train(file, overrides)
            predicted = predict(file, overrides, output=str(place / OUTPUT))
            _remember(place, [OUTPUT])
        say(trained.summary, "", predicted.summary, "", f"Next: stationgcn ui {shlex.quote(file)}")


def _simulated_files(task: str) -> dict[str, str]:
    from stationgcn.data.simulation import simulate

    tables = simulate(20, 365) if task == "correct" else simulate(20, 30 * 24, step="1h", leads=0)
    files = {
        f"{name}.csv": table.to_csv(index=False, lineterminator="\n")
        for name, table in vars(tables).items()
        if name in SOURCES and table is not None
    }
    return files | {"stationgcn.yml": PROJECT.format(task=task, own_lines=OWN_LINES[task])}


def _write(folder: Path, files: dict[str, str]) -> None:
    """Write all files, or none if one would replace what the demo did not write, or what has been edited."""
    ours = _remembered(folder)
    for name in [*files, OUTPUT]:
        if (folder / name).exists() and _digest(folder / name) != ours.get(name):
            raise InputError(
                f"{folder / name} is not the demo's own; name another folder: `stationgcn demo DIR`"
            )
    _ledger(folder).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    _remember(folder, list(files))


def _remember(folder: Path, names: list[str]) -> None:
    digests = _remembered(folder) | {name: _digest(folder / name) for name in names}
    _ledger(folder).write_text(json.dumps(digests, indent=1))


def _remembered(folder: Path) -> dict[str, str]:
    return json.loads(_ledger(folder).read_text()) if _ledger(folder).exists() else {}


def _ledger(folder: Path) -> Path:
    return folder / ".stationgcn" / "demo.json"


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
