"""A ridge regression and gradient boosting, on the network's own examples and first guess."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stationgcn.config.settings import Settings
from stationgcn.data.transform import Transform
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Windows

MOST_ROWS = 50_000  # drawn at random for each fit
PENALTIES = (0.001, 0.01, 0.1, 0.3, 1, 3, 10)  # of the ridge, per row
# Boosting is kept to about the cost of the network:
MOST_TREES = 200
INPUTS_PER_SPLIT = 0.3  # share of all
BINS = 63

Regression = Callable[[np.ndarray], np.ndarray]  # [row, input] → [row, output]


@dataclass(frozen=True)
class Rival:
    """A regression of what the first guess leaves."""

    regression: Regression
    transform: Transform
    in_users_units: bool  # and else it learned transformed errors

    def __call__(self, windows: Windows) -> np.ndarray:
        """[sample, station, output] in the user's units."""
        first_guess, wanted = windows.background.first_guess, windows.background.wanted
        correction = np.zeros(first_guess.shape, np.float32)
        if wanted.any():
            correction[wanted] = self.regression(windows.inputs[wanted])
        if self.in_users_units:
            values = self.transform.inverse(first_guess) + correction
            return np.clip(values, self.transform.low, self.transform.high)
        return self.transform.inverse(first_guess + correction)


def fit_rivals(task: Task, examples: Examples, settings: Settings) -> dict[str, Rival]:
    """Each is regularised on the blocks of time that the network's folds hold out."""
    transform, wants_median = task.transform, settings.loss_of(task.target.name) == "mae"
    in_users_units = transform.kind == "root" and not wants_median  # a mean of roots, squared, is too low
    residual = examples.residual
    if in_users_units:
        residual = examples.observed - transform.inverse(examples.windows.background.first_guess)
    rng = np.random.default_rng(settings.training.seed)
    linear = _fit_linear(examples, residual, rng)
    boosted = _fit_boosted(examples, residual, rng, median=wants_median, seed=settings.training.seed)
    return {
        "linear": Rival(linear, transform, in_users_units),
        "boosted": Rival(boosted, transform, in_users_units),
    }


def _fit_linear(examples: Examples, residual: np.ndarray, rng: np.random.Generator) -> Regression:
    """One regression for each output, with the penalty that suits the middle one."""

    def rows(output: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sample, station = _draw(residual[..., output], rng)
        inputs = examples.windows.inputs[sample, station].astype(float)
        return inputs, residual[sample, station, output], examples.time_fold[sample]

    inputs, targets, folds = rows(residual.shape[-1] // 2)
    penalty = 1.0
    if len(np.unique(folds)) > 1:
        grid = {"alpha": [share * len(inputs) for share in PENALTIES]}
        search = GridSearchCV(Ridge(), grid, scoring="neg_mean_squared_error", cv=PredefinedSplit(folds))
        penalty = search.fit(StandardScaler().fit_transform(inputs), targets).best_params_["alpha"]
    fitted = []
    for output in range(residual.shape[-1]):
        inputs, targets, _ = rows(output)
        fitted.append(make_pipeline(StandardScaler(), Ridge(penalty)).fit(inputs, targets))
    return lambda inputs: np.column_stack([one.predict(inputs) for one in fitted])


def _fit_boosted(
    examples: Examples, residual: np.ndarray, rng: np.random.Generator, *, median: bool, seed: int
) -> Regression:
    """One model with the output's number as an input. One fold sets the count of trees; all are then used."""
    sample, station, output = _draw(residual, rng)
    inputs = np.column_stack([examples.windows.inputs[sample, station], output])
    targets = residual[sample, station, output]
    trees = HistGradientBoostingRegressor(
        loss="absolute_error" if median else "squared_error",
        max_iter=MOST_TREES,
        max_features=INPUTS_PER_SPLIT,
        max_bins=BINS,
        early_stopping=True,
        random_state=seed,
    )
    held = examples.time_fold[sample] == examples.time_fold[sample[-1]]
    if not held.all():
        trees.fit(inputs[~held], targets[~held], X_val=inputs[held], y_val=targets[held])
        trees.set_params(max_iter=max(int(np.argmax(trees.validation_score_)), 1))
    trees.set_params(early_stopping=False).fit(inputs, targets)
    outputs = range(residual.shape[-1])
    return lambda inputs: np.column_stack(
        [trees.predict(np.column_stack([inputs, np.full(len(inputs), number)])) for number in outputs]
    )


def _draw(residual: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Indices of at most `MOST_ROWS` places that have an observation."""
    known = np.flatnonzero(np.isfinite(residual))
    chosen = np.sort(rng.choice(known, min(len(known), MOST_ROWS), replace=False))
    return np.unravel_index(chosen, residual.shape)
