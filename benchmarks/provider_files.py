"""Read providers' files with the options in docs/recipes.md, and compare with the folder's expected.json.

    python benchmarks/provider_files.py FOLDER

Exits with 1 if a figure is missed, or if a file is read that should be refused.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import yaml
from pyproj import CRS, Transformer

from stationgcn import InputError
from stationgcn.config.project import SOURCES, Project
from stationgcn.model.preparation import prepare
from stationgcn.read.columns.layouts import arrange
from stationgcn.read.formats.files import File, locate
from stationgcn.read.formats.opening import open_table
from stationgcn.read.sources import read_tables, readings_of
from stationgcn.read.tables import Tables, add_table

RECIPES = Path(__file__).parents[1] / "docs" / "recipes.md"
JOINS = {
    "improver/JOIN forecast_table x truth_table": "forecast_table",
    "improver/JOIN spot_calibration x spot_observation": "spot_calibration_tables",
}
REFUSALS = {
    "cont_ragged": "timeSeriesProfile",
    "index_ragged": "trajectory",
    "damaged": "37645.*126991|126991.*37645",
}

Figures = dict[str, Any]


def recipes(folder: Path) -> Iterator[Project]:
    for block in re.findall(r"```yaml\n(.*?)```", RECIPES.read_text("utf-8"), re.S):
        values = {"name": "recipe", "task": "fill", "observations": "none"} | yaml.safe_load(block)
        for name in set(SOURCES) & set(values):
            source = values[name] if isinstance(values[name], dict) else {"path": values[name]}
            values[name] = source | {"path": str(folder / source["path"])}
        project = Project.parse(values)
        paths = [source.path for name in SOURCES for source in project.sources(name)]
        if all(has_samples(path, folder) for path in paths if not path.endswith("none")):
            yield project


def has_samples(path: str, folder: Path) -> bool:
    try:
        with locate(path, folder):
            return True
    except InputError:
        return False


def read_file(path: Path, projects: list[Project]) -> tuple[dict[str, pd.DataFrame], Project]:
    """The file's rows, with repeated keys as they stand, in each table of the recipe that reads it."""
    for exact in (True, False):
        for project in projects:
            tables = {}
            for name, file in sources_of(path, project, exact=exact):
                sites = grid_points(path) if "grid" in path.parent.name else None
                raw, reading = open_table(file, readings_of(project, name)[0], sites=sites)
                rows = arrange(raw, reading)
                add_table(Tables(), [rows])
                tables[name] = rows.frame
            if tables:
                return tables, project
    raise SystemExit(f"no recipe reads {path}")


def sources_of(path: Path, project: Project, *, exact: bool) -> Iterator[tuple[str, File]]:
    """The sources that name the file or, if not `exact`, one of its kind beside it."""
    for name in SOURCES:
        for source in (source for source in project.sources(name) if not source.path.endswith("none")):
            with locate(source.path, path.parent) as files:
                for file in files:
                    if file.path == path or (not exact and file.path.with_stem(path.stem) == path):
                        yield name, replace(file, path=path)


def grid_points(path: Path) -> pd.DataFrame:
    """A station on every point of a grid, so that the stations' mean is the grid's."""
    if path.suffix == ".grib":
        longitude, latitude = np.meshgrid(np.arange(-180, 180, 5.0), np.arange(-90, 91, 5.0))
    else:
        with xr.open_dataset(path) as grid:
            crs = CRS.from_cf(grid["lambert_azimuthal_equal_area"].attrs)
            x, y = np.meshgrid(grid["projection_x_coordinate"], grid["projection_y_coordinate"])
        longitude, latitude = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    ids = np.arange(latitude.size).astype(str)
    return pd.DataFrame({"station": ids, "latitude": latitude.ravel(), "longitude": longitude.ravel()})


