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

    def gaps(self, values: np.ndarray) -> pd.DataFrame:
        """`lead_gaps` of a variable's values [row]."""
        has_values = np.zeros((len(self.issue_s), len(self.lead_s)), bool)
        known = np.isfinite(values)
        has_values[self.run[known], self.lead[known]] = True
        return lead_gaps(has_values, self.lead_s)


def lead_gaps(has_values: np.ndarray, lead_s: np.ndarray) -> pd.DataFrame:
    """[run, lead]: the time since the run's lead before, where it has a value.

    A run's first lead gets as much as its second. A run's only lead gets zero.
    """
    leads = pd.DataFrame(np.where(has_values, lead_s, np.nan), columns=lead_s)
    gaps = leads - leads.ffill(axis=1).shift(axis=1)
    return gaps.bfill(axis=1).fillna(0).where(has_values)


def usual_gaps(gaps: pd.DataFrame) -> pd.Series:
    """By lead, of those that have values: the median over the runs. NaN if it is always a run's only lead."""
    gaps = gaps.dropna(axis=1, how="all")
    return gaps.where(gaps > 0).quantile(0.5, interpolation="lower")


def gaps_by_run(gaps: pd.DataFrame, usual: pd.Series) -> pd.DataFrame:
    """[run, lead]: each run's own spacing where it shows one, and else the `usual` one of that lead.

    One longer gap among shorter ones is a lead that is missing, and not a longer period.
    """
    usual = usual.reindex(gaps.columns)
    before, after = gaps.ffill(axis=1).shift(axis=1), gaps.bfill(axis=1).shift(-1, axis=1)
    is_spacing = (gaps == before) | (gaps == after) | gaps.lt(usual) | usual.isna()
    shows_spacing = is_spacing & (gaps > 0) & (usual != 0)
    return gaps.where(shows_spacing, usual, axis=1)


def stated_periods(stated: Stated, lead_s: np.ndarray | pd.Index) -> pd.Series:
    """By lead; NaN where nothing is stated."""
    by_lead = {whole_seconds(lead): whole_seconds(period) for lead, period in stated.lead_periods.items()}
    periods = pd.Series(by_lead, dtype=float).reindex(lead_s)
    return periods if stated.period is None else periods.fillna(whole_seconds(stated.period))
