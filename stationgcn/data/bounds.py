"""Physical bounds for well-known quantities, where neither the project nor the data say otherwise."""

import numpy as np

from stationgcn.config.settings import Settings
from stationgcn.data.layout import Layout
from stationgcn.read.columns.names import find
from stationgcn.read.columns.quantities import quantity_named
from stationgcn.read.tables import Tables
from stationgcn.read.units import Conversion, conversion

MOST_SAMPLED = 200_000  # values that a variable is judged on
HIGH_QUANTILE = 0.99  # stands for a variable's highest values

# A share is a fraction if its high values are about 1, and a percentage if they are above half of 100.
# Between those it may be in oktas or tenths, and has no upper bound.
MOST_FRACTION = 1.1
LEAST_PERCENTAGE = 50

# The data overrule a bound if an instrument often reads a little beyond it, or if many values lie anywhere
# beyond. A few values far beyond are faults.
A_LITTLE = 0.1  # share of the high values
MOST_A_LITTLE_BEYOND = 0.001  # share of the values
MOST_BEYOND = 0.05


def with_physical_bounds(settings: Settings, tables: Tables, layout: Layout) -> Settings:
    assert tables.observations is not None
    variables = dict(settings.variables)
    for name, meaning in layout.observed.items():
        variable, header = settings.variable(name), find(meaning.column, tables.observations.columns)
        if variable.kind != "continuous" or meaning.statistic == "sum" or header is None:
            continue
        values = tables.observations[header].to_numpy(float)
        convert = conversion(tables.statement("observations", header).units, meaning.units) or Conversion()
        low, high = physical_bounds(meaning.column, convert(values[:: len(values) // MOST_SAMPLED + 1]))
        bounds = {
            "min": low if variable.min is None else variable.min,
            "max": high if variable.max is None else variable.max,
        }
        bounded = variable.model_copy(update=bounds)
        if bounded != variable and bounded.bounds[0] < bounded.bounds[1]:
            variables[name] = bounded
    return settings.model_copy(update={"variables": variables})


def physical_bounds(name: str, values: np.ndarray) -> tuple[float | None, float | None]:
    """The lowest and highest possible value of a variable; `None` where there is none that is known."""
    quantity, values = quantity_named(name), values[np.isfinite(values)]
    if quantity is None or quantity.low is None or not len(values):
        return None, None
    high_values = float(np.quantile(values, HIGH_QUANTILE))
    high = None
    if quantity.high_percent:
        high = 1.0 if high_values <= MOST_FRACTION else 100.0 if high_values > LEAST_PERCENTAGE else None

    def holds(excess: np.ndarray) -> bool:
        a_little = (excess > 0) & (excess <= A_LITTLE * abs(high_values))
        return bool(a_little.mean() <= MOST_A_LITTLE_BEYOND and (excess > 0).mean() <= MOST_BEYOND)

    return (
        quantity.low if holds(quantity.low - values) else None,
        high if high is not None and holds(values - high) else None,
    )
