"""Time one backtest on a Dask cluster of one single-threaded worker, and on one of two.

    python benchmarks/workers.py [REPEATS]

The data are simulated. Times are wall seconds of the whole flow, from reading to the logged report, on
workers that have already imported the package; each is the best of REPEATS. It needs two idle cores.
"""

import os
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml
from distributed import Client, LocalCluster

from stationgcn.config.project import SOURCES
from stationgcn.data.simulation import simulate

TARGET = 1.6
FOLDS = {"start": "2024-07-01", "every": "46d"}  # four


def write_project(folder: Path) -> Path:
    tables, project = simulate(20, 365), {"name": "workers", "task": "correct", "target": "temperature"}
    for name in SOURCES:
        getattr(tables, name).to_parquet(folder / f"{name}.parquet")
        project[name] = f"{name}.parquet"
    (folder / "stationgcn.yml").write_text(yaml.safe_dump(project))
    return folder / "stationgcn.yml"


def import_flows() -> None:
    import_module("stationgcn.flows.backtest")


def timed(project: Path, workers: int, repeats: int) -> tuple[float, pd.DataFrame]:
    from stationgcn.flows.backtest import backtest
    from stationgcn.flows.tune import tune

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as cluster:
        with Client(cluster) as client:
            client.run(import_flows)
        address, times = cluster.scheduler_address, []
        tune(project, ["training.epochs=1"], trials=workers, cluster=address)  # creates the stores
        for _ in range(repeats):
            started = time.perf_counter()
            cases = backtest(project, **FOLDS, cluster=address).cases
            times.append(time.perf_counter() - started)
    return min(times), cases


def main(repeats: int = 1) -> int:
    with TemporaryDirectory() as scratch:
        os.environ |= {
            "PREFECT_HOME": scratch,
            "PREFECT_API_URL": "",
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
            "MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/mlflow.db",
            "MLFLOW_LOGGING_LEVEL": "ERROR",
        }
        from stationgcn.flows.server import prefect_server  # Prefect reads its settings on import

        project = write_project(Path(scratch))
        with prefect_server():
            (one, expected), (two, cases) = (timed(project, workers, repeats) for workers in (1, 2))
    pd.testing.assert_frame_equal(cases, expected, check_exact=True)
    print(f"one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast (target {TARGET})")
    print(f"All {len(cases):,} cases are identical.")
    return int(one / two < TARGET)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
