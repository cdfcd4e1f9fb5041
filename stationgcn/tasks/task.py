"""A task holds all that differs between `correct`, `forecast` and `fill`.

Other code calls its methods and reads its properties, and never asks for its name.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from stationgcn.config.rules import CURRENT_RULES
from stationgcn.data.missing import first_known, known_mean
from stationgcn.features.catalogue import Catalogue, ChosenFeature
from stationgcn.features.record import Record
from stationgcn.features.situation import Samples, Situation, StationState
from stationgcn.features.timing import Timing
from stationgcn.tasks.hiding import hide_stations
from stationgcn.tasks.target import Target, persistence_error
from stationgcn.tasks.windows import Background, Measurements, Windows

Kind = TypeVar("Kind", bound=Situation)

# A short record is cut several times, with other stations hidden each time, to give about so many rows.
WANTED_ROWS = 60_000
MOST_PASSES = 4
# The samples of a pass are cut in stretches of time, each with other stations hidden.
LEAST_STRETCHES, MOST_STRETCHES = 8, 32


@dataclass(frozen=True)
class SampleDraw:
    """Draws `count` of `total` samples, one from each of as many equal stretches of the record."""

    total: int
    count: int
    share: float  # of the samples that the user asked to train on

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        edges = np.arange(self.count + 1) * self.total // self.count
        return rng.integers(edges[:-1], edges[1:])


class Task(ABC, Generic[Kind]):
    """One target in one record: which samples there are, and their windows on demand.

    The defaults are those of a task that issues forecasts.
    """

    catalogue: ClassVar[Catalogue]
    # Each first guess is a kind of situation. A model keeps the name of its own, so changed arithmetic is a
    # subclass with a new name. New models take the last.
    first_guesses: ClassVar[dict[str, type]]
    window_feature: ClassVar[str]  # for new models; see `Target`
    baselines: ClassVar[tuple[str, ...]]  # the first is what a user would have without a model
    shown_baselines: ClassVar[tuple[str, ...]] = ()  # those that are a column of every prediction

    main_table: ClassVar[str] = "observations"  # whose rows say what there is to predict
    tables: ClassVar[tuple[str, ...]] = ("stations", "observations", "forecasts")  # all that it reads
    delay_steps: ClassVar[int] = 0  # until an observation is known, unless the project says
    keys: ClassVar[tuple[str, ...]] = ("station", "issue_time", "time")  # of a prediction
    clock: ClassVar[str] = "issue_time"  # the key that `--from` and the archive go by
    # Whether it also reads what came after a sample's time. It then always reads the whole record, and can
    # be tested only on observations that are hidden from it.
    looks_ahead: ClassVar[bool] = False
    # The cases that held-out scores are taken on. Nearly all others are stations hidden for training.
    scored_states: ClassVar[tuple[StationState, ...]] = (StationState.REPORTING,)

    def __init__(self, record: Record, target: Target):
        self.record, self.target = record, target
        self.timing, self.axis = record.timing, record.timing.axis
        self.transform = record.transforms.observed[target.name]

    @classmethod
    def for_new_model(cls, record: Record, name: str) -> Self:
        """On training data, with the first guess and the rules of this release."""
        target = Target(
            name=name,
            first_guess=list(cls.first_guesses)[-1],
            window_feature=cls.window_feature,
            rules=CURRENT_RULES,
            persistence_error=persistence_error(record, name),
        )
        return cls(record, target)

    def on(self, record: Record) -> Self:
        """The same task on another record."""
        return type(self)(record, self.target)

    # Which samples

    @property
    def outputs(self) -> int:
        """How many valid times each sample has."""
        return 1

    @staticmethod
    @abstractmethod
    def lookback(timing: Timing) -> np.timedelta64:
        """How far before its issue time a sample reads, and so how much history a model carries."""

    @abstractmethod
    def samples(self, start: np.datetime64 | None = None, end: np.datetime64 | None = None) -> Samples:
        """All samples issued in the range, ends included, in order of time."""

    def current_samples(self) -> Samples:
        """Those to predict from a project's files when no range is given: the latest issue."""
        samples = self.samples()
        return samples[samples.issue_time == samples.issue_time[-1]] if len(samples) else samples

    def passed_samples(self) -> Samples:
        """Those to predict from rows that were passed to a loaded model."""
        return self.current_samples()

    def covered(self, samples: Samples) -> np.ndarray:
        """[sample, station]: which stations get a row."""
        return np.ones((len(samples), self.record.station_count), bool)

    def verifiable_issues(self, stations: np.ndarray) -> np.ndarray:
        """The issue times from which a backtest has something to score at `stations`, a [station] mask."""
        return self.observed_times(stations)

    def observed_times(self, stations: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The times at which any of the stations measured the target."""
        observed = self.record.observed(self.target.name, self.record.times)
        return self.record.times[np.isfinite(observed[:, stations]).any(axis=1)]

    # Their windows

    def choose_features(self, samples: Samples) -> tuple[ChosenFeature, ...]:
        return self.catalogue.choose(self.situation(samples))

    def cut(self, samples: Samples, features: Sequence[ChosenFeature]) -> Windows:
        """Training, backtests and prediction all get their inputs here."""
        situation = self.situation(samples)
        baselines = dict(zip(self.baselines, self.baseline_values(situation), strict=True))
        return Windows(
            samples, self.catalogue.inputs(situation, features), self.background(situation), baselines
        )

    def situation(self, samples: Samples) -> Kind:
        return self.first_guesses[self.target.first_guess](self.record, self.target.name, samples)

    @abstractmethod
    def background(self, situation: Kind) -> Background: ...

    @abstractmethod
    def baseline_values(self, situation: Kind) -> list[np.ndarray]:
        """[sample, station, output] for each of `baselines`, in the user's units."""

    def network_error(self, log_sizes: np.ndarray) -> np.ndarray:
        """[sample]: the trained stations' geometric mean, from log error sizes [sample, station] with NaN."""
        mean = known_mean(log_sizes.T[self.record.neighbours.graph.trained])
        return first_known(np.exp(mean), self.transform.negligible)

    def error_in_silence(self, silent_steps: np.ndarray, steps_ahead: np.ndarray) -> np.ndarray:
        """[sample, station, output]: the error floor where not even a neighbour has just reported.

        Training meets too few such times to learn it, so it follows from the error of persistence.
        """
        silent_steps = self.record.neighbours.least_nearby(silent_steps)
        silent = silent_steps > 0
        errors = np.zeros((*silent_steps.shape, len(steps_ahead)), np.float32)
        errors[silent] = self.target.persistence_error.after(silent_steps[silent][:, None] + steps_ahead)
        return errors * np.float32(self.target.rules.silent_error_share)

    # Their rows

    def has_reported(self, first_report: np.ndarray, issue_time: np.ndarray) -> np.ndarray:
        """Whether a station's first report in training, which may be NaT, was known at an issue time."""
        return first_report + self.timing.observation_delay <= issue_time

    def measurements(self, samples: Samples, observations: pd.DataFrame | None) -> Measurements | None:
        """What stands in place of a prediction, if anything. `observations` is the table as it was given."""
        return None

    # What is hidden from it

    def passes(self, rows: int) -> int:
        """How often a record of so many samples × stations is cut for training."""
        return int(np.clip(WANTED_ROWS // rows, 1, MOST_PASSES))

    def hiding_groups(self, passes: int, draw: SampleDraw, rng: np.random.Generator) -> list[np.ndarray]:
        """The samples to train on, as indices in groups that are cut with the same things hidden."""
        stretches = min(max(round(draw.share * MOST_STRETCHES), LEAST_STRETCHES), draw.count)
        return np.array_split(draw(rng), stretches) * passes

    def for_training(self, samples: Samples, rng: np.random.Generator) -> Self:
        """The task with some stations hidden, so that the network meets silent and new ones."""
        first_step = int(np.searchsorted(self.record.times, samples.issue_time[0]))
        shape = len(self.record.times), self.record.station_count
        return self.on(self.record.hiding(hide_stations(shape, first_step, self.timing.window_steps, rng)))

    def hidden_for_testing(self, rng: np.random.Generator) -> np.ndarray:
        """[variable, time, station] to hide so that there are cases to score. The future needs no hiding."""
        return np.zeros(self.record.data["observed"].shape, bool)
