"""A Dataset as features read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from stationgcn.data.meaning import ForecastMeaning
from stationgcn.data.resampling import of_pieces
from stationgcn.data.series import position_in, rows_at
from stationgcn.data.time_axis import NO_TIME, in_seconds
from stationgcn.data.transform import Transforms
from stationgcn.features.neighbours import Neighbours
from stationgcn.features.timing import Timing


@dataclass(frozen=True)
class Record:
    """The observations and runs of a station network. A measurement that was rejected reads as missing."""

    data: xr.Dataset  # as `data/dataset.py` describes it
    transforms: Transforms
    timing: Timing
    neighbours: Neighbours
    forecast_meanings: Mapping[str, ForecastMeaning]

    @property
    def station_count(self) -> int:
        return self.data.sizes["station"]

    @cached_property
    def sites(self) -> np.ndarray:
        """[station, (latitude, longitude, elevation, other attributes)]"""
        return self._array("site")

    @cached_property
    def times(self) -> np.ndarray:
        """[time] of the observations."""
        return self._array("time")

    @cached_property
    def issue_times(self) -> np.ndarray:
        """[run]"""
        return self._array("issue_time")

    @cached_property
    def leads(self) -> np.ndarray:
        """[lead]"""
        return self._array("lead")

    @cached_property
    def forecast(self) -> dict[str, np.ndarray]:
        """Each predictor's [run, lead, station], in the user's units; of an ensemble, the members' mean."""
        return self._by_name("forecast", "predictor")

    @cached_property
    def ensemble_spread(self) -> dict[str, np.ndarray]:
        """Each target's [run, lead, station]: the members' standard deviation."""
        return self._by_name("spread", "target")

    @property
    def missing(self) -> np.ndarray:
        """[variable, time, station]: where there is no accepted measurement."""
        return self._array("rejected") | np.isnan(self._array("observed"))

    def variable_index(self, variable: str) -> int:
        return self._array("variable").tolist().index(variable)

    def observed(self, variable: str, times: np.ndarray) -> np.ndarray:
        """[*times, station] in the user's units; NaN where there is no accepted measurement."""
        number, at = self.variable_index(variable), position_in(self.times, times)
        values = rows_at(self._array("observed")[number], at)
        if len(self.times):
            values[self._array("rejected")[number][at]] = np.nan
        return values

    def longer_leads(self, target: str) -> dict[np.timedelta64, np.timedelta64]:
        """The leads at which a forecast covers several periods of the observations, and how much."""
        meaning = self.forecast_meanings.get(target)
        pairs = meaning.longer_leads if meaning else ()
        return {in_seconds(lead): in_seconds(period) for lead, period in pairs}

    def verifying(self, target: str, valid_times: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """As `observed`, but over the same period as a forecast with each of the leads covers."""
        values = self.observed(target, valid_times)
        for lead, covered in self.longer_leads(target).items():
            meaning, at = self.forecast_meanings[target], np.broadcast_to(leads == lead, valid_times.shape)
            steps_back = np.arange(NO_TIME, covered, in_seconds(meaning.period))
            pieces = [self.observed(target, valid_times[at] - back) for back in steps_back]
            values[at] = of_pieces(
                pieces, meaning.statistic, circular=self.transforms.observed[target].is_circular
            )
        return values

    def observed_departures(self, variable: str, times: np.ndarray) -> np.ndarray:
        """The same as departures, which can be averaged."""
        transform = self.transforms.observed[variable]
        return transform.to_departure(transform.forward(self.observed(variable, times)))

    def forecast_at(self, predictor: str, run: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """[..., station] in the user's units, from indices on the two axes; NaN where either is negative."""
        by_run_and_lead = self.forecast[predictor].reshape(-1, self.station_count)
        exists = (run >= 0) & (lead >= 0)
        return rows_at(by_run_and_lead, np.where(exists, run * len(self.leads) + lead, -1))

    def hiding(self, hidden: np.ndarray) -> Self:
        """The record without the observations `hidden`, [variable, time, station] or [time, station]."""
        rejected = self.data.variables["rejected"]
        return replace(self, data=self.data.assign(rejected=(rejected.dims, rejected.values | hidden)))

    def without_runs(self) -> Self:
        return replace(self, data=self.data.isel(issue_time=slice(0)))

    def _array(self, name: str) -> np.ndarray:
        return self.data.variables[name].values

    def _by_name(self, array: str, axis: str) -> dict[str, np.ndarray]:
        return dict(zip(self._array(axis).tolist(), self._array(array), strict=True))
