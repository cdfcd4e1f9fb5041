"""LightGBM on lags and neighbours: a booster for each lead, all grown in step on one set of bins."""

from collections.abc import Iterator
from functools import cache

import lightgbm
import numpy as np
from problem import WINDOW, Predict, Problem, serve

TRENDS = (1, 3, 6, 12, WINDOW)  # steps
PARAMETERS = {
    "learning_rate": 0.1,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.25,
    "bagging_freq": 5,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def features(problem: Problem, series: np.ndarray, issues: np.ndarray) -> np.ndarray:
    """[issue × station, feature]: the target's window, and levels and trends here and at the neighbours."""
    now, target, weather = series[issues], series[..., 0], series[..., :-4]
    columns = [np.broadcast_to(np.arange(now.shape[1]), now.shape[:2]), *np.moveaxis(now, -1, 0)]
    columns += [target[issues - lag] - target[issues] for lag in range(1, WINDOW + 1)]
    for number, values in enumerate(np.moveaxis(weather, -1, 0)):
        around, whole = problem.around(values), values.mean(axis=1, keepdims=True)
        columns += [(around - values)[issues], (whole - values)[issues]]
        for source in (values, around) if number else (around, whole):
            columns += [source[issues] - source[issues - lag] for lag in TRENDS]
    return np.stack(np.broadcast_arrays(*columns), dtype=np.float32).reshape(len(columns), -1).T


def boost(problem: Problem) -> Iterator[Predict]:
    series = problem.series(problem.past)
    issues, changes = problem.changes(series)
    parameters = PARAMETERS | {"objective": problem.score}
    binned = lightgbm.Dataset(features(problem, series, issues), params=parameters).construct()
    boosters = []
    for change in changes.reshape(-1, problem.horizon).T:
        seen = np.flatnonzero(np.isfinite(change))
        boosters.append(lightgbm.Booster(parameters, binned.subset(seen).construct().set_label(change[seen])))
    tested = cache(lambda: np.ascontiguousarray(features(problem, problem.series(), problem.issues)))
    total, done = 0, 0

    def predict() -> np.ndarray:
        nonlocal total, done
        added = np.stack([booster.predict(tested(), start_iteration=done) for booster in boosters], axis=-1)
        total, done = total + added, boosters[0].current_iteration()
        return total.reshape(len(problem.issues), -1, problem.horizon)

    while True:
        for booster in boosters:
            booster.update()
        yield predict


if __name__ == "__main__":
    serve({"LightGBM": boost})
