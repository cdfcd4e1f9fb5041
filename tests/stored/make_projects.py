"""Store what a release's users have: `python tests/stored/make_projects.py FOLDER`, with that release.

It trains small projects on simulated weather in the new `FOLDER`, and packs them with their MLflow store,
exported models, archives and predictions as `projects.tar.xz`. Put that in `format-N` when format N is
released. Never make it again: it proves that what users stored then still gives its numbers.
"""

import os
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import stationgcn
from stationgcn.config.project import load_project
from stationgcn.flows.predict import predict
from stationgcn.flows.server import prefect_server
from stationgcn.flows.train import train
from stationgcn.tracking.registry import find_model, register
from stationgcn.tracking.runs import start_run
from stationgcn.tracking.store import open_store

WEATHER = {
    "hourly": {"steps": 500, "step": "1h", "leads": 8, "issue_every": 6, "members": 3},
    "six-hourly": {"steps": 400, "step": "6h", "leads": 3, "issue_every": 2},
    "seasons": {"steps": 640, "step": "1D", "leads": 1},
}
VARIABLES = {
    "rain": {"kind": "precipitation"},
    "wind_direction": {"kind": "direction"},
    "wind_speed": {"min": 0},
    "humidity": {"min": 0, "max": 100},
}
FUNET = {"kind": "funet"}
PROJECTS = {  # name: the weather, and the keys of the project file
    "correct-members": ("hourly", {"task": "correct", "target": "temperature", "thresholds": [5]}),
    "correct-rain": ("seasons", {"task": "correct", "target": "rain", "thresholds": [0, 2]}),
    "correct-direction": (
        "six-hourly",
        {"task": "correct", "target": "wind_direction", "model": FUNET | {"fusion": "add", "loss": "mae"}},
    ),
    "forecast-funet": (
        "hourly",
        {
            "task": "forecast",
            "target": "temperature",
            "horizon": "7h",
            "window": "2d",
            "model": FUNET | {"loss": "crps"},
        },
    ),
    "forecast-direction": ("six-hourly", {"task": "forecast", "target": "wind_direction", "horizon": "12h"}),
    "forecast-rain": (
        "seasons",
        {"task": "forecast", "target": "rain", "horizon": "1d", "model": {"loss": "mse"}, "thresholds": [0]},
    ),
    "fill-funet": (
        "hourly",
        {
            "task": "fill",
            "target": "humidity",
            "thresholds": [80, 100],
            "model": FUNET | {"fusion": "multiply", "activation": "gelu", "loss": "mae"},
        },
    ),
    "fill-direction": ("six-hourly", {"task": "fill", "target": "wind_direction"}),
    "fill-rain": ("seasons", {"task": "fill", "target": "rain", "model": {"activation": "relu"}}),
}
LATER_STEPS = 60  # that follow the training
ARCHIVED = "correct-members"  # this project also has an archive, and a second version to roll back from


def simulated(weather):
    """The tables of training and of later on, when there is a new site, an outage and a wild run."""
    tables = stationgcn.simulate(9, seed=1, **WEATHER[weather])
    sites = tables.stations.assign(roughness=np.linspace(0.1, 0.9, 9).round(1))
    seen, runs = tables.observations.copy(), tables.forecasts.copy()
    times = np.sort(seen["time"].unique())[-LATER_STEPS:]
    seen = seen[seen["station"] != "S9"]
    past = {
        "stations": sites[sites["station"] != "S9"],
        "observations": seen[seen["time"] < times[0]],
        "forecasts": runs[(runs["issue_time"] < times[0]) & (runs["station"] != "S9")],
    }
    seen = seen[~((seen["station"] == "S2") & (seen["time"] > times[3]))]
    seen = seen[~seen["time"].between(times[20], times[29])]
    seen.loc[seen["time"] == times[40], "wind_speed"] *= 6
    seen.loc[(seen["time"] == times[45]) & (seen["station"] == "S4"), ["humidity", "rain"]] = -7
    seen.loc[(seen["time"] == times[50]) & (seen["station"] != "S5"), "rain"] = 40
    runs = runs[~runs["issue_time"].between(times[33], times[44])]
    runs.loc[runs["station"] == "S3", "cloud"] += 0.9 * (runs["issue_time"] > times[10])
    return past, {"stations": sites, "observations": seen, "forecasts": runs}, pd.Timestamp(times[0])


def write(tables, folder):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def store_project(name, weather, keys):
    past, later, start = simulated(weather)
    file = Path(f"{name}.yml")
    project = {"name": name, **keys, "variables": VARIABLES, "training": {"epochs": 25, "input_noise": 0.2}}
    project |= {table: f"{weather}/{table}.parquet" for table in past}
    project["forecasts"] = {"path": project["forecasts"], "delay": "1h" if weather == "hourly" else "0h"}
    project["model"] = {"hidden": 8, "members": 2} | keys.get("model", {})
    file.write_text(yaml.safe_dump(project, sort_keys=False))

    write(past, Path(weather))
    train(file)
    if name == ARCHIVED:
        train(file)
    write(later, Path(weather))
    if name == ARCHIVED:
        predict(file)
    find_model(load_project(file)).save(f"exported/{name}")
    rows = predict(file, start=start.isoformat()).rows
    rows.to_parquet(f"predictions/{name}.parquet", index=False)
    print(name, rows["status"].value_counts().to_dict())


def register_plain_folders():
    """The models that lie beside the packed projects, as `daily-TASK`."""
    for folder in sorted(Path(__file__).parent.glob("format-*/*/model")):
        store = open_store(load_project(f"{ARCHIVED}.yml", [f"name=daily-{folder.parent.name}"]))
        with start_run(store, "train") as run:
            register(run, stationgcn.load(folder))


def pack():
    def wanted(entry):
        needless = entry.name.endswith(("report.html", "loss.png", ".lock", ".pyc"))
        entry.uname = entry.gname = ""
        return None if needless else entry

    with tarfile.open("projects.tar.xz", "w:xz", preset=9) as packed:
        packed.add(".", filter=wanted)


if __name__ == "__main__":
    Path(sys.argv[1], "predictions").mkdir(parents=True)
    os.chdir(sys.argv[1])
    with prefect_server():
        for name, (weather, keys) in PROJECTS.items():
            store_project(name, weather, keys)
    register_plain_folders()
    pack()
