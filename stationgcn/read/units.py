"""Units as weather data spell them, converted by Pint."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pint
    from pint.facets.plain import PlainQuantity

# The CF spelling, and others that Pint would not know or would take for something else, such as coulomb,
# farad, kilotonne or "per millisecond". Letter case and spaces do not count in those.
SPELLINGS = {
    "degC": "c, °c, degc, deg_c, degreec, degreesc, degree_c, degrees_c, celsius, degree_celsius, "
    "degrees_celsius, degreecelsius, degreescelsius, gradc",
    "degF": "f, °f, degf, deg_f, degreesf, degrees_f, fahrenheit, degree_fahrenheit, degreesfahrenheit",
    "K": "k, °k, degk, kelvin, degrees_k",
    "m s-1": "m/s, ms-1, mps, m/sec, meters/second, metres/second",
    "km h-1": "km/h, kmh, kph, km/hr",
    "knot": "kt, kts, kn, knots",
    "mile h-1": "mph",
    "hPa": "hpa, mb, mbar, millibar, millibars",
    "inch": "in, inches",
    "m": "gpm, mofwaterequivalent",
    "kg m-2": "kg/m2, kgm-2, l/m2",
    "W m-2": "w/m2, wm-2",
    "ug m-3": "ug/m3, ugm-3, μg/m3, μgm-3, ug/m3lc",
    "mg m-3": "mg/m3, mgm-3",
    "%": "percent, pct, %rh",
    "1": "0-1, fraction, proportion",
    "degree": "°, deg, degrees, degreetrue, degrees_true",
    "ppb": "ppbv, partsperbillion",
    "ppm": "ppmv, partspermillion",
}
DEFINITIONS = ("ppb = 1e-9", "okta = 0.125")
WATER_DENSITY = "1000 kg / m**3"  # by which 1 kg m-2 of water is 1 mm
SHIFTED_DECIMALS = 9  # so that 32 °F is exactly 0 °C
LONGEST_UNITS = 40  # characters

_USUAL = {
    other.lower().replace(" ", ""): usual
    for usual, others in SPELLINGS.items()
    for other in (usual, *others.split(", "))
}
_FACTOR = r"(?:[^\W\d]|%)+(?:-?\d)?"  # a name and its power. Pint would also evaluate any arithmetic.
_PRODUCT = re.compile(rf"(?:1|{_FACTOR})(?: ?[ ./*] ?{_FACTOR})*")


@dataclass(frozen=True)
class Conversion:
    """`value × scale × period ** period_power + offset`, with the period in seconds.

    The power is 1 from a rate to an amount, as from kg m-2 s-1 to mm, and -1 back, as from J m-2 to W m-2.
    """

    scale: float = 1
    offset: float = 0
    period_power: int = 0

    def __call__(self, values: np.ndarray, period_s: np.ndarray | float = 1) -> np.ndarray:
        if self == Conversion():
            return values
        scaled = values * self.scale * np.float_power(period_s, self.period_power)
        return np.round(scaled + self.offset, SHIFTED_DECIMALS) if self.offset else scaled


@cache
def usual_spelling(text: str) -> str | None:
    """Units as the CF conventions would write them; `None` if the text is no known unit."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).strip().strip("[]()").strip()
    text = text.replace("−", "-").replace("**", "").replace("^", "")
    if usual := _USUAL.get(text.lower().replace(" ", "")):
        return usual
    if text in ("mm", "cm", "km", "Pa", "kPa"):  # so common that Pint, which is slow to load, is spared
        return text
    is_known = len(text) <= LONGEST_UNITS and _PRODUCT.fullmatch(text) and _parsed(text) is not None
    return text if is_known else None


@cache
def conversion(given: str | None, wanted: str | None) -> Conversion | None:
    """From one unit to another; `None` if there is no way. A side that states none needs no conversion."""
    if given is None or wanted is None or given == wanted:
        return Conversion()
    source, goal = _parsed(given), _parsed(wanted)
    if source is None or goal is None:
        return None
    registry = _registry()
    if source.dimensionality == goal.dimensionality:
        zero, one = (registry.Quantity(value, source).to(goal).magnitude for value in (0.0, 1.0))
        return Conversion(scale=float(f"{one - zero:.12g}"), offset=float(f"{zero:.12g}"))
    as_depth = [_water_as_depth(registry.Quantity(1.0, units).to_base_units()) for units in (source, goal)]
    for power in (0, 1, -1):
        ratio = as_depth[0] * registry.second**power / as_depth[1]
        if ratio.dimensionless:
            return Conversion(scale=float(f"{ratio.to('').magnitude:.12g}"), period_power=power)
    return None


def _water_as_depth(amount: "PlainQuantity") -> "PlainQuantity":
    """A mass per area, or its rate, as a depth of water. Anything else stays as it is."""
    is_water = amount.check("[mass] / [area]") or amount.check("[mass] / [area] / [time]")
    return amount / _registry().Quantity(WATER_DENSITY) if is_water else amount


def _parsed(units: str) -> "pint.Unit | None":
    import pint

    if not _PRODUCT.fullmatch(units):
        return None
    with_powers = re.sub(r"(?<=[^\W\d])(-?\d)", r"**\1", units).replace(".", " ")
    try:
        return _registry().parse_units("" if units == "1" else with_powers)
    except (pint.PintError, ValueError, TypeError):
        return None


@cache
def _registry() -> "pint.UnitRegistry":
    import pint  # it takes half a second, and most projects convert nothing

    registry: pint.UnitRegistry = pint.UnitRegistry(on_redefinition="ignore")
    for definition in DEFINITIONS:
        registry.define(definition)
    return registry
