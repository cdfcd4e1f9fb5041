"""What period a forecast covers at each lead. Durations are in whole seconds."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd

from stationgcn.data.time_step import seconds
from stationgcn.read.stated import Stated


def whole_seconds(duration: timedelta | None) -> int:
    return 0 if duration is None else round(duration.total_seconds())


@dataclass(frozen=True)
class RunsAndLeads:
    """The distinct issue times and leads of a table, sorted, and each row's index among them."""

    issue_s: np.ndarray
    lead_s: np.ndarray
    run: np.ndarray  # [row]
    lead: np.ndarray  # [row]

    @classmethod
    def of(cls, forecasts: pd.DataFrame) -> Self:
        issued = seconds(forecasts["issue_time"])
        run, issue_s = pd.factorize(issued, sort=True)
        lead, lead_s = pd.factorize(seconds(forecasts["time"]) - issued, sort=True)
        return cls(issue_s, lead_s, run, lead)

    def gaps(self, values: np.ndarray) -> pd.Series:
        """`lead_gaps` of a variable's values [row]."""
        has_values = np.zeros((len(self.issue_s), len(self.lead_s)), bool)
        known = np.isfinite(values)
        has_values[self.run[known], self.lead[known]] = True
        return lead_gaps(has_values, self.lead_s)


def lead_gaps(has_values: np.ndarray, lead_s: np.ndarray) -> pd.Series:
    """By lead: the usual time since a run's lead before, from [run, lead].

    A run's first lead gets as much as its second. It is NaN for a lead that is always its run's only one.
    """
    run, lead = np.nonzero(has_values)
    leads = pd.Series(lead_s[lead])
    gaps = leads.groupby(run).diff().groupby(run).bfill()
    return gaps.groupby(leads).quantile(0.5, interpolation="lower")


def own_periods(
    gaps: pd.Series, stated: Stated, known: dict[int, int], *, most: int | None, alone: int
) -> pd.Series:
    """By lead: what is stated; else what is `known` from training; else the gap, but at `most` so much.

    A lead with no gap covers `alone`.
    """
    periods = gaps.fillna(alone).clip(upper=most)
    periods.update(pd.Series(known, dtype=float))
    if stated.period is not None:
        periods[:] = whole_seconds(stated.period)
    by_lead = {whole_seconds(lead): whole_seconds(period) for lead, period in stated.lead_periods.items()}
    periods.update(pd.Series(by_lead, dtype=float))
    return periods.astype(np.int64)
