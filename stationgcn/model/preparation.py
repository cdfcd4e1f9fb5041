"""The first stages of training: tables → a screened Dataset → its graph → all that is settled."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration, suggest
from stationgcn.config.settings import Settings
from stationgcn.data.dataset import Layout, infer_layout, to_dataset
from stationgcn.data.quality import Profile, profile_of, screen
from stationgcn.data.transform import Scale, choose_scale
from stationgcn.features.neighbours import known_mean
from stationgcn.graph.stations import Graph, link_stations
from stationgcn.read.tables import Tables
from stationgcn.tasks.basis import DRIFT_STEPS, Basis

MOST_STEPS_AHEAD = 1000
MOST_WINDOW_STEPS = 10_000


@dataclass(frozen=True)
class Record:
    """Training data, screened."""

    data: xr.Dataset
    settings: Settings
    layout: Layout
    profile: Profile

    def accepted(self, name: str) -> np.ndarray:
        """[time, station]: a variable's measurements that passed quality control."""
        one = self.data[["observed", "rejected"]].sel(variable=name)
        return np.where(one["rejected"].values, np.nan, one["observed"].values)


def prepare(tables: Tables, settings: Settings) -> Record:
    if settings.task == "fill":
        tables = replace(tables, forecasts=None)
    layout = infer_layout(tables, settings)
    known = [*layout.variables, *layout.predictors]
    for name in settings.variables:
        if name not in known:
            raise InputError(f"variables: the data have no column {name!r}; {suggest(name, known)}")
    data = to_dataset(tables, settings, layout)
    settings = _with_defaults(settings, layout.step)
    profile = profile_of(data, settings)
    return Record(
        screen(data, settings, profile, look_ahead=settings.task == "fill"), settings, layout, profile
    )


def link(record: Record) -> Graph:
    reported = np.isfinite(record.accepted(record.settings.target)).any(axis=0)
    if not reported.any():
        raise InputError(f"observations: no usable value of {record.settings.target!r}; check its bounds")
    return link_stations(record.data["site"].values[:, :3], record.settings.graph, reported)


def settle(record: Record, graph: Graph) -> Basis:
    data, settings, layout = record.data, record.settings, record.layout
    observed = {
        name: choose_scale(record.accepted(name), settings.variable(name)) for name in layout.variables
    }
    forecast = {}
    for name, values in zip(layout.predictors, data["forecast"].values, strict=True):
        scale = choose_scale(values, settings.variable(name))
        if name == settings.target:  # one working space, but the raw forecast has a range of its own
            scale = observed[name].model_copy(update={"familiar": scale.familiar})
        forecast[name] = scale
    intervals, times = np.diff(data["issue_time"].values), data["time"].values
    settings = settings.model_copy(
        update={"graph": settings.graph.model_copy(update={"threshold_km": graph.threshold_km})}
    )
    return Basis(
        settings=settings,
        layout=layout,
        profile=record.profile,
        observed_scales=observed,
        forecast_scales=forecast,
        leads=data["lead"].values.tolist(),
        issue_interval=np.sort(intervals)[len(intervals) // 2].item() if len(intervals) else layout.step,
        drift=_drift(record.accepted(settings.target), observed[settings.target]),
        seasonal=bool(times[-1] - times[0] >= np.timedelta64(timedelta(days=550))),
    )


def _drift(values: np.ndarray, scale: Scale) -> tuple[float, ...]:
    """Each is the least of its own and the longer ones, so that a daily cycle does not count."""
    values = scale.forward(values[:, :: values.shape[1] // 100 + 1])
    changes = [
        known_mean(np.abs(scale.wrap(values[steps:] - values[:-steps])).ravel()) for steps in DRIFT_STEPS
    ]
    return tuple(np.maximum.accumulate(np.nan_to_num(np.fmin.accumulate(changes[::-1])[::-1])).tolist())


def _with_defaults(settings: Settings, step: timedelta) -> Settings:
    day = timedelta(days=1)
    window = settings.window or (max(day, 7 * step) if step < day else 7 * step)
    for key, length, most in (
        ("window", window, MOST_WINDOW_STEPS),
        ("horizon", settings.horizon, MOST_STEPS_AHEAD),
    ):
        if length and not step <= length <= most * step and getattr(settings, key):
            limit = f"1 to {most:,} steps of {format_duration(step)}"
            raise InputError(f"{key}: {format_duration(length)} must span {limit}; change it or `step`")
    usual_delay = step if settings.task == "correct" else timedelta(0)
    rain = settings.variable(settings.target).kind == "precipitation"
    model = settings.model.model_copy(update={"loss": settings.model.loss or ("crps" if rain else "mse")})
    delay = usual_delay if settings.delay is None else settings.delay
    return settings.model_copy(update={"step": step, "window": window, "delay": delay, "model": model})
