"""The space in which a variable is averaged, differenced and learned."""

from typing import Literal

import numpy as np

from stationgcn.config.schema import Section
from stationgcn.config.settings import Variable


class Scale(Section):
    """Skewed amounts are worked on as square roots, directions on the circle, all else as it is."""

    shape: Literal["linear", "root", "circular"]
    unit: float = 1  # a power of ten, for values as small as those in kg/m³
    centre: float  # a usual value in the working space; it stands in where nothing is known
    low: float | None  # bounds, in the user's units
    high: float | None
    censored: bool  # values pile up at the lower bound, as dry hours do
    familiar: tuple[float, float]  # beyond this range, in the user's units, a model extrapolates

    @property
    def grain(self) -> float:
        """A size in the working space that is small beside the variable's range, yet above zero."""
        return 0.003 * float(np.ptp(self.forward(np.array(self.familiar)))) + 1e-9

    def forward(self, values: np.ndarray) -> np.ndarray:
        values = values if self.unit == 1 else values / self.unit
        return np.copysign(np.sqrt(np.abs(values)), values) if self.shape == "root" else values

    def unbounded(self, values: np.ndarray) -> np.ndarray:
        """Back to the user's units."""
        return (values * np.abs(values) if self.shape == "root" else values) * self.unit

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """Back to the user's units, inside the bounds."""
        return (
            values % 360 if self.shape == "circular" else np.clip(self.unbounded(values), self.low, self.high)
        )

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """As float64 with the seven digits that float32 holds, so that 9.76 reads 9.76."""
        size = max(*map(abs, self.familiar), 1e-20)
        return values.astype(float).round(6 - int(np.floor(np.log10(size))))

    def wrap(self, difference: np.ndarray) -> np.ndarray:
        """A difference of directions goes the short way round."""
        return (difference + 180) % 360 - 180 if self.shape == "circular" else difference

    def lift(self, values: np.ndarray) -> np.ndarray:
        """Working values as departures that can be averaged: directions become complex unit vectors."""
        return np.exp(1j * np.radians(values)) if self.shape == "circular" else values - self.centre

    def lower(self, lifted: np.ndarray) -> np.ndarray:
        return np.angle(lifted, deg=True) % 360 if self.shape == "circular" else lifted + self.centre

    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        return (values < self.familiar[0]) | (values > self.familiar[1])


def choose_scale(values: np.ndarray, variable: Variable) -> Scale:
    """The scale for a variable's training values, which may hold NaN.

    Roots are for precipitation, and for amounts that crowd against zero with a long upper tail.
    """
    low, high = variable.bounds
    values = values[np.isfinite(values)]
    if variable.kind == "direction":
        return Scale(shape="circular", centre=0, low=low, high=high, censored=False, familiar=(-1, 361))
    if not len(values):
        values = np.zeros(1)
    least, most = float(values.min()), float(values.max())
    sample = values[:: len(values) // 200_000 + 1].astype(float)
    mean, spread = sample.mean(), sample.std()
    skewed = np.mean((sample - mean) ** 3) > spread**3 and mean < 3 * spread and np.mean(sample < 0) < 0.05
    rooted = skewed or variable.kind == "precipitation"
    if rooted and least >= 0 and variable.min is None:
        low = 0.0
    unit = 10.0 ** np.floor(np.log10(spread)) if 0 < spread < 0.01 else 1
    margin = (most - least) * (0.5 if rooted else 0.25)
    return Scale(
        shape="root" if rooted else "linear",
        unit=unit,
        centre=float(np.sqrt(sample.clip(0) / unit).mean() if rooted else mean / unit),
        low=low if np.isfinite(low) else None,
        high=high if np.isfinite(high) else None,
        censored=variable.kind == "precipitation",
        familiar=(least - margin, most + margin),
    )
