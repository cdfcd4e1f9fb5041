"""Whether the observations and the forecasts of one variable are in different units, by their values."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

# Temperatures
TEMPERATURE_SCALES = {"degC": (1.0, 0.0), "K": (1.0, 273.15), "degF": (1.8, 32.0)}  # factor and shift from °C
SYMBOLS = {"degC": "°C", "K": "K", "degF": "°F"}
COLDEST_C, HOTTEST_C = -90, 60  # just beyond the world's records
LARGEST_ERROR_C = 10  # no forecast of temperature is usually further off
LEAST_GAP_DEGREES = 15  # a smaller difference between the two sides may be bias
LEAST_ERROR_CUT = 3  # the right units make the usual error at least this many times smaller

# Factors
FEWEST_PAIRS = 10  # in which neither side is zero; one missed shower says nothing about units
LEAST_UNITS_FACTOR = 25  # a factor of 100, less a real bias of 4
LEAST_BIAS_FACTOR = 1.5  # a smaller one is too common to point out
STEADY_SHARE = 0.8  # of the pairs, in which the same side is the larger
STRAY_SHARE = 0.01  # of the values at either end, which may be faults or codes for "missing"


@dataclass(frozen=True)
class Mismatch:
    """How the two sides differ."""

    description: str  # it follows "they differ"
    is_of_units: bool  # if not, it may be a real bias
    observed_units: str | None = None  # as CF spells them, where the values tell
    forecast_units: str | None = None


def compare_sides(
    observed: np.ndarray, forecast: np.ndarray, *, may_be_temperature: bool = True
) -> Mismatch | None:
    """How paired values differ, beyond a forecast's usual errors. Pairs with a NaN are left out."""
    is_pair = np.isfinite(observed) & np.isfinite(forecast)
    if not is_pair.any():
        return None
    observed = _without_strays(observed[is_pair].astype(float))
    forecast = _without_strays(forecast[is_pair].astype(float))

    by_factor = _by_factor(observed, forecast)
    if not may_be_temperature or (by_factor and by_factor.is_of_units):
        return by_factor
    return _by_temperature_scale(observed, forecast) or by_factor


def _by_temperature_scale(observed: np.ndarray, forecast: np.ndarray) -> Mismatch | None:
    """The two scales in which the sides agree best, if they then agree as forecasts do."""
    errors_c = {}
    for observed_units, forecast_units in permutations(TEMPERATURE_SCALES, 2):
        observed_c = _in_celsius(observed, observed_units)
        forecast_c = _in_celsius(forecast, forecast_units)
        if COLDEST_C < np.median(observed_c) < HOTTEST_C:
            errors_c[observed_units, forecast_units] = float(np.median(np.abs(observed_c - forecast_c)))
    if not errors_c:
        return None

    best = min(errors_c, key=errors_c.__getitem__)
    gap = abs(np.median(observed - forecast))
    if gap < LEAST_GAP_DEGREES or errors_c[best] > min(LARGEST_ERROR_C, gap / LEAST_ERROR_CUT):
        return None
    observed_units, forecast_units = best
    description = f"as {SYMBOLS[observed_units]} does from {SYMBOLS[forecast_units]}"
    return Mismatch(description, True, observed_units, forecast_units)


def _in_celsius(values: np.ndarray, units: str) -> np.ndarray:
    factor, shift = TEMPERATURE_SCALES[units]
    return (values - shift) / factor


def _by_factor(observed: np.ndarray, forecast: np.ndarray) -> Mismatch | None:
    """One side is a steady multiple of the other."""
    smaller, larger = sorted((observed, forecast), key=_size)
    is_telling = (smaller != 0) & (larger != 0)  # dry hours and nights are zero in any units
    if is_telling.sum() < FEWEST_PAIRS:
        return None
    factor = _size(larger) / _size(smaller)
    ratios = larger[is_telling] / smaller[is_telling]

    # Kelvin is a large multiple of a few °C, but it varies no more than they do.
    varies_as_much_more = larger.std() >= LEAST_UNITS_FACTOR * smaller.std()
    is_of_units = min(factor, np.median(np.abs(ratios))) >= LEAST_UNITS_FACTOR and varies_as_much_more
    is_steady = factor >= LEAST_BIAS_FACTOR and np.mean(ratios > 1) >= STEADY_SHARE
    if not (is_of_units or is_steady):
        return None
    two_digits = float(f"{factor:.2g}")
    return Mismatch(f"by a factor of about {two_digits:,.10g}", bool(is_of_units))


def _without_strays(values: np.ndarray) -> np.ndarray:
    """The values, with the most extreme held to the range of the rest. Zeros do not count towards it."""
    if not values.any():
        return values
    low, high = np.quantile(values[values != 0], [STRAY_SHARE, 1 - STRAY_SHARE], method="nearest")
    return np.where(values == 0, 0, values.clip(low, high))


def _size(values: np.ndarray) -> float:
    return float(np.abs(values).mean())
