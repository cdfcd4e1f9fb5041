"""A ridge regression and gradient boosting, on the network's own examples and first guess."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stationgcn.model.model import CHUNK_ROWS, CHUNK_SAMPLES
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.task import Task
from stationgcn.tasks.windows import Samples

MOST_ROWS = 50_000  # drawn at random for each fit
PENALTIES = (0.001, 0.01, 0.1, 0.3, 1, 3, 10)  # per row

Regression = Callable[[np.ndarray], np.ndarray]  # [row, input] → [row, output]


@dataclass(frozen=True)
class Rivals:
    basis: Basis
    regressions: dict[str, Regression]

    def predict(self, task: Task, samples: Samples, wanted: np.ndarray) -> dict[str, np.ndarray]:
        """Each rival's values for a `Model.view`, in the order of the rows of `Model.predict_tables`."""
        scale = self.basis.scale
        parts: dict[str, list[np.ndarray]] = {name: [np.empty(0)] for name in self.regressions}
        size = int(np.clip(CHUNK_ROWS // wanted.shape[1], 1, CHUNK_SAMPLES))
        for at in range(0, len(samples), size):
            windows = task.cut(samples[at : at + size])
            inputs, asked = windows.inputs(), wanted[at : at + size]
            rows = np.broadcast_to(asked[:, None], (*windows.samples.time.shape, asked.shape[1]))
            for name, regression in self.regressions.items():
                shift = np.zeros(windows.guess.shape, np.float32)
                if windows.wanted.any():
                    shift[windows.wanted] = regression(inputs[windows.wanted])
                if _in_units(self.basis):
                    values = np.clip(scale.inverse(windows.guess) + shift, scale.low, scale.high)
                else:
                    values = scale.inverse(windows.guess + shift)
                parts[name].append(values.transpose(0, 2, 1)[rows])
        return {name: np.concatenate(values, dtype=np.float32) for name, values in parts.items()}


def fit_rivals(examples: Examples, basis: Basis) -> Rivals:
    """Each learns what the first guess leaves, and is regularised on the blocks of time held out."""
    residual = examples.residual
    if _in_units(basis):
        residual = examples.observed - basis.scale.inverse(examples.guess)
    rng = np.random.default_rng(basis.settings.training.seed)
    linear = _fit_linear(examples, residual, rng)
    return Rivals(basis, {"linear": linear, "boosted": _fit_boosted(examples, residual, basis, rng)})


def _in_units(basis: Basis) -> bool:
    """A mean of roots, squared, is too low; so a mean is learned in the user's units."""
    return basis.scale.shape == "root" and basis.settings.model.loss != "mae"


def _fit_linear(examples: Examples, residual: np.ndarray, rng: np.random.Generator) -> Regression:
    """One regression for each output, with the penalty that suits the middle one."""

    def rows(output: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        at = _draw(residual[..., output], rng)
        return examples.inputs[at].astype(float), residual[..., output][at], examples.time_fold[at[0]]

    inputs, targets, folds = rows(residual.shape[-1] // 2)
    penalty = 1.0
    if len(np.unique(folds)) > 1:
        grid = {"alpha": [share * len(inputs) for share in PENALTIES]}
        search = GridSearchCV(Ridge(), grid, scoring="neg_mean_squared_error", cv=PredefinedSplit(folds))
        penalty = search.fit(StandardScaler().fit_transform(inputs), targets).best_params_["alpha"]
    fitted = [
        make_pipeline(StandardScaler(), Ridge(penalty)).fit(*rows(output)[:2])
        for output in range(residual.shape[-1])
    ]
    return lambda inputs: np.column_stack([one.predict(inputs) for one in fitted])


def _fit_boosted(
    examples: Examples, residual: np.ndarray, basis: Basis, rng: np.random.Generator
) -> Regression:
    """One model with the output's number as an input. One fold sets the count of trees; all are then used."""
    at = sample, station, output = _draw(residual, rng)
    inputs, targets = np.column_stack([examples.inputs[sample, station], output]), residual[at]
    trees = HistGradientBoostingRegressor(
        loss="absolute_error" if basis.settings.model.loss == "mae" else "squared_error",
        max_iter=200,
        max_features=0.3,
        max_bins=63,
        early_stopping=True,
        random_state=basis.settings.training.seed,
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
    """Indices of at most `MOST_ROWS` places that have a target."""
    known = np.flatnonzero(np.isfinite(residual))
    chosen = np.sort(rng.choice(known, min(len(known), MOST_ROWS), replace=False))
    return np.unravel_index(chosen, residual.shape)
