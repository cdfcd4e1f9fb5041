"""Operations along time, on [time, station] arrays with NaN for missing."""

import numpy as np


def steps_since(known: np.ndarray) -> np.ndarray:
    """Steps back to the latest known value: 0 where known, more than the length where there is none."""
    index = np.arange(len(known), dtype=np.int32)[:, None]
    return index - np.maximum.accumulate(np.where(known, index, -len(known) - 1), axis=0)


def shifted(values: np.ndarray, by: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """Each station's value `by` [row, station] steps after each row; the nearest end beyond the record."""
    rows = np.arange(len(values)) if rows is None else rows
    return np.take_along_axis(values, (rows[:, None] + by).clip(0, len(values) - 1), axis=0)


def carry_forward(values: np.ndarray, limit: int) -> np.ndarray:
    """Repeat the latest value for at most `limit` steps."""
    known = np.isfinite(values)
    if known.all():
        return values
    age = steps_since(known)
    return shifted(values, -age * (age <= limit))


def moving_sum(values: np.ndarray, before: int, after: int = 0) -> np.ndarray:
    """The sum from `before` steps back to `after` steps ahead. `values` must hold no NaN."""
    total = np.zeros((len(values) + 1, *values.shape[1:]), np.result_type(values, float))
    np.cumsum(values, axis=0, dtype=total.dtype, out=total[1:])
    index = np.arange(len(values))
    moving = total[(index + after + 1).clip(max=len(values))] - total[(index - before).clip(0)]
    return moving.astype(np.result_type(values, np.float32))


def moving_mean(values: np.ndarray, before: int, after: int = 0, *, prior: float = 1e-6) -> np.ndarray:
    """The mean of the known values in the range, and of `prior` zeros."""
    known = np.isfinite(values)
    return moving_sum(np.where(known, values, 0), before, after) / (moving_sum(known, before, after) + prior)


def rows_at(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """`values[index]`, with NaN where the index lies outside."""
    inside = (index >= 0) & (index < len(values))
    if inside.all():
        return values[index]
    result = np.full((*index.shape, *values.shape[1:]), np.nan, values.dtype)
    result[inside] = values[index[inside]]
    return result


def position_in(axis: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The index of each label in a sorted axis; -1 where it is absent."""
    if not len(axis):
        return np.full(labels.shape, -1)
    index = np.searchsorted(axis, labels).clip(max=len(axis) - 1)
    return np.where(axis[index] == labels, index, -1)
