"""Store format 1 models whose files are read differently now: `make_readings.py FOLDER`, with that release.

Two were trained on forecasts and observations that did not match. The third is sound, and must go on reading
its files as it did. They are packed, with their projects and predictions, as `readings.tar.xz`.
"""

import os
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import yaml

import stationgcn
from stationgcn.flows.predict import predict
from stationgcn.flows.server import prefect_server
from stationgcn.flows.train import train
from stationgcn.project import load_project
from stationgcn.tracking.registry import find_model


def kelvin():
    tables = stationgcn.simulate(4, 90, leads=1)
    runs = tables.forecasts[["station", "issue_time", "time", "temperature"]]
    runs.assign(temperature=runs["temperature"] + 273.15).to_parquet("forecasts.parquet")
    return tables, {"target": "temperature", "forecasts": "forecasts.parquet"}


def six_hour_rain():
    tables = stationgcn.simulate(4, 24 * 20, step="1h", leads=0)
    totals = tables.observations.pivot(index="time", columns="station", values="rain").rolling(6).sum()
    rows = totals[totals.index.hour.isin([6, 12, 18])].stack().rename("rain").reset_index()
    rows.assign(issue_time=rows["time"].dt.floor("D")).to_parquet("forecasts.parquet")
    keys = {
        "target": "rain",
        "forecasts": "forecasts.parquet",
        "variables": {"rain": {"kind": "precipitation"}},
    }
    return tables, keys


def grid_and_ten_minute_reports():
    tables = stationgcn.simulate(4, 144 * 16, step="10min", leads=0, outages=0.15)
    rng = np.random.default_rng(0)
    axes = {
        "forecast_reference_time": pd.date_range("2024-01-01", periods=16),
        "step": pd.to_timedelta([3, 6, 9], "h"),
        "latitude": np.arange(47, 49.1, 0.5),
        "longitude": np.arange(9, 11.1, 0.5),
    }
    shape = [len(axis) for axis in axes.values()]
    fields = {
        "temperature": (list(axes), rng.normal(3, 2, shape).round(1), {"units": "degC"}),
        "wind_speed": (list(axes), rng.gamma(5, 3, shape).round(1), {"units": "km h-1"}),
    }
    xr.Dataset(fields, axes).to_netcdf("forecasts.nc")
    return tables, {"target": "temperature", "forecasts": "forecasts.nc", "step": "1h"}


def store(write_forecasts):
    tables, keys = write_forecasts()
    tables.stations.to_parquet("stations.parquet")
    tables.observations[["station", "time", keys["target"], "wind_speed"]].to_parquet("observations.parquet")
    project = {"name": "stored", "task": "correct", "model": {"hidden": 4, "members": 2}, **keys}
    project |= {name: f"{name}.parquet" for name in ("stations", "observations")}
    Path("stationgcn.yml").write_text(yaml.safe_dump(project))
    train()
    find_model(load_project("stationgcn.yml")).save("model")
    predict(start="2024-01-10").rows.to_parquet("predictions.parquet", index=False)


if __name__ == "__main__":
    top = Path(sys.argv[1]).resolve()
    makers = kelvin, six_hour_rain, grid_and_ten_minute_reports
    with prefect_server():
        for maker in makers:
            (top / maker.__name__).mkdir(parents=True)
            os.chdir(top / maker.__name__)
            store(maker)
    with tarfile.open(top / "readings.tar.xz", "w:xz") as packed:
        for maker in makers:
            folder = top / maker.__name__
            packed.add(
                folder, folder.name, filter=lambda entry: None if ".stationgcn" in entry.name else entry
            )
