"""From `init` to predictions, the same weather gives the same numbers however its files are written."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stationgcn import simulate

LATITUDES, LONGITUDES = np.array([47.5, 48.0, 48.5]), np.array([10.0, 10.5])
RUNS, LEADS = pd.date_range("2024-01-02", periods=40), [6, 12, 18, 24]
QUICK = "--set", "training.epochs=3", "--set", "model.hidden=8", "--set", "model.members=2"


@pytest.fixture
def weather(tmp_path, write_grib):
    """A station on each grid point, with hourly reports. Forecasts are in CSV and in GRIB."""
    latitude, longitude = (axis.ravel() for axis in np.meshgrid(LATITUDES, LONGITUDES, indexing="ij"))
    sites = pd.DataFrame({"station": list("ABCDEF"), "latitude": latitude, "longitude": longitude})
    seen = simulate(sites, 24 * 43, step="1h", leads=0, outages=0).observations
    seen = seen[["station", "time", "temperature", "rain"]]
    hourly = seen.pivot(index="time", columns="station")
    valid = (RUNS.values[:, None] + pd.to_timedelta(LEADS, "h").values).ravel()
    rng, shape = np.random.default_rng(0), (len(RUNS), len(LEADS), len(sites))
    # [run, lead, station]
    celsius = (hourly["temperature"].loc[valid].to_numpy().reshape(shape) + rng.normal(1, 0.5, shape)).round(
        2
    )
    rain_mm = hourly["rain"].rolling(6).sum().loc[valid].to_numpy().reshape(shape)
    rain_mm = (rain_mm * rng.lognormal(0.2, 0.2, shape)).round(1)

    for folder in (tmp_path / "csv", tmp_path / "grib"):
        folder.mkdir()
        sites.to_csv(folder / "stations.csv", index=False)
        seen.to_csv(folder / "observations.csv", index=False)
    keys = pd.MultiIndex.from_product(
        [RUNS, LEADS, sites["station"]], names=["issue_time", "lead_hours", "station"]
    )
    pd.DataFrame({"temperature": celsius.ravel(), "rain": rain_mm.ravel()}, keys).to_csv(
        tmp_path / "csv/forecasts.csv"
    )
    on_grid = len(RUNS), len(LEADS), len(LATITUDES), len(LONGITUDES)
    for name, values in (("2t", celsius + 273.15), ("tp", rain_mm.cumsum(axis=1) / 1000)):
        write_grib(
            tmp_path / "grib/runs.grib2", name, values.reshape(on_grid), LATITUDES, LONGITUDES, RUNS, LEADS
        )
    return tmp_path


@pytest.mark.parametrize(
    ("target", "units", "span"), [("temperature", "degC", ""), ("rain", "mm", "6h sum, ")]
)
def test_grib_in_kelvin_and_metres_gives_the_predictions_of_csv(
    weather, stationgcn, monkeypatch, target, units, span
):
    rows = {}
    for form in ("csv", "grib"):
        monkeypatch.chdir(weather / form)
        assert stationgcn("init", *sorted(Path().iterdir()))[0] == 0
        status, trained, error = stationgcn("train", "--set", f"target={target}", *QUICK)
        assert status == 0, error
        _, predicted, _ = stationgcn(
            "predict", "--set", f"target={target}", "--from", "2024-02-01", "--output", "out.nc"
        )
        rows[form] = xr.load_dataset("out.nc")
    assert f"{target} in {units}, on" in trained and f"{target}, {span}{units}" in predicted
    assert rows["grib"]["value"].attrs["units"] == units
    assert rows["grib"]["value"].notnull().sum() == 10 * len(LEADS) * 6
    xr.testing.assert_allclose(rows["grib"], rows["csv"], atol=0.02)
