"""Score the library on real data over several seeds, in one process.

    python benchmarks/accuracy.py BENCH [CASE ...] [--seeds 0 1 2] [--set SECTION.KEY=VALUE ...]

BENCH holds the data, `cases.yml`, and the `run.py` that defines folds and scores. That script scores the
commands, and gives the same figures for one seed.
"""

import argparse
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from stationgcn.config.settings import Settings
from stationgcn.model.training import train
from stationgcn.read.tables import check_tables


def settings_of(case: dict[str, Any], levels: list[float], overrides: list[str]) -> Settings:
    keys = case["project"] | {"quantiles": levels}
    keys["delay"] = keys.pop("observations", {}).get("delay")
    for override in overrides:
        name, value = override.split("=")
        section, key = name.split(".")
        keys[section] = keys.get(section, {}) | {key: yaml.safe_load(value)}
    return Settings.parse(keys)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    bench = runpy.run_path(str(options.bench / "run.py"))
    cases = yaml.safe_load((options.bench / "cases.yml").read_text())
    for name in options.cases or cases:
        case, results = cases[name], []
        for seed in options.seeds:
            settings = settings_of(case, bench["LEVELS"], [*options.set, f"training.seed={seed}"])

            def predict(fold: Any, settings: Settings = settings) -> pd.DataFrame:
                model = train(check_tables(**fold.train), settings).model
                return model.predict_tables(check_tables(**fold.predict), fold.start)

            results.append(bench["evaluate"](case, options.bench / "data", predict))
        scores, cover = (np.array([result[key] for result in results]) for key in (case["score"], "cover90"))
        print(
            f"{name:22} {case['score']} {scores.mean():.3f} ({scores.min():.3f} to {scores.max():.3f})"
            f"  90% interval holds {cover.min():.3f} to {cover.max():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
