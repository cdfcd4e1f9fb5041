"""What to learn and how. `None` means "settle it from the data in training"."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from stationgcn.config.schema import Duration, Section, TimeOfDay

TaskName = Literal["correct", "forecast", "fill"]
NetworkKind = Literal["gcn", "funet"]  # each is a module of `network/architectures`
Fusion = Literal["concat", "add", "multiply"]
Loss = Literal["mse", "mae", "crps"]
Statistic = Literal["mean", "sum", "min", "max"]

# The keys that each task cannot do without, and an example of each for the message.
REQUIRED_KEYS: dict[TaskName, dict[str, str]] = {
    "correct": {"forecasts": "FILE"},
    "forecast": {"horizon": "12h"},
    "fill": {},
}


class Variable(Section):
    """What one observed or forecast variable is: its kind, units, bounds and period."""

    kind: Literal["continuous", "precipitation", "direction"] = "continuous"
    min: float | None = None
    max: float | None = None
    units: str | None = Field(default=None, min_length=1)  # both tables are converted to these
    statistic: Statistic | None = None  # over the period that ends at a value's time
    period: Duration | None = None
    made_from: str | None = Field(default=None, alias="from")  # for a table that has no column of its own

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.bounds[0] >= self.bounds[1]:
            raise ValueError("min must be below max")
        if self.period == timedelta(0):
            raise ValueError("period must be longer than zero")
        if self.made_from and not (self.statistic and self.period):
            raise ValueError("`from` needs a statistic and a period, such as `statistic: min, period: 1d`")
        if self.kind == "direction" and self.statistic not in (None, "mean"):
            raise ValueError("directions have only a mean; remove `statistic`")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest possible value; infinite where there is none."""
        if self.kind == "direction":
            return 0.0, 360.0
        floor = 0.0 if self.kind == "precipitation" else float("-inf")
        return floor if self.min is None else self.min, float("inf") if self.max is None else self.max


class GraphSettings(Section):
    threshold_km: NonNegativeFloat | None = None
    height_factor: NonNegativeFloat = 100.0  # km of ground that 1 km of height counts as
    max_neighbours: int = Field(default=24, ge=0, le=256)  # 0: every station stands alone


class ModelSettings(Section):
    kind: NetworkKind = "gcn"
    fusion: Fusion = "concat"
    activation: Literal["tanh", "relu", "gelu"] = "tanh"
    loss: Loss | None = None  # mse; crps for precipitation
    hidden: int = Field(default=64, ge=1, le=1024)
    layers: int = Field(default=2, ge=1, le=8)
    members: int = Field(default=4, ge=2, le=16)  # networks that are averaged

    @property
    def folds(self) -> int:
        """Each network is one fold of a cross-validation. The code keeps "member" for a weather model's."""
        return self.members


class TrainingSettings(Section):
    device: str = "auto"
    seed: int = Field(default=0, ge=0, lt=2**32)
    epochs: PositiveFloat | None = None  # below 1: a quick trial on that share of the samples
    batch_size: PositiveInt | None = None  # samples (times) per step
    learning_rate: PositiveFloat | None = None
    subgraph_size: PositiveInt | None = None  # stations per step
    weight_decay: NonNegativeFloat = 0.5
    input_noise: NonNegativeFloat | None = None  # in standard deviations of each input
    threads: PositiveInt = 1  # steps are small: more threads add CPU time and little speed


class Choices(Section):
    """The keys that a project file and the notebook interface have in common."""

    task: TaskName
    target: str
    step: Duration | None = None
    day_starts: TimeOfDay | None = None  # midnight, in the standard time of the observations' zone
    window: Duration | None = None
    horizon: Duration | None = None
    quantiles: tuple[Annotated[float, Field(ge=0.001, le=0.999)], ...] = (0.05, 0.5, 0.95)
    thresholds: tuple[float, ...] = ()
    variables: dict[str, Variable] = Field(default_factory=dict)
    graph: GraphSettings = GraphSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()

    @field_validator("quantiles", "thresholds")
    @classmethod
    def _sort(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(values)))

    @field_validator("step", "window", "horizon")
    @classmethod
    def _refuse_zero(cls, duration: timedelta | None) -> timedelta | None:
        if duration == timedelta(0):
            raise ValueError("must be longer than zero")
        return duration

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        for key, example in REQUIRED_KEYS[self.task].items():
            if key in type(self).model_fields and getattr(self, key) is None:
                raise ValueError(f"task {self.task!r} needs the key `{key}`; add, say, `{key}: {example}`")
        if self.thresholds and self.variable(self.target).kind == "direction":
            raise ValueError("a direction cannot exceed a threshold; remove `thresholds`")
        return self

    @property
    def targets(self) -> tuple[str, ...]:
        """The variables to predict."""
        return (self.target,)

    @property
    def named_variables(self) -> tuple[str, ...]:
        """All that the settings name. A column that differs only in spelling takes the name given here."""
        sources = [variable.made_from for variable in self.variables.values() if variable.made_from]
        return tuple(dict.fromkeys([*sources, *self.variables, *self.targets]))

    def variable(self, name: str) -> Variable:
        """The named variable's description; unbounded and continuous if there is none."""
        return self.variables.get(name, Variable())

    def with_units(self, name: str) -> str:
        """A variable as people are shown it: `rain in mm`."""
        units = self.variable(name).units
        return f"{name} in {units}" if units else name

    def loss_of(self, target: str) -> Loss:
        """Squared errors say little of whether it will rain at all, so precipitation has CRPS by default."""
        return self.model.loss or ("crps" if self.variable(target).kind == "precipitation" else "mse")


class Settings(Choices):
    """All that the library needs besides the tables. A model keeps its own, with nothing left open."""

    delay: Duration | None = None  # of observations: one step for `correct`, else zero
    forecast_delay: Duration = timedelta(0)
    local_midnight: TimeOfDay = timedelta(0)  # what `day_starts` defaults to

    @property
    def start_of_day(self) -> timedelta:
        """Since midnight UTC."""
        return self.local_midnight if self.day_starts is None else self.day_starts
