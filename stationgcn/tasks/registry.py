"""Tasks by name."""

from stationgcn.tasks.correct import Correct
from stationgcn.tasks.fill import Fill
from stationgcn.tasks.forecast import Forecast
from stationgcn.tasks.task import Task

TASKS: dict[str, type[Task]] = {"correct": Correct, "forecast": Forecast, "fill": Fill}
