"""The time step of a project, and where in the day its steps end."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from stationgcn.config.errors import InputError
from stationgcn.read.columns.times import usual_spacing

MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86400
_ROUND_STEPS_S = np.array(
    [1, 10, 30, *(MINUTE_S * np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 360, 720, 1440]))]
)
_SHORTEST_MONTH_S, _LONGEST_MONTH_S = 28 * DAY_S, 31 * DAY_S

LEAST_SPACING_FOR_MINUTES_S = 55  # a logger's clock may make the median of one-minute reports a little less
REGULAR_SHARE = 0.6  # of the rows; if more lie at one point of the step, the reports are on a clock
# That clock follows summer time if the step is long, and the rows lie at two points that are an hour apart:
SUMMER_TIME_LEAST_STEP_S = 6 * HOUR_S
SUMMER_TIME_BOTH_SHARE = 0.9  # more than this at the two
SUMMER_TIME_ONE_SHARE = 0.97  # and less than this at either


def seconds(times: pd.Series, resolution_s: int = 1) -> np.ndarray:
    """Seconds since 1970, to the nearest multiple of the resolution."""
    exact = times.to_numpy().astype("datetime64[s]", copy=False).view(np.int64)
    return exact if resolution_s == 1 else (exact + (resolution_s - 1) // 2) // resolution_s * resolution_s


@dataclass(frozen=True)
class Stamps:
    """A table's distinct times in seconds, and the share of its rows at each."""

    shares: pd.Series

    @classmethod
    def of(cls, rows: pd.DataFrame, resolution_s: int = 1) -> "Stamps":
        shares = rows["time"].value_counts(normalize=True, sort=False)
        return cls(shares.set_axis(seconds(shares.index.to_series(), resolution_s)))

    def phase(self, step_s: int) -> int | None:
        """Where in a step most rows lie, in standard time; `None` if they are spread."""
        shares = self.shares.groupby(self.shares.index % step_s).sum().round(9)
        shares = shares.sort_values(ascending=False, kind="stable")
        at_two_points = (
            shares.iloc[:2].sum() > SUMMER_TIME_BOTH_SHARE and shares.iloc[0] < SUMMER_TIME_ONE_SHARE
        )
        if step_s >= SUMMER_TIME_LEAST_STEP_S and at_two_points:
            for early, late in zip(shares.index[:2], shares.index[1::-1], strict=True):
                if (late - early) % step_s == HOUR_S:
                    return int(late)
        return int(shares.index[0]) if shares.iloc[0] > REGULAR_SHARE else None


def stamp_resolution_s(reports: pd.DataFrame, step: timedelta | None) -> int:
    """A stamp that is a few seconds off belongs to its minute, unless seconds count in these reports."""
    spacing = usual_spacing(reports)
    spacing_s = DAY_S if spacing is None else round(spacing.total_seconds())
    on_odd_clock = spacing_s % MINUTE_S and Stamps.of(reports).phase(spacing_s) is not None
    odd_step = step and step.total_seconds() % MINUTE_S
    return 1 if spacing_s < LEAST_SPACING_FOR_MINUTES_S or on_odd_clock or odd_step else MINUTE_S


def usual_step_s(reports: pd.DataFrame, place: str) -> int:
    """The usual spacing; the nearest round one where reports are irregular."""
    if (spacing := usual_spacing(reports)) is None:
        raise InputError(f"{place}: all rows have one time; training needs a record")
    step_s = round(spacing.total_seconds())
    if Stamps.of(reports).phase(step_s) is not None:
        return step_s
    if _SHORTEST_MONTH_S <= step_s <= _LONGEST_MONTH_S:
        raise InputError(f"{place}: months differ in length; give daily or weekly values")
    if step_s > DAY_S:
        return round(step_s / DAY_S) * DAY_S
    return int(_ROUND_STEPS_S[np.abs(np.log(_ROUND_STEPS_S / step_s)).argmin()])
