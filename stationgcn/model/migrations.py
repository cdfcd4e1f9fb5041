"""From each stored format to the next. A migration renames and rearranges data, and computes nothing.

It imports nothing from the package: what it says of a released format must never change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]

# What format 1 left to its code, or named otherwise.

RULES = {
    "out_of_range_correction": 0.5,
    "out_of_range_widening": 1.5,
    "out_of_range_neighbours": 0.2,
    "silent_error_share": 0.5**0.5,
    "least_mean_error": 0.1,
    "input_limit": 5,
    "log_spread_limit": 4,
}
LEVELS = np.concatenate([[0.0005, 0.001, 0.0025], np.linspace(0.005, 0.995, 199), [0.9975, 0.999, 0.9995]])
PERSISTENCE_STEPS = [1, 2, 3, 6, 12, 24, 48, 96]
FIRST_GUESSES = {"correct": "running_bias", "forecast": "persistence", "fill": "kriging"}
WINDOW_FEATURES = {"correct": "recent_errors", "forecast": "recent_values", "fill": "values_either_side"}

PLACE_AND_TIME = {
    "place": "position",
    "elevation": "elevation",
    "station attributes": "station_attributes",
    "standing": "station_state",
    "time of day": "time_of_day",
    "time of year": "time_of_year",
}
FEATURES = {
    "correct": {
        "recent errors": "recent_errors",
        "latest observation": "latest_observation",
        "neighbours' latest errors": "latest_observation_by_sector",
        "running bias": "running_bias",
        "neighbours' bias": "neighbour_bias",
        "lasting bias": "long_term_bias",
        "length of record": "length_of_record",
        "size of recent errors": "size_of_errors",
        "raw forecast": "raw_forecast",
        "raw forecast's anomaly": "forecast_anomaly",
        "neighbours' anomaly": "neighbour_forecast_anomaly",
        "neighbours' forecasts": "neighbour_first_guess",
        "lead": "lead_time",
        "other runs and leads": "other_runs_and_leads",
        "bias by lead": "bias_by_lead",
        "ensemble spread": "ensemble_spread",
    },
    "forecast": {
        "own window": "recent_values",
        "age of the latest value": "age_of_latest_value",
        "daily course": "daily_course",
        "size of recent changes": "variability",
        "sun": "sun_height",
    },
    "fill": {
        "own window": "values_either_side",
        "interpolation in time": "interpolation_in_time",
        "neighbours' values": "neighbour_values",
        "level": "level",
        "offset from neighbours": "offset_from_neighbours",
        "offsets at the gap's ends": "offsets_at_gap_ends",
        "trends at the gap's ends": "trends_at_gap_ends",
        "length of the gap": "place_in_gap",
        "size of recent errors": "size_of_offsets",
        "neighbours reporting": "neighbours_reporting",
        "neighbours' course": "neighbour_course",
        "neighbours' trends": "neighbour_trends",
        "daily course": "usual_daily_course",
        "daily offset": "usual_daily_offset",
    },
}
FEATURES_OF_THE_TARGET = {"unrest among neighbours": "variability_among_neighbours"}
FEATURES_OF_A_VARIABLE = {  # by the word before the variable's name
    "correct": {"observed": "observed_anomaly", "forecast": "predictor"},
    "forecast": {
        "observed": "level_and_changes",
        "neighbours'": "neighbour_weather",
        "forecast": "newest_run",
    },
    "fill": {"observed": "other_variable_offset"},
}

TRANSFORM_KEYS = {"shape": "kind", "unit": "divisor", "centre": "usual", "familiar": "training_range"}
PROFILE_KEYS = {"witnesses": "reference_stations"}
WEIGHT_NAMES = {  # of each part between dots
    "mean": "input_mean",
    "gain": "input_scale",
    "lowest": "input_min",
    "highest": "input_max",
    "unit": "output_scale",
    "enter": "from_inputs",
    "traits": "embedding",
    "enter_traits": "from_embedding",
    "own": "from_self",
    "near": "from_neighbours",
    "join": "from_both",
    "leave": "to_parameters",
}
CNN_NAMES = {
    "branch.first": "first_convolution",
    "branch.second": "second_convolution",
    "branch.leave": "from_convolutions",
}


def from_format_1(description: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    basis = description["basis"]
    task, target = basis["settings"]["task"], basis["settings"]["target"]
    part = {
        "target": {
            "name": target,
            "first_guess": FIRST_GUESSES[task],
            "window_feature": WINDOW_FEATURES[task],
            "rules": RULES,
            "persistence_error": {"steps": PERSISTENCE_STEPS, "errors": basis["drift"]},
        },
        "head": "logistic",
        "features": [
            _feature(name, task, target) | {"width": width} for name, width in description["widths"].items()
        ],
    }
    history_axes = description["history"]
    migrated = {
        "version": description["version"],
        "settings": basis["settings"],
        "layout": _layout(basis["layout"], basis["settings"]),
        "profile": _renamed(basis["profile"], PROFILE_KEYS),
        "transforms": {
            table: {name: _renamed(scale, TRANSFORM_KEYS) for name, scale in basis[f"{table}_scales"].items()}
            for table in ("observed", "forecast")
        },
        "runs": {"leads": basis["leads"], "interval": basis["issue_interval"]},
        "parts": [part],
        "history": history_axes
        | {
            "target": ["target"],
            "spread": ["target", *history_axes["spread"]],
            "usual_reports": ["variable", "station"],
        },
    }
    return migrated, _history(arrays, target) | _weights(arrays) | _calibration(arrays)


def _layout(layout: Json, settings: Json) -> Json:
    """Format 1 knew no units and no periods. It summed precipitation within a step, and averaged all else."""
    summed = [name for name, variable in settings["variables"].items() if variable["kind"] == "precipitation"]
    return layout | {
        "stamp_resolution_s": 1,
        "targets": [settings["target"]],
        "observed": {
            name: {"column": name, "statistic": "sum" if name in summed else None}
            for name in layout["variables"]
        },
        "forecast": {name: {"column": name} for name in layout["predictors"]},
        "literal": True,
    }


def _feature(name: str, task: str, target: str) -> Json:
    if new_name := (PLACE_AND_TIME | FEATURES[task]).get(name):
        return {"name": new_name}
    if new_name := FEATURES_OF_THE_TARGET.get(name):
        return {"name": new_name, "variable": target}
    word, _, variable = name.partition(" ")
    return {"name": FEATURES_OF_A_VARIABLE[task][word], "variable": variable}


def _history(arrays: Arrays, target: str) -> Arrays:
    history = {name: values for name, values in arrays.items() if name.startswith("history/")}
    variables, _, stations = arrays["history/observed"].shape
    return history | {
        "history/target": np.array([target]),
        "history/spread": arrays["history/spread"][None],
        "history/usual_reports": np.full((variables, stations), np.nan, np.float32),
    }


def _weights(arrays: Arrays) -> Arrays:
    weights = {}
    for key, values in arrays.items():
        group, _, name = key.partition("/")
        if group == "ensemble":
            for old, new in CNN_NAMES.items():
                name = name.replace(old, new)
            weights[".".join(WEIGHT_NAMES.get(word, word) for word in name.split("."))] = values
    of_shifts = weights["output_scale"]  # log spreads had a scale of one
    weights["output_scale"] = np.concatenate([of_shifts, np.ones_like(of_shifts)], axis=-1)
    return {f"parts/0/weights/{name}": values for name, values in weights.items()}


def _calibration(arrays: Arrays) -> Arrays:
    leads_s, usual_recent_error = arrays["calibration/unrest"]
    calibration = {
        "stage_weights": arrays["calibration/weights"].astype(float),
        "levels": LEVELS,
        "errors": arrays["calibration/errors"].reshape(-1, 2, len(LEVELS)),
        "leads_s": leads_s,
        "usual_recent_error": usual_recent_error,
    }
    return {f"parts/0/calibration/{name}": values for name, values in calibration.items()}


def _renamed(values: Json, names: dict[str, str]) -> Json:
    return {names.get(key, key): value for key, value in values.items()}


MIGRATIONS: dict[int, Callable[[Json, Arrays], tuple[Json, Arrays]]] = {1: from_format_1}
