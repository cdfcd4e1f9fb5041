"""What tests share: a home for Prefect that is not the user's, one real server, and a tiny project."""

import atexit
import os
import shutil
import tempfile

import pytest
import yaml

for key in [key for key in os.environ if key.startswith(("PREFECT_", "MLFLOW_"))]:
    del os.environ[key]
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="stationgcn-prefect-")
os.environ["PREFECT_PROFILES_PATH"] = os.path.join(os.environ["PREFECT_HOME"], "profiles.toml")  # noqa: PTH118
atexit.register(shutil.rmtree, os.environ["PREFECT_HOME"], ignore_errors=True)

import stationgcn.tracking  # noqa: E402, F401  (no test module may import MLflow or Prefect before this)

TINY = {"model": {"hidden": 8, "members": 2}, "training": {"epochs": 5}}


@pytest.fixture(scope="session")
def shared_prefect_url():
    """The API of a real Prefect server with a scheduler, started by the first test that asks."""
    import httpx

    from stationgcn.flows.server import flush, local_server

    with local_server(scheduler=True) as address:
        httpx.get(f"{address}/api/health", timeout=300).raise_for_status()
        yield f"{address}/api"
        flush()


@pytest.fixture
def prefect_server(shared_prefect_url, monkeypatch):
    """Flows in this process, and commands that it starts, report to the shared server. Gives its API URL."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", shared_prefect_url)
    with temporary_settings({PREFECT_API_URL: shared_prefect_url}):
        yield shared_prefect_url


@pytest.fixture(scope="session")
def write_project():
    """`write_project(folder, tables=None, **keys)` writes Parquet tables and returns the project file.

    By default it corrects `temperature` at 6 stations over 120 days, and trains in about a second.
    """
    from stationgcn.data.simulation import simulate

    def write(folder, tables=None, **keys):
        folder.mkdir(parents=True, exist_ok=True)
        project = {"name": "tiny", "task": "correct", "target": "temperature", **TINY}
        for name, table in vars(tables or simulate(6, 120)).items():
            if hasattr(table, "to_parquet"):
                table.to_parquet(folder / f"{name}.parquet", index=False)
                project[name] = f"{name}.parquet"
        (folder / "stationgcn.yml").write_text(yaml.safe_dump(project | keys))
        return folder / "stationgcn.yml"

    return write


@pytest.fixture
def tiny_project(write_project, tmp_path):
    """The file of an untrained project in this test's own folder."""
    return write_project(tmp_path / "tiny")


@pytest.fixture(scope="session")
def write_grib():
    """`write_grib(path, name, values, latitudes, longitudes, runs, leads, **keys)` appends GRIB2 to a file.

    `values` broadcast to [run, lead, latitude, longitude]; NaN is missing. `name` is a short name of ecCodes,
    such as `2t` (K) or `tp` (m, accumulated since the run began). A lead is a number of hours, or
    `(start, end)` for a step range. `keys` are further ecCodes keys, such as `typeOfLevel` or `number`.
    """
    import numpy as np
    import pandas as pd

    eccodes = pytest.importorskip("eccodes")
    missing = 1e20

    def template(name, latitudes, longitudes, keys):
        message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
        grid = {
            "Ni": len(longitudes),
            "Nj": len(latitudes),
            "jScansPositively": int(latitudes[1] > latitudes[0]),
            "latitudeOfFirstGridPointInDegrees": float(latitudes[0]),
            "latitudeOfLastGridPointInDegrees": float(latitudes[-1]),
            "longitudeOfFirstGridPointInDegrees": float(longitudes[0] % 360),
            "longitudeOfLastGridPointInDegrees": float(longitudes[-1] % 360),
            "iDirectionIncrementInDegrees": float(longitudes[1] - longitudes[0]),
            "jDirectionIncrementInDegrees": float(abs(latitudes[1] - latitudes[0])),
        }
        product = {"productDefinitionTemplateNumber": 1} if "number" in keys else {}
        product |= {"stepType": "accum", "paramId": 228} if name == "tp" else {"shortName": name}
        for key, value in (grid | product | {"bitsPerValue": 24, "missingValue": missing} | keys).items():
            eccodes.codes_set(message, key, value)
        return message

    def write(path, name, values, latitudes, longitudes, runs, leads, **keys):
        fields = np.broadcast_to(values, (len(runs), len(leads), len(latitudes), len(longitudes)))
        first = template(name, latitudes, longitudes, keys)
        with path.open("ab") as file:
            for run, by_lead in zip(pd.DatetimeIndex(runs), fields, strict=True):
                for lead, field in zip(leads, by_lead, strict=True):
                    message = eccodes.codes_clone(first)
                    eccodes.codes_set(message, "dataDate", int(f"{run:%Y%m%d}"))
                    eccodes.codes_set(message, "dataTime", int(f"{run:%H%M}"))
                    steps = lead if isinstance(lead, tuple) else (0, lead) if name == "tp" else (lead,)
                    eccodes.codes_set(message, "stepRange", "-".join(str(int(step)) for step in steps))
                    eccodes.codes_set(message, "missingValue", missing)
                    eccodes.codes_set(message, "bitmapPresent", int(np.isnan(field).any()))
                    eccodes.codes_set(message, "bitsPerValue", 24)
                    eccodes.codes_set_values(message, np.nan_to_num(field.astype(float), nan=missing).ravel())
                    eccodes.codes_write(message, file)
                    eccodes.codes_release(message)
        eccodes.codes_release(first)
        return path

    return write
