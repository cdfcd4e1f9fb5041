"""Operations along time, on [time, station] arrays with NaN for missing."""

import numpy as np

_NEXT_TO_NOTHING = 1e-6  # a count that keeps 0 / 0 at zero and changes no other mean


def steps_since(known: np.ndarray) -> np.ndarray:
    """Steps back to the latest known value: 0 where known, more than the length where there is none."""
    step = np.arange(len(known), dtype=np.int32)[:, None]
    long_ago = -len(known) - 1
    latest_known = np.maximum.accumulate(np.where(known, step, long_ago), axis=0)
    return step - latest_known


def steps_until(known: np.ndarray) -> np.ndarray:
    """Steps ahead to the next known value, counted as `steps_since` counts back."""
    return steps_since(known[::-1])[::-1]


def carry_forward(values: np.ndarray, limit: int) -> np.ndarray:
    """Repeat the latest value for at most `limit` steps."""
    known = np.isfinite(values)
    if known.all():
        return values
    age = steps_since(known)
    source = np.arange(len(values))[:, None] - age * (age <= limit)
    return np.take_along_axis(values, source.clip(0), axis=0)


def moving_sum(values: np.ndarray, before: int, after: int = 0) -> np.ndarray:
    """The sum from `before` steps back to `after` steps ahead. `values` must hold no NaN."""
    total = np.zeros((len(values) + 1, *values.shape[1:]), np.result_type(values, float))
    np.cumsum(values, axis=0, dtype=total.dtype, out=total[1:])
    step = np.arange(len(values))
    first, stop = (step - before).clip(0), (step + after + 1).clip(max=len(values))
    return (total[stop] - total[first]).astype(np.result_type(values, np.float32))


def moving_mean(
    values: np.ndarray, before: int, after: int = 0, *, prior: float = _NEXT_TO_NOTHING
) -> np.ndarray:
    """The mean of the known values in the range and of `prior` zeros, which shrink a mean of few."""
    known = np.isfinite(values)
    total = moving_sum(np.where(known, values, 0), before, after)
    return total / (moving_sum(known, before, after) + prior)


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
