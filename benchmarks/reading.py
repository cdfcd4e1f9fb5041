"""Time reading and checking a large CSV beside a bare `pandas.read_csv`, and measure the peak memory.

    python benchmarks/reading.py [ROWS]

Each side runs in a process of its own. Times are CPU seconds, without imports, and the best of three.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from stationgcn.config.project import load_project
from stationgcn.data.simulation import simulate
from stationgcn.model.preparation import prepare
from stationgcn.read.sources import read_tables

STATIONS = 1000
PROJECT = (
    "{name: large, task: fill, target: temperature, stations: stations.csv, observations: observations.csv}"
)


def write(folder: Path, rows: int) -> None:
    """Hourly observations of five variables."""
    tables = simulate(STATIONS, rows // STATIONS, step="1h", leads=0, outages=0)
    assert tables.stations is not None and tables.observations is not None
    tables.stations.to_csv(folder / "stations.csv", index=False)
    table = pa.Table.from_pandas(tables.observations.astype({"time": "datetime64[s]"}))
    csv.write_csv(table, folder / "observations.csv", csv.WriteOptions(quoting_style="none"))
    (folder / "stationgcn.yml").write_text(PROJECT)


def bare(folder: Path) -> None:
    pd.read_csv(folder / "observations.csv", parse_dates=["time"])


def checked(folder: Path) -> None:
    read_tables(load_project(folder / "stationgcn.yml"))


def screened(folder: Path) -> None:
    project = load_project(folder / "stationgcn.yml")
    prepare(read_tables(project), project.settings)


def measure(job: Callable[[Path], None], folder: Path) -> tuple[float, float]:
    """CPU seconds, and the peak of the process in GiB."""
    start = time.process_time()
    job(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / 2 ** (30 if sys.platform == "darwin" else 20)


def main(rows: int) -> None:
    jobs = {"pandas.read_csv": bare, "read and checked": checked, "also gridded and screened": screened}
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as scratch, pool:
        pool.submit(write, folder := Path(scratch), rows).result()
        print(f"{rows:,} rows, {(folder / 'observations.csv').stat().st_size / 1e6:.0f} MB")
        results = {
            name: min(pool.submit(measure, job, folder).result() for _ in range(3))
            for name, job in jobs.items()
        }
    for name, (seconds, peak) in results.items():
        print(f"{name:26} {seconds:5.1f} s  {seconds / results['pandas.read_csv'][0]:.2f}×  {peak:.2f} GiB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
