"""Time the library on large simulated networks. Each measure runs in a process of its own.

    python benchmarks/scale.py [MEASURE ...]

Trainings are whole `stationgcn train` commands, start-up and tracking included.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import yaml

import stationgcn
from stationgcn.config.settings import GraphSettings, Settings
from stationgcn.graph.stations import link_stations
from stationgcn.model.training import train
from stationgcn.network.devices import own_torch_state, training_precision
from stationgcn.network.layers import Dense
from stationgcn.read.tables import Tables

KINDS = {"rain": {"kind": "precipitation"}, "wind_direction": {"kind": "direction"}}


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def write_project(folder: str, task: str, sizes: dict[str, Any]) -> None:
    tables = stationgcn.simulate(**sizes)
    project = {"name": "scale", "task": task, "target": "temperature", "variables": KINDS}
    for name in ("stations", "observations", "forecasts"):
        if (table := getattr(tables, name)) is not None:
            table.to_parquet(Path(folder, f"{name}.parquet"))
            project[name] = f"{name}.parquet"
    horizon = {"horizon": "24h"} if task == "forecast" else {}
    Path(folder, "stationgcn.yml").write_text(yaml.safe_dump(project | horizon))


def train_command(task: str, **sizes: Any) -> str:
    with tempfile.TemporaryDirectory() as folder:
        writer = torch.multiprocessing.get_context("spawn").Process(
            target=write_project, args=(folder, task, sizes)
        )
        writer.start()  # a child would count this process's peak memory as its own
        writer.join()
        start = time.perf_counter()
        command = subprocess.Popen(
            [sys.executable, "-m", "stationgcn", "train"], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        raise SystemExit("training failed")
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.perf_counter() - start:.0f} s, {cpu:.0f} CPU s, {usage.ru_maxrss / 2**20:.2f} GiB"


def graph(stations: int) -> str:
    sites = np.random.default_rng(0).uniform([35, -10, 0], [60, 30, 1500], (stations, 3))
    return f"{median_seconds(lambda: link_stations(sites, GraphSettings()).adjacency, 3):.1f} s"


def one_issue(stations: int) -> str:
    tables = stationgcn.simulate(stations, 366, leads=1)
    seen, runs = frames(tables)
    today = runs["issue_time"].max()
    past = seen[seen["time"] < today - pd.Timedelta("1D")], runs[runs["issue_time"] < today]
    keys = {"task": "correct", "target": "temperature", "variables": KINDS, "training": {"epochs": 1}}
    model = stationgcn.fit(*past, tables.stations, **keys)
    run = runs[runs["issue_time"] == today]
    both = pd.concat([seen[seen["time"] == today - pd.Timedelta("1D")], run])
    alone, joined = (1000 * median_seconds(lambda rows=rows: model.predict(rows), 9) for rows in (run, both))
    return f"{alone:.0f} ms; with yesterday's observations {joined:.0f} ms"


def frames(tables: Tables) -> tuple[pd.DataFrame, pd.DataFrame]:
    return pd.DataFrame(tables.observations), pd.DataFrame(tables.forecasts)


def step_rate() -> str:
    """Products of dense layers, forward and backward, over the whole time between two checks of the loss."""
    settings = Settings.parse(
        {"task": "forecast", "target": "temperature", "horizon": "12h", "variables": KINDS}
    )
    stations, marks = 25, []
    tables = stationgcn.simulate(stations, 7000, step="1h", leads=0)
    training = train(tables, settings, lambda done, _: marks.append((done, time.perf_counter())))
    layers = training.model.part.fold_models.network
    weights = sum(layer.weight.numel() for layer in layers.modules() if isinstance(layer, Dense))
    # The embedding is multiplied once for all samples, and the inputs need no gradient.
    per_row = 6 * (weights - layers.from_embedding.weight.numel()) - 2 * layers.from_inputs.weight.numel()
    flop = per_row * stations * int(training.chosen["batch_size"])
    steps, seconds = np.subtract(marks[-1], marks[0])
    rate, peaks = flop * steps / seconds / 1e9, []
    with own_torch_state(1):
        for precision in dict.fromkeys([torch.float32, training_precision(torch.device("cpu"))]):
            square = torch.randn(1024, 1024).to(precision)
            peak = 2 * 1024**3 / median_seconds(lambda square=square: square @ square, 20) / 1e9
            peaks.append(f"{rate / peak:.0%} of {peak:.0f} in {precision}")
    return f"{rate:.0f} GFLOP/s; " + ", ".join(peaks)


MEASURES: dict[str, Callable[[], str]] = {
    "correct-1000": lambda: train_command("correct", stations=1000, steps=365, leads=1),
    "correct-10000": lambda: train_command("correct", stations=10_000, steps=365, leads=1),
    "fill-10000": lambda: train_command("fill", stations=10_000, steps=365, leads=0),
    "forecast-500": lambda: train_command("forecast", stations=500, steps=17_520, step="1h", leads=0),
    "graph-100000": lambda: graph(100_000),
    "issue-100": lambda: one_issue(100),
    "issue-10000": lambda: one_issue(10_000),
    "step-rate": step_rate,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(MEASURES)
    if len(names) == 1:
        print(f"{names[0]:14} {MEASURES[names[0]]()}", flush=True)
    else:
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True)
