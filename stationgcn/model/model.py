"""A trained model, and how it predicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationgcn.config.errors import InputError
from stationgcn.config.schema import format_duration
from stationgcn.config.settings import Settings, Variable
from stationgcn.data import quality
from stationgcn.data.dataset import to_dataset
from stationgcn.data.history import join_history, trained_stations
from stationgcn.data.layout import Layout
from stationgcn.data.meaning import ObservedMeaning
from stationgcn.data.profile import Profile
from stationgcn.data.transform import Transforms
from stationgcn.data.unit_changes import check_units
from stationgcn.features.neighbours import Neighbours
from stationgcn.features.record import Record
from stationgcn.features.situation import Samples
from stationgcn.features.timing import RunSchedule, Timing
from stationgcn.graph.stations import Graph, link_stations
from stationgcn.model import storage
from stationgcn.model.mismatch import carried_mismatch, stated_mismatch
from stationgcn.model.predictions import (
    column_names,
    no_rows,
    prediction_rows,
    restore_measurements,
    statuses,
)
from stationgcn.model.target_model import TargetModel
from stationgcn.network.devices import own_torch_state
from stationgcn.network.regions import RegionTensors, prediction_regions
from stationgcn.read.reading import listed
from stationgcn.read.tables import Tables, split_rows
from stationgcn.read.units import Conversion, conversion, usual_spelling
from stationgcn.tasks.registry import task_of
from stationgcn.tasks.target import Target
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Windows

# Windows are cut a chunk at a time, so that memory stays bounded.
CHUNK_ROWS = 50_000  # stations × samples
CHUNK_SAMPLES = 1024

FIXED_BY_TRAINING = ("task", "target", "horizon")  # a model for other ones answers another question

Time = str | datetime | np.datetime64 | None
Rival = Callable[[Windows], np.ndarray]  # another method's values, [sample, station, output]


@dataclass(frozen=True)
class Model:
    """What its targets share, and a part for each target."""

    settings: Settings  # with nothing left open
    layout: Layout
    profile: Profile
    transforms: Transforms
    runs: RunSchedule
    history: xr.Dataset  # the end of the training data, and `first_report` of each station
    parts: dict[str, TargetModel]  # by target
    version: str = ""  # written in `model_version`

    @property
    def task(self) -> type[Task]:
        return task_of(self.settings)

    @property
    def part(self) -> TargetModel:
        """That of the project's target."""
        return self.parts[self.settings.target]

    @property
    def meaning(self) -> ObservedMeaning:
        """The units and the period of its predictions."""
        return self.layout.observed[self.settings.target]

    def periods_of(self, predictions: pd.DataFrame) -> np.ndarray | None:
        """[row]: how long a period each prediction covers; `None` if they are of instants."""
        if self.meaning.period is None:
            return None
        periods = pd.Series(pd.Timedelta(self.meaning.period), predictions.index)
        forecast = self.layout.forecast.get(self.settings.target)
        for lead, period in forecast.longer_leads if forecast else ():
            periods[predictions["time"] - predictions["issue_time"] == lead] = period
        return periods.to_numpy()

    def mismatch(self, tables: Tables) -> str | None:
        """What a model of format 1 was trained on, if that makes its values wrong."""
        if not self.layout.literal or self.task.main_table != "forecasts":
            return None
        return (
            stated_mismatch(self.history, tables, self.layout, self.settings.target) or self._carried_mismatch
        )

    @cached_property
    def _carried_mismatch(self) -> str | None:
        return carried_mismatch(self.history, self.layout, self.settings.target)

    @property
    def baselines(self) -> tuple[str, ...]:
        return self.task.baselines

    @property
    def trained_until(self) -> pd.Timestamp:
        """The time of the last observation in training."""
        return pd.Timestamp(self.history["time"].values[-1])

    @cached_property
    def timing(self) -> Timing:
        return Timing.of(self.layout.time_axis, self.runs, self.settings)

    @property
    def lookback(self) -> pd.Timedelta | None:
        """How far before an issue time its prediction reads; `None` if it reads the whole record."""
        if self.task.looks_ahead:
            return None
        longest_period = max(meaning.period or self.layout.step for meaning in self.layout.observed.values())
        return (
            pd.Timedelta(self.task.lookback(self.timing)) + quality.lookback(self.settings) + longest_period
        )

    @cached_property
    def graph(self) -> Graph:
        """Of the stations that were known in training."""
        return self._link(self.history)

    def configured(self, settings: Settings) -> "Model":
        """The model with the quantiles, thresholds and delays of `settings`, which need no retraining."""
        trained, wanted = self.settings.model_dump(mode="json"), settings.model_dump(mode="json")
        for key in FIXED_BY_TRAINING:
            if trained[key] != wanted[key]:
                raise InputError(f"{key}: the model was trained with {trained[key]}; train again")
        self._check_same_quantity(settings.variable(settings.target))
        changes = {
            "quantiles": settings.quantiles,
            "thresholds": settings.thresholds,
            "delay": self.settings.delay if settings.delay is None else settings.delay,
            "forecast_delay": settings.forecast_delay,
        }
        return replace(self, settings=self.settings.model_copy(update=changes))

    def _check_same_quantity(self, declared: Variable) -> None:
        meaning = self.meaning
        period, statistic = meaning.period or self.layout.step, meaning.statistic or declared.statistic
        if declared.period not in (None, period) or declared.statistic not in (None, statistic):
            trained = f"the {meaning.span}" if meaning.span else f"steps of {format_duration(period)}"
        elif (
            declared.units
            and conversion(usual_spelling(declared.units) or declared.units, meaning.units) != Conversion()
        ):
            trained = f"values in {meaning.units}"
        else:
            return
        raise InputError(f"variables.{self.settings.target}: the model was trained on {trained}; train again")

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, for `stationgcn.load`."""
        description = storage.Description(
            version=self.version,
            settings=self.settings,
            layout=self.layout,
            profile=self.profile,
            transforms=self.transforms,
            runs=self.runs,
            parts=tuple(
                storage.PartDescription(target=part.target, head=part.head.name, features=part.features)
                for part in self.parts.values()
            ),
        )
        arrays = [
            storage.PartArrays(part.fold_models.state_dict(), part.calibration)
            for part in self.parts.values()
        ]
        storage.write(storage.StoredModel(description, self.history, arrays), folder)

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Predict from rows of observations and forecasts; those with no `issue_time` are observations.

        Gives one row per forecast for `correct`, the latest issue for `forecast`, and the period passed
        for `fill`.
        """
        tables = self._without_known_sites(split_rows(rows))
        self._refuse_if_empty(tables)
        with own_torch_state(self.settings.training.threads):
            given, joined = self._tasks_on(tables)
            if stations := given.record.data.attrs["without_coordinates"]:
                mend = "give their rows a latitude and longitude"
                raise InputError(f"rows: the stations {listed(stations)} have no coordinates; {mend}")
            return self._predict(given, joined, given.passed_samples(), tables, self.task.shown_baselines, {})

    def predict_tables(
        self,
        tables: Tables,
        start: Time = None,
        end: Time = None,
        *,
        baselines: bool = False,
        rivals: Mapping[str, Rival] | None = None,
    ) -> pd.DataFrame:
        """Predict every issue from `start` to `end`, ends included. The result may have no rows.

        With neither, the latest issue, or for `fill` the whole record. `baselines` adds their columns, and
        `rivals` one for each. `attrs["notes"]` says what was merged, dropped or masked.
        """
        self._refuse_if_empty(tables)
        shown = self.baselines if baselines else self.task.shown_baselines
        with own_torch_state(self.settings.training.threads):
            given, joined = self._tasks_on(tables)
            if start is None and end is None:
                samples = given.current_samples()
            else:
                samples = given.samples(_as_utc(start), _as_utc(end))
            return self._predict(given, joined, samples, tables, shown, rivals or {})

    def task_on(self, tables: Tables) -> Task:
        """The task as it sees the tables: joined to the carried history, and screened."""
        _, joined = self._tasks_on(tables)
        return joined

    def task_for(self, data: xr.Dataset, target: Target) -> Task:
        """The task on a Dataset that has the model's axes."""
        same_sites = data.variables["site"].equals(self.history.variables["site"])
        neighbours = self._neighbours if same_sites else Neighbours(self._link(data))
        return self.task(Record(data, self.transforms, self.timing, neighbours, self.layout.forecast), target)

    def _refuse_if_empty(self, tables: Tables) -> None:
        needed = self.task.main_table
        if (rows := getattr(tables, needed)) is not None and rows.empty:
            raise tables.refusal_as_empty(needed, f"task {self.settings.task!r} needs {needed}")

    def _tasks_on(self, tables: Tables) -> tuple[Task, Task]:
        """On the tables alone, which say what to predict; and on those joined to the history."""
        if getattr(tables, needed := self.task.main_table) is None:
            rows = "rows with an issue_time" if needed == "forecasts" else "rows without an issue_time"
            raise InputError(f"task {self.settings.task!r} needs {needed}: {rows}")
        if mismatch := self.mismatch(tables):
            raise InputError(f"the model was trained on {mismatch}, so its values are wrong; train again")
        given = to_dataset(tables, self.settings, self.layout, self.history)
        check_units(given, self.settings, self.profile, with_units=self.layout.with_units)
        lookback = self.task.lookback(self.timing)
        data = join_history(self.history, given, step=self.timing.axis.step, lookback=lookback)
        if given.sizes["time"]:  # the history was screened in training
            data = quality.screen(data, self.settings, self.profile, look_ahead=self.task.looks_ahead)
        joined = self.task_for(data, self.part.target)
        return joined.on(replace(joined.record, data=given)), joined

    def _predict(
        self,
        given: Task,
        joined: Task,
        samples: Samples,
        tables: Tables,
        baselines: Sequence[str],
        rivals: Mapping[str, Rival],
    ) -> pd.DataFrame:
        if len(samples):
            chunks = self._chunks(joined, samples, given.covered(samples), baselines, rivals)
            rows = pd.concat(chunks, ignore_index=True)
            if measurements := joined.measurements(samples, tables.observations):
                restore_measurements(rows, measurements, self.settings)
        else:
            rows = no_rows(column_names(self.settings, [*baselines, *rivals]))
        rows["model_version"] = self.version
        rows.attrs = {"notes": joined.record.data.attrs["notes"]}
        return rows

    def _chunks(
        self,
        task: Task,
        samples: Samples,
        covered: np.ndarray,
        baselines: Sequence[str],
        rivals: Mapping[str, Rival],
    ) -> Iterator[pd.DataFrame]:
        """The rows of a few samples at a time. `covered` [sample, station] says which stations get one."""
        graph, stations = task.record.neighbours.graph, task.record.data["station"].values
        regions = self._regions if graph is self.graph else prediction_regions(graph, self.settings.model)
        first_report = self.history["first_report"].to_series().reindex(stations).to_numpy()
        at_once = int(np.clip(CHUNK_ROWS // len(stations), 1, CHUNK_SAMPLES))
        for start in range(0, len(samples), at_once):
            chunk = slice(start, start + at_once)
            windows = task.cut(samples[chunk], self.part.features)
            # Rows are in order of issue, then of valid time, then of station.
            sample, output, station = np.nonzero(covered[chunk, None].repeat(task.outputs, axis=1))
            cases = sample, station, output
            other_methods = {name: windows.baselines[name] for name in baselines}
            other_methods |= {name: rival(windows) for name, rival in rivals.items()}
            yield prediction_rows(
                self.part,
                self.settings,
                windows,
                self.part.stages(windows, regions),
                cases,
                stations=stations,
                status=statuses(task, windows, cases, first_report),
                other_methods=other_methods,
            )

    def _without_known_sites(self, tables: Tables) -> Tables:
        """Rows may carry the place of a grid point, so they move no station that the model knows."""
        if (sites := tables.stations) is None:
            return tables
        new_sites = sites[~sites["station"].isin(self.history.indexes["station"])]
        return replace(tables, stations=new_sites if len(new_sites) else None)

    def _link(self, data: xr.Dataset) -> Graph:
        trained = self.history["station"].values[trained_stations(self.history)]
        is_trained = data.indexes["station"].isin(trained)
        return link_stations(data["site"].values[:, :3], self.settings.graph, is_trained)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.graph)

    @cached_property
    def _regions(self) -> list[RegionTensors]:
        return prediction_regions(self.graph, self.settings.model)


def _as_utc(time: Time) -> np.datetime64 | None:
    if time is None:
        return None
    stamp = pd.Timestamp(time)
    return (stamp.tz_convert(None) if stamp.tz else stamp).as_unit("s").to_datetime64()
