"""What a file, or its source's options, says that a variable's numbers mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from stationgcn.config.settings import Statistic


@dataclass(frozen=True)
class Stated:
    """`None` means that nothing is said. A period ends at the value's `time`."""

    units: str | None = None  # as `units.usual_spelling` gives them
    statistic: Statistic | None = None
    period: pd.Timedelta | None = None  # of every value
    # A forecast's period by lead, where they differ. For a total since the run began it is the lead itself.
    lead_periods: Mapping[pd.Timedelta, pd.Timedelta] = field(default_factory=dict)
    restarts: pd.Timedelta | None = None  # how often a forecast's running total starts again within a run
    is_rescaled: bool = False  # by `scale` or `offset`, which bring it to the project's units
