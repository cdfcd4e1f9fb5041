"""Quality control, and what training data looked like."""

from datetime import timedelta

import numpy as np
import xarray as xr

from stationgcn.schema import Section
from stationgcn.settings import Settings


class Profile(Section):
    """What quality control and the check of units keep from training. It is stored as JSON."""


def profile_of(data: xr.Dataset, settings: Settings) -> Profile:
    return Profile()


def lookback(settings: Settings) -> timedelta:
    """How much of the past decides whether a value is rejected."""
    return timedelta(0)


def check_units(given: xr.Dataset, settings: Settings, profile: Profile) -> None:
    """Refuse new data whose units differ from those of training."""


def screen(data: xr.Dataset, settings: Settings, profile: Profile) -> xr.Dataset:
    """Set `rejected`. Except for `fill`, a value is judged only by values at or before its time."""
    low, high = np.array([settings.variable(name).bounds for name in data["variable"].values]).T
    observed = data["observed"].values
    impossible = (observed < low[:, None, None]) | (observed > high[:, None, None])
    return data.assign(rejected=(data["observed"].dims, impossible))
