"""Write the test data of the present format version: `python tests/operation/make_stored_format.py`

Run it for a new format version only. Data of a released version stay as they are, since they prove that
users' models and archives still load.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from stationgcn import fit, simulate
from stationgcn.operation.archive import Archive
from stationgcn.storage import FORMAT_VERSION

folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
shutil.rmtree(folder, ignore_errors=True)
tables, end = simulate(5, 130), pd.Timestamp("2024-04-30")
seen, issued = tables.observations, tables.forecasts
small = {"target": "temperature", "thresholds": [12], "model": {"hidden": 8, "members": 2}}
rows = pd.concat([seen[seen["time"] >= end], issued[issued["issue_time"] >= end]], ignore_index=True)

for keys in ({"task": "correct"}, {"task": "forecast", "horizon": "2d"}, {"task": "fill"}):
    past = seen[seen["time"] < end], issued[issued["issue_time"] < end], tables.stations
    model, place = replace(fit(*past, **small, **keys), version="1"), folder / keys["task"]
    model.save(place / "model")
    predictions = model.predict(rows.drop(rows.index[7]))
    predictions.to_parquet(place / "predictions.parquet", index=False)
    if keys["task"] == "correct":
        archive = Archive(place / "issued", "issue_time")
        archive.add(
            predictions[predictions["issue_time"] < end + pd.Timedelta(days=2)],
            trained_until=model.trained_until,
        )
        (archive.folder / ".lock").unlink(missing_ok=True)
rows.drop(rows.index[7]).to_parquet(folder / "rows.parquet", index=False)