def figures(tables: dict[str, pd.DataFrame], project: Project, expected: Figures) -> Figures:
    if "stations" in tables:
        rows = tables["stations"]
        places = {"mean_lat": rows["latitude"].mean(), "mean_lon": rows["longitude"].mean()}
        return {"stations": rows["station"].nunique(), "rows": len(rows), **places}
    rows = tables["forecasts"] if expected.get("variable") == "fcst" else next(iter(tables.values()))
    values = rows[project.target].astype(float)
    times = rows["time"] - (project.observations[0].lead or pd.Timedelta(0))  # Seoul's figures are issue days
    found = {
        "stations": rows["station"].nunique(),
        "rows": len(rows),
        "first": times.min(),
        "last": times.max(),
        "n_valid": values.count(),
        "mean": values.mean(),
        "min": values.min(),
        "max": values.max(),
        "negatives": (values < 0).sum(),
        "repeated_station_time": rows.duplicated(["station", "time"]).sum(),
        "ids": sorted(rows["station"].unique()),
        "first_id": rows["station"].iloc[0],
    }
    if project.observations[0].wide:
        found["rows"] = rows["time"].nunique()  # the file's own rows
    if (forecasts := tables.get("forecasts")) is not None:
        found["runs"] = forecasts["issue_time"].nunique()
        found["leads"] = (forecasts["time"] - forecasts["issue_time"]).nunique()
        found["repeated_full_key"] = (
            forecasts.filter(["station", "issue_time", "time", "member"]).duplicated().sum()
        )
        if "observations" in tables:
            found |= errors(forecasts[project.target] - tables["observations"][project.target].to_numpy())
    return found


def errors(error: pd.Series) -> Figures:
    return {"bias": error.mean(), "mae": error.abs().mean(), "rmse": error.pow(2).mean() ** 0.5}


def joined(name: str, projects: list[Project]) -> Figures:
    (project,) = (p for p in projects if p.forecasts and p.forecasts.path.endswith(name))
    assert project.forecasts
    median = project.forecasts.model_copy(update={"where": {"percentile": ("50",)}})
    tables = read_tables(project.model_copy(update={"forecasts": median}))
    pairs = pd.merge(tables.forecasts, tables.observations, on=["station", "time"]).dropna()
    error = pairs["temperature_x"] - pairs["temperature_y"]
    return {"pairs_p50": len(pairs), "stations": pairs["station"].nunique(), **errors(error)}


def frozen_stations(project: Project) -> int:
    """How many stations have a day's worth of temperatures masked, with default quality control."""
    data = prepare(read_tables(project), project.settings).data
    return int((data["rejected"].sel(variable=project.target).sum("time") >= 24 * 12).sum())


def agrees(found: Any, expected: Any) -> bool:
    if isinstance(found, pd.Timestamp):
        return bool(found == pd.Timestamp(expected).tz_localize(None))
    return bool(abs(found - expected) < 1e-4) if isinstance(expected, float) else bool(found == expected)


def check(name: str, expected: Figures, folder: Path, projects: list[Project]) -> tuple[bool, str]:
    refusal = next((words for part, words in REFUSALS.items() if part in name), None)
    try:
        if name in JOINS:
            found = joined(JOINS[name], projects)
        else:
            tables, project = read_file(folder / name, projects)
            found = figures(tables, project, expected)
            if "stations_with_run_over_6h" in expected:
                found["stations_with_run_over_6h"] = frozen_stations(project)
    except InputError as error:
        return bool(refusal and re.search(refusal, str(error))), f"refused: {str(error).partition(': ')[2]}"
    shared = [key for key in expected if key in found]
    misses = [
        f"{key} {found[key]}, not {expected[key]}" for key in shared if not agrees(found[key], expected[key])
    ]
    return not misses and not refusal, "; ".join(misses) or f"{len(shared)} figures"


def main(folder: Path) -> int:
    projects = list(recipes(folder))
    entries = json.loads((folder / "expected.json").read_text("utf-8"))
    held = 0
    for name, expected in entries.items():
        holds, detail = check(name, expected, folder, projects)
        print(f"{'ok  ' if holds else 'MISS'} {name}: {detail}")
        held += holds
    print(f"{held} of {len(entries)} hold")
    return int(held < len(entries))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
