"""Arithmetic on arrays in which NaN marks a missing value."""

import numpy as np


def ratio(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`total / weight`, which is missing where both are zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return total / weight


def known_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the known values along the first axis; missing where there are none."""
    count = np.isfinite(values).sum(axis=0, dtype=np.float32)
    return ratio(np.nansum(values, axis=0), count)


def first_known(*choices: np.ndarray | float) -> np.ndarray:
    """At each place, the first choice that is not missing."""
    result = np.asarray(choices[0])
    for choice in choices[1:]:
        result = np.where(np.isnan(result), choice, result)
    return result
