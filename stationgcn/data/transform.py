"""The transform under which a variable is averaged, differenced and learned."""

from typing import Any, Literal, TypeVar

import numpy as np

from stationgcn.config.schema import Section
from stationgcn.config.settings import Variable

Values = TypeVar("Values", bound=Any)  # a NumPy array or a tensor

NEGLIGIBLE_SHARE = 0.003  # of the training range
FLOAT32_DIGITS = 7

# An amount is worked on as its square root if it crowds against zero with a long upper tail:
LEAST_SKEWNESS = 1
MOST_MEAN = 3  # standard deviations above zero; kelvin and pressure lie further
MOST_NEGATIVE = 0.05  # share of the values; instruments read a little below zero
MOST_SAMPLED = 200_000  # values that this is judged on

# The training range is widened on each side by this share of itself. Skewed amounts set records by more.
RANGE_MARGIN = 0.25
SKEWED_RANGE_MARGIN = 0.5
TINY_SPREAD = 0.01  # a variable with a smaller standard deviation is rescaled by a power of ten


def short_way_round(difference: Values) -> Values:
    """A difference of directions, from -180 to 180 degrees."""
    return (difference + 180) % 360 - 180


class Transform(Section):
    """Skewed amounts are worked on as square roots, directions on the circle, all else as it is."""

    kind: Literal["linear", "root", "circular"]
    divisor: float = 1  # a power of ten, for values as small as those in kg/m³
    usual: float  # the transformed mean of training; it stands in where nothing is known
    low: float | None  # bounds, in the user's units
    high: float | None
    censored: bool  # values pile up at the lower bound, as dry hours do
    training_range: tuple[float, float]  # with a margin, in the user's units

    @property
    def is_circular(self) -> bool:
        return self.kind == "circular"

    @property
    def negligible(self) -> float:
        """A transformed size that is small beside the variable's range, yet safe to take the logarithm of."""
        extent = float(np.ptp(self.forward(np.array(self.training_range))))
        return NEGLIGIBLE_SHARE * extent + 1e-9

    def forward(self, values: np.ndarray) -> np.ndarray:
        """From the user's units to transformed values."""
        if self.divisor != 1:
            values = values / self.divisor
        return np.copysign(np.sqrt(np.abs(values)), values) if self.kind == "root" else values

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """Back to the user's units, inside the bounds."""
        if self.is_circular:
            return values % 360
        return np.clip(self.unbounded_inverse(values), self.low, self.high)

    def unbounded_inverse(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "root":
            values = values * np.abs(values)
        return values * self.divisor

    def difference(self, values: Values, reference: Values) -> Values:
        """`values - reference`, both transformed; for directions, the short way round."""
        return short_way_round(values - reference) if self.is_circular else values - reference

    def to_departure(self, values: np.ndarray) -> np.ndarray:
        """Transformed values in a form that can be averaged, and in which zero says nothing.

        That is the departure from the usual value, or for a direction its unit vector as a complex number.
        """
        return np.exp(1j * np.radians(values)) if self.is_circular else values - self.usual

    def from_departure(self, departures: np.ndarray) -> np.ndarray:
        return np.angle(departures, deg=True) % 360 if self.is_circular else departures + self.usual

    def is_out_of_range(self, values: np.ndarray) -> np.ndarray:
        """Which values, in the user's units, a model would have to extrapolate to. Missing ones are not."""
        lowest, highest = self.training_range
        return (values < lowest) | (values > highest)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """As float64 with only the digits that float32 holds, so that 9.76 reads 9.76."""
        largest = max(*map(abs, self.training_range), 1e-20)
        whole_digits = int(np.floor(np.log10(largest))) + 1
        return values.astype(float).round(FLOAT32_DIGITS - whole_digits)


class Transforms(Section):
    """Each variable's transform, by name."""

    observed: dict[str, Transform]
    forecast: dict[str, Transform]


def choose_transform(values: np.ndarray, variable: Variable) -> Transform:
    """The transform for a variable's training values, which may hold NaN."""
    low, high = variable.bounds
    if variable.kind == "direction":
        any_direction = (low - 1, high + 1)
        return Transform(
            kind="circular", usual=0, low=low, high=high, censored=False, training_range=any_direction
        )
    values = values[np.isfinite(values)]
    if not len(values):
        values = np.zeros(1)
    least, most = float(values.min()), float(values.max())
    sample = values[:: len(values) // MOST_SAMPLED + 1].astype(float)

    is_precipitation = variable.kind == "precipitation"
    rooted = is_precipitation or _crowds_against_zero(sample)
    if rooted and least >= 0 and variable.min is None:
        low = 0.0
    spread = sample.std()
    divisor = 10.0 ** np.floor(np.log10(spread)) if 0 < spread < TINY_SPREAD else 1
    usual = np.sqrt(sample.clip(0) / divisor).mean() if rooted else sample.mean() / divisor
    margin = (most - least) * (SKEWED_RANGE_MARGIN if rooted else RANGE_MARGIN)
    return Transform(
        kind="root" if rooted else "linear",
        divisor=divisor,
        usual=float(usual),
        low=low if np.isfinite(low) else None,
        high=high if np.isfinite(high) else None,
        censored=is_precipitation,
        training_range=(least - margin, most + margin),
    )


def _crowds_against_zero(sample: np.ndarray) -> bool:
    mean, spread = sample.mean(), sample.std()
    long_upper_tail = np.mean((sample - mean) ** 3) > LEAST_SKEWNESS * spread**3
    near_zero = mean < MOST_MEAN * spread
    return bool(long_upper_tail and near_zero and np.mean(sample < 0) < MOST_NEGATIVE)
