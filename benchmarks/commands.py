"""Time the commands as a user runs them, beside an empty Prefect flow.

    python benchmarks/commands.py [--repeats N]

Prints the least wall and CPU time of N runs, and the largest process. Needs a POSIX system.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from stationgcn import simulate
from stationgcn.tracking import environment  # noqa: F401  (the empty flow must not call home either)

EMPTY_FLOW = "import prefect; prefect.flow(lambda: None, name='empty')()"
PROJECT = """
name: archive
task: correct
target: temperature
stations: stations.parquet
observations: observations.parquet
forecasts: forecasts.parquet
"""


def measure(label: str, words: list[str], folder: Path, repeats: int) -> None:
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{label} failed")
        runs.append((time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    wall, cpu, memory = map(min, zip(*runs, strict=True))
    print(f"{label:44} {wall:6.2f} s {cpu:6.1f} CPU s {memory:6.0f} MiB", flush=True)


def write_archive(folder: Path, days: int) -> None:
    """The last `days` of twenty years at 100 stations, in order of time."""
    tables = simulate(100, 7300, start="2005-01-01")
    assert tables.stations is not None and tables.observations is not None and tables.forecasts is not None
    first = tables.observations["time"].max() - pd.Timedelta(days=days)
    tables.stations.to_parquet(folder / "stations.parquet")
    for name, table in {"observations": tables.observations, "forecasts": tables.forecasts}.items():
        table = table[table["time"] > first].sort_values("time")
        table.to_parquet(folder / f"{name}.parquet", index=False, row_group_size=50_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:  # in a process of its own, since a child's peak memory starts at its parent's
        return write_archive(Path(options.write[0]), int(options.write[1]))
    with tempfile.TemporaryDirectory() as scratch:
        folder, command = Path(scratch), ["-m", "stationgcn"]
        os.environ |= {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_LOGGING_LEVEL": "ERROR"}
        for key in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI"):
            os.environ.pop(key, None)
        measure("--help", [*command, "--help"], folder, options.repeats)
        measure("demo, with no Prefect database yet", [*command, "demo"], folder, 1)
        measure("empty Prefect flow", ["-c", EMPTY_FLOW], folder, options.repeats)
        for name in ("train", "predict", "verify"):
            measure(f"{name}, on the demo's data", [*command, name], folder / "demo", options.repeats)

        (folder / "stationgcn.yml").write_text(PROJECT)
        for years in (1, 20):
            subprocess.run([sys.executable, __file__, "--write", scratch, str(365 * years)], check=True)
            if years == 1:
                measure("train, 100 stations, 1 year", [*command, "train"], folder, 1)
            label = f"predict, 100 stations, {years}-year Parquet"
            measure(label, [*command, "predict"], folder, options.repeats)
    return None


if __name__ == "__main__":
    main()
