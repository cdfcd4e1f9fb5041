"""The first stages of training: tables → a screened Dataset → its graph → the record that features read."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration, suggest
from stationgcn.config.settings import Settings
from stationgcn.data.bounds import with_physical_bounds
from stationgcn.data.dataset import to_dataset
from stationgcn.data.inference import infer_layout
from stationgcn.data.layout import Layout
from stationgcn.data.profile import Profile, profile_of
from stationgcn.data.quality import screen
from stationgcn.data.transform import Transforms, choose_transform
from stationgcn.features.neighbours import Neighbours
from stationgcn.features.record import Record
from stationgcn.features.timing import RunSchedule, Timing
from stationgcn.graph.stations import Graph, link_stations
from stationgcn.model.mismatch import check_sides
from stationgcn.read.tables import Tables
from stationgcn.tasks.registry import task_of
from stationgcn.tasks.task import Task

MOST_STEPS = {"window": 10_000, "horizon": 1000}
# The default window holds a whole daily cycle, or a week of daily steps.
USUAL_WINDOW = timedelta(days=1)
LEAST_WINDOW_STEPS = 7


@dataclass(frozen=True)
class TrainingData:
    """Screened, and with the defaults that depend on the step filled in."""

    data: xr.Dataset
    settings: Settings
    layout: Layout
    profile: Profile

    def accepted(self, variable: str) -> np.ndarray:
        """[time, station]: a variable's measurements that passed quality control."""
        one = self.data[["observed", "rejected"]].sel(variable=variable)
        return np.where(one["rejected"].values, np.nan, one["observed"].values)

    @property
    def first_report(self) -> np.ndarray:
        """[station]: the time of the first accepted measurement of a target; NaT if there is none."""
        reported = np.any([np.isfinite(self.accepted(target)) for target in self.layout.targets], axis=0)
        first = self.data["time"].values[reported.argmax(axis=0)]
        return np.where(reported.any(axis=0), first, np.datetime64("NaT", "s"))

    @property
    def runs(self) -> RunSchedule:
        intervals = np.sort(np.diff(self.data["issue_time"].values))
        interval = intervals[len(intervals) // 2].item() if len(intervals) else self.layout.step
        return RunSchedule(leads=self.data["lead"].values.tolist(), interval=interval)


def prepare(tables: Tables, settings: Settings) -> TrainingData:
    task = task_of(settings)
    if tables.objections:
        raise InputError("\n".join(tables.objections))
    if "forecasts" not in task.tables:
        tables = replace(tables, forecasts=None)
    layout = infer_layout(tables, settings, main_table=task.main_table)
    known = [*layout.variables, *layout.predictors]
    for name in settings.variables:
        if name not in known:
            raise InputError(f"variables: the data have no column {name!r}; {suggest(name, known)}")
    settings = with_physical_bounds(settings, tables, layout)
    data = to_dataset(tables, settings, layout)
    _check_lengths(settings, layout.step)
    settings = _with_defaults(settings, layout)
    profile = profile_of(data, settings)
    screened = screen(data, settings, profile, look_ahead=task.looks_ahead)
    for target in layout.targets:
        screened.attrs["notes"] += check_sides(screened, tables, layout, target)
    return TrainingData(screened, settings, layout, profile)


def link(training: TrainingData) -> Graph:
    reported = ~np.isnat(training.first_report)
    if not reported.any():
        raise InputError(f"observations: no usable value of {training.settings.target!r}; check its bounds")
    return link_stations(training.data["site"].values[:, :3], training.settings.graph, reported)


def choose_transforms(training: TrainingData, graph: Graph) -> Record:
    settings, layout = training.settings, training.layout
    observed = {
        name: choose_transform(training.accepted(name), settings.variable(name)) for name in layout.variables
    }
    forecast = {}
    for name, values in zip(layout.predictors, training.data["forecast"].values, strict=True):
        forecast[name] = choose_transform(values, settings.variable(name))
        if name in layout.targets:  # it is compared with the observations, but has a range of its own
            forecast[name] = observed[name].model_copy(
                update={"training_range": forecast[name].training_range}
            )
    timing = Timing.of(layout.time_axis, training.runs, settings)
    return Record(
        training.data,
        Transforms(observed=observed, forecast=forecast),
        timing,
        Neighbours(graph),
        layout.forecast,
    )


def pose_task(record: Record, settings: Settings) -> Task:
    return task_of(settings).for_new_model(record, settings.target)


def _check_lengths(settings: Settings, step: timedelta) -> None:
    for key, most in MOST_STEPS.items():
        length = getattr(settings, key)
        if length and not step <= length <= most * step:
            limit = f"1 to {most:,} steps of {format_duration(step)}"
            raise InputError(f"{key}: {format_duration(length)} must span {limit}; change it or `step`")


def _with_defaults(settings: Settings, layout: Layout) -> Settings:
    step, variables = layout.step, dict(settings.variables)
    usual_delay = task_of(settings).delay_steps * step
    for target in layout.targets:
        if units := layout.observed[target].units:
            variables[target] = settings.variable(target).model_copy(update={"units": units})
    return settings.model_copy(
        update={
            "step": step,
            "variables": variables,
            "window": settings.window or max(USUAL_WINDOW, LEAST_WINDOW_STEPS * step),
            "delay": usual_delay if settings.delay is None else settings.delay,
            "model": settings.model.model_copy(update={"loss": settings.loss_of(settings.target)}),
        }
    )
