"""Tasks by name."""

from stationgcn.config.settings import Choices, TaskName
from stationgcn.tasks.correct import Correct
from stationgcn.tasks.fill import Fill
from stationgcn.tasks.forecast import Forecast
from stationgcn.tasks.task import Task

TASKS: dict[TaskName, type[Task]] = {"correct": Correct, "forecast": Forecast, "fill": Fill}


def task_of(settings: Choices) -> type[Task]:
    """The task that a project or a model's settings name."""
    return TASKS[settings.task]
