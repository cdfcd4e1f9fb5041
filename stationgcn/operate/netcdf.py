"""Predictions as a CF `timeSeries` in an indexed ragged array (CF appendix H.2.5)."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.read.formats.cf_times import STATISTICS
from stationgcn.read.units import usual_spelling

_TIMES = {
    "time": {"standard_name": "time", "long_name": "valid time"},
    "issue_time": {"standard_name": "forecast_reference_time", "long_name": "issue time"},
}
_PLACES = {
    "latitude": {"standard_name": "latitude", "units": "degrees_north"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east"},
    "elevation": {"standard_name": "altitude", "units": "m", "positive": "up"},
}
_LEAD = {"standard_name": "forecast_period", "long_name": "lead time", "units": "seconds"}
_TIME_ENCODING = {"units": "seconds since 1970-01-01", "dtype": "float64", "_FillValue": None}
_TEXT_ENCODING = {"dtype": "S1"}  # arrays of characters
_METHODS: dict[str, str] = {ours: theirs for theirs, ours in STATISTICS.items()}

# The units that UDUNITS, and so CF, reads as we do: SI units with a prefix, and some others.
_UNIT = (
    r"[nμumcdhkMG]?(?:m|g|s|K|Pa|W|J|N|V|A|Hz|mol|L|bar)|deg[CF]|degree|knot|mile|inch|ft|h|min|day|pp[mb]"
)
_POWER = rf"(?:{_UNIT})(?:-?\d)?"
_UDUNITS = re.compile(rf"1|%|{_POWER}(?:[ ./]{_POWER})*")


@dataclass(frozen=True)
class Meaning:
    """What the predicted values are."""

    target: str
    units: str | None
    statistic: str | None


def time_series(
    frame: pd.DataFrame, stations: pd.DataFrame | None, meaning: Meaning, periods: np.ndarray | None
) -> xr.Dataset:
    """One sample for each row. Times must rise within a series, so each run at a station is one."""
    times = {name: _utc(frame[name]) for name in _TIMES if name in frame}
    rows = frame.assign(station=frame["station"].astype(str), **times).reset_index(drop=True)
    series_keys = [name for name in ("station", "issue_time") if name in rows]
    if (rows.groupby(series_keys)["time"].diff() < pd.Timedelta(0)).any():
        rows = rows.sort_values([*series_keys, "time"])
    series = rows[series_keys].drop_duplicates().sort_values(series_keys)
    index = rows.groupby(series_keys).ngroup().to_numpy(np.int32)

    dataset = xr.Dataset(coords=_ids(series) | _places(series, stations), attrs=_about(meaning))
    for name in times:
        dataset.coords[name] = xr.Variable("sample", rows[name].to_numpy(), _TIMES[name], _TIME_ENCODING)
    if "issue_time" in rows:
        lead_s = (rows["time"] - rows["issue_time"]).dt.total_seconds().to_numpy()
        dataset.coords["forecast_period"] = xr.Variable("sample", lead_s, _LEAD, {"_FillValue": None})
    coordinates = " ".join(map(str, dataset.coords))
    for name, column in rows.drop(columns=["station", *times]).items():
        dataset[name] = _variable(column, meaning)
        dataset[name].encoding["coordinates"] = coordinates

    about_index = {
        "long_name": "index of the series that a sample belongs to",
        "instance_dimension": "station",
    }
    dataset["station_index"] = xr.Variable("sample", index, about_index, {"coordinates": None})
    if periods is not None:
        end = rows["time"].to_numpy()
        lengths = pd.TimedeltaIndex(periods).fillna(pd.Timedelta(0)).to_numpy()[rows.index]
        bounds = np.column_stack([end - lengths, end])
        encoding = _TIME_ENCODING | {"coordinates": None}
        dataset["time_bounds"] = xr.Variable(("sample", "bound"), bounds, encoding=encoding)
        dataset["time"].attrs["bounds"] = "time_bounds"
    return dataset


def _utc(times: pd.Series) -> pd.Series:
    return pd.to_datetime(times, utc=True).dt.tz_localize(None)


def _about(meaning: Meaning) -> dict[str, str]:
    return {
        "Conventions": "CF-1.8",
        "featureType": "timeSeries",
        "title": f"Predictions of {meaning.target} at stations",
        "source": "stationgcn",
        "history": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by stationgcn",
    }


def _ids(series: pd.DataFrame) -> dict[str, xr.Variable]:
    """CF wants a series' id to be unique, which a station's is not where it has several runs."""
    about_station = {"standard_name": "platform_id", "long_name": "station"}
    role = {"cf_role": "timeseries_id"}
    ids = series["station"]
    if ids.is_unique:
        return {"station_id": xr.Variable("station", ids.to_numpy(object), about_station | role)}
    runs = ids + series["issue_time"].dt.strftime(" %Y-%m-%dT%H:%M:%SZ")
    return {
        "station_id": xr.Variable("station", ids.to_numpy(object), about_station),
        "series_id": xr.Variable("station", runs.to_numpy(object), {"long_name": "station and run"} | role),
    }


def _places(series: pd.DataFrame, stations: pd.DataFrame | None) -> dict[str, xr.Variable]:
    if stations is None:
        return {}
    by_id = stations.set_index(stations["station"].astype(str)).reindex(series["station"])
    return {
        name: xr.Variable("station", by_id[name].to_numpy(float), about)
        for name, about in _PLACES.items()
        if name in by_id
    }


def _variable(column: pd.Series, meaning: Meaning) -> xr.Variable:
    name = str(column.name)
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype(str).fillna("").to_numpy(object)
        return xr.Variable("sample", text, {"long_name": name.replace("_", " ")}, _TEXT_ENCODING)
    if not pd.api.types.is_float_dtype(column):  # a count or a mark, and no value of the target
        numbers = column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy(np.int32)
        return xr.Variable("sample", numbers, {"long_name": name.replace("_", " "), "units": "1"})
    return xr.Variable("sample", column.to_numpy(na_value=np.nan), _attributes(name, meaning))


def _attributes(name: str, meaning: Meaning) -> dict[str, str]:
    target, units = meaning.target, meaning.units
    if name.startswith("p_above_"):
        threshold = f"{name.removeprefix('p_above_')} {units or ''}".strip()
        return {"long_name": f"probability of {target} above {threshold}", "units": "1"}
    if re.fullmatch(r"q[\d.]+", name):
        long_name = f"{float(name[1:]):g}% quantile of {target}"
    else:
        words = {"value": "predicted", "raw": "raw forecast of", "observed": "observed"}
        long_name = f"{words.get(name, name.replace('_', ' ') + ' of')} {target}"
    attributes = {"long_name": long_name}
    if units and _UDUNITS.fullmatch(spelling := usual_spelling(units) or ""):
        attributes["units"] = spelling
    elif units:
        attributes["long_name"] += f" in {units}"
    if meaning.statistic:
        attributes["cell_methods"] = f"time: {_METHODS[meaning.statistic]}"
    return attributes
