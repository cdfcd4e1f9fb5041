"""Tests on series whose days are not independent. Arrays are [day, series], NaN for a missing day."""

import numpy as np
from scipy.special import stdtr

LEAST_DAYS = 14  # with fewer, a test gives the chance 1


def chance_of_excess(daily: np.ndarray) -> np.ndarray:
    """[series]: Student's one-sided test that the mean is above zero, on the effective number of days."""
    days = np.ma.masked_invalid(daily)
    anomaly, count = days - days.mean(axis=0), days.count(axis=0)
    memory = ((anomaly[1:] * anomaly[:-1]).mean(axis=0) / days.var(axis=0)).filled(0).clip(0, 0.9)
    score = days.mean(axis=0) / (days.std(axis=0) + 1e-9) * np.sqrt(count * (1 - memory) / (1 + memory))
    return np.where(count >= LEAST_DAYS, stdtr(count - 1, -score.filled(0)), 1)


def lasting_step(daily: np.ndarray, age: int) -> tuple[np.ndarray, np.ndarray]:
    """[series] twice: the size of a step `age` days before the end, and the chance of one so large.

    Each day is predicted from the two before it, as fitted up to the step (Box and Tiao's intervention
    analysis). A spell of bad forecasts, as it starts and as it ends, is no step and gets the chance 1.
    """
    known = np.stack([np.ones_like(daily[2:]), daily[1:-1], daily[:-2], daily[2:]], axis=-1)
    usable = np.isfinite(known).all(axis=-1)
    known = np.where(usable[..., None], known, 0)
    products, count = np.einsum("dsi,dsj->sij", known[:-age], known[:-age]), usable[:-age].sum(axis=0)
    weights = (np.linalg.pinv(products[:, :3, :3]) @ products[:, :3, 3:])[..., 0]
    surprise = known[..., 3] - (known[..., :3] * weights).sum(axis=-1)

    # What a step of one does to the surprises of its first, second and later days.
    trace = (1 - np.cumsum(weights * [0, 1, 1], axis=1)).T[np.arange(age).clip(max=2)] * usable[-age:]
    with np.errstate(all="ignore"):
        energy, noise = (trace**2).sum(axis=0), (surprise[:-age] ** 2).sum(axis=0) / (count - 3)
        size = (trace * surprise[-age:]).sum(axis=0) / energy
        error = np.sqrt(noise / energy * (1 + trace.sum(axis=0) ** 2 / energy / count))
        chance = 2 * stdtr(count - 3, -np.abs(size / error))
        course = list(daily[-age - 2 : -age])  # how the series would have gone on
        for _ in range(age):
            course.append(weights[:, 0] + weights[:, 1] * course[-1] + weights[:, 2] * course[-2])
        lasted = ((daily[-age:] - course[2:]) / size > 1 / 3).all(axis=0)
        lasted &= (surprise[-age - 3 : -age] ** 2 < 16 * noise).all(axis=0)  # the days before were ordinary
    return size, np.where(lasted & (count >= LEAST_DAYS) & np.isfinite(chance), chance, 1)
