"""Test error against CPU seconds of fitting, for stationgcn and five peers. Exits 1 if a target is missed.

docs/peers.md gives the method, and says how to install the peers.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from importlib.util import module_from_spec, spec_from_file_location
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import fit_stationgcn
import numpy as np
import pandas as pd
import yaml
from problem import Problem
from results import OURS, Point, compare, plot

from stationgcn.config.settings import Settings
from stationgcn.model.preparation import link, prepare
from stationgcn.read.tables import check_tables


@dataclass(frozen=True)
class Peer:
    worker: str
    budget: float  # CPU seconds a case
    target: int  # how many times as fast stationgcn must be


PEERS = {
    "STID": Peer("fit_tsl.py", 40, 2),
    "LightGBM": Peer("fit_lightgbm.py", 60, 2),
    "NHITS": Peer("fit_neuralforecast.py", 90, 2),
    "A3T-GCN": Peer("fit_geometric_temporal.py", 100, 20),
    "Graph WaveNet": Peer("fit_tsl.py", 200, 20),
}
CASES = ("ireland-temperature", "beijing-forecast")


class Case:
    """One case of the bench, with the bench's own fold and scores."""

    def __init__(self, bench: ModuleType, folder: Path, name: str) -> None:
        case = yaml.safe_load((folder / "cases.yml").read_text())[name]
        (self.fold,) = bench.folds(case, bench.load(folder / "data" / case["data"]))
        self.bench, self.name, self.score, self.step = bench, name, case["score"], pd.Timedelta(case["step"])
        self.project: dict[str, Any] = case["project"] | {"quantiles": bench.LEVELS}

    def run_peer(self, name: str, python: Path, budget: float) -> Iterator[Point]:
        problem, cells = self._as_arrays()
        with TemporaryDirectory() as scratch:
            source, result = Path(scratch, "problem.npz"), Path(scratch, "result.npz")
            np.savez(source, **asdict(problem))
            worker = Path(__file__).with_name(PEERS[name].worker)
            subprocess.run([python, worker, name, str(budget), source, result], check=True)
            with np.load(result) as curve:
                for seconds, forecasts in zip(curve["seconds"], curve["forecasts"], strict=True):
                    yield self._point(name, "", seconds, self.fold.truth.assign(value=forecasts[cells]))

    def run_ours(self) -> Iterator[Point]:
        fold = self.fold
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            results = fresh.submit(fit_stationgcn.fit, self.project, fold.train, fold.predict, fold.start)
        for setting, (seconds, predictions) in results.result().items():
            yield self._point(OURS, setting, seconds, self.bench.pair(fold.truth, predictions))

    def _point(self, model: str, setting: str, seconds: float, pairs: pd.DataFrame) -> Point:
        error = self.bench.scores(pairs)[self.score]
        if not np.isfinite(error):
            raise SystemExit(f"{self.name}: {model} left test cases without a forecast")
        return Point(self.name, self.score, model, setting, seconds, error)

    def _as_arrays(self) -> tuple[Problem, tuple[np.ndarray, ...]]:
        """The problem, and where each test case lies in [issue, station, lead]."""
        settings, truth = Settings.parse(self.project), self.fold.truth
        record = prepare(check_tables(**self.fold.train), settings)
        stations = record.data.indexes["station"]
        seen = self.fold.predict["observations"].set_index(["time", "station"])
        names = [settings.target, *seen.columns.drop(settings.target)]
        times = pd.date_range(*seen.index.unique("time").sort_values()[[0, -1]], freq=self.step)
        values = seen[names].reindex(pd.MultiIndex.from_product([times, stations])).to_numpy(np.float32)
        issues, issue = np.unique(times.get_indexer(truth.issue_time), return_inverse=True)
        lead = ((truth.time - truth.issue_time) // self.step).to_numpy()
        problem = Problem(
            values=values.reshape(len(times), len(stations), -1),
            directions=np.array([settings.variable(name).kind == "direction" for name in names]),
            hours=times.hour.to_numpy(),
            edges=link(record).edges.toarray().astype(np.float32),
            issues=issues,
            horizon=lead.max(),
            score=self.score,
        )
        return problem, (issue, stations.get_indexer(truth.station), lead - 1)


def import_bench(folder: Path) -> ModuleType:
    spec = spec_from_file_location("bench", folder / "run.py")
    assert spec and spec.loader
    bench = module_from_spec(spec)
    spec.loader.exec_module(bench)
    return bench


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the folder with run.py, cases.yml and data")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--python", type=Path, help="the Python of the peers' environment")
    source.add_argument("--reuse", type=Path, help="an earlier run's CSV to take the peers' points from")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--budget", type=float, help="CPU seconds for each peer, in place of its own")
    parser.add_argument("--plot", type=Path, default=Path("peers.png"), help="the points go beside it as CSV")
    args = parser.parse_args()
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
    bench = import_bench(args.bench)
    cases = [Case(bench, args.bench, name) for name in args.cases]
    runs = [
        case.run_peer(name, args.python, args.budget or PEERS[name].budget)
        for case in cases
        for name in args.peers
        if args.python
    ]
    earlier = map(Point._make, pd.read_csv(args.reuse).to_numpy()) if args.reuse else ()
    points = [point for point in earlier if point.case in args.cases and point.model in args.peers]
    for run in runs + [case.run_ours() for case in cases]:
        points += run
        print(f"{points[-1].case}: {points[-1].model} done", file=sys.stderr)
        curves = pd.DataFrame(points)
        curves.to_csv(args.plot.with_suffix(".csv"), index=False)
    plot(curves, args.plot)
    table = compare(curves, {name: peer.target for name, peer in PEERS.items()})
    for shown in (curves[curves.model == OURS].drop(columns="model"), table):
        print(shown.to_string(index=False, float_format="{:.3f}".format), end="\n\n")
    return int(not table.holds.all())


if __name__ == "__main__":
    sys.exit(main())
