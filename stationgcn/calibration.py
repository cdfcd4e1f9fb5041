"""From the members' outputs to values, quantiles and chances, calibrated on held-out errors."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from stationgcn.network.ensemble import Outputs
from stationgcn.network.losses import Objective
from stationgcn.network.trainer import Fitted
from stationgcn.settings import Settings
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.scale import Scale
from stationgcn.tasks.windows import Standing

LEVELS = np.concatenate([[0.0005, 0.001, 0.0025], np.linspace(0.005, 0.995, 199), [0.9975, 0.999, 0.9995]])
WEIGHTS = (0, 0.25, 0.5, 0.75, 1)
MOST_CASES = 200_000
LEAST_CASES = 100  # a standing with fewer held-out errors borrows those of all


def quantile_column(level: float) -> str:
    """`q05`, `q50`, `q97.5`"""
    return "q" + "0" * (level < 0.1) + f"{100 * level:.10g}"


def threshold_column(threshold: float) -> str:
    return f"p_above_{threshold:.10g}"


@dataclass(frozen=True)
class Calibration:
    weights: np.ndarray  # [standing, (linear stage, network)]: how much of each was kept
    errors: np.ndarray  # [standing, level]: quantiles of the held-out errors, in units of the spread

    def centre(
        self, guess: np.ndarray, outputs: Outputs, standing: np.ndarray, trust: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """All arguments are [case]."""
        linear, network = self.weights[standing].T
        return guess + trust * (linear * outputs.linear + network * outputs.network)

    def columns(
        self, centre: np.ndarray, spread: np.ndarray, standing: np.ndarray, scale: Scale, settings: Settings
    ) -> dict[str, np.ndarray]:
        """`value`, the quantiles and the chances, in the user's units, for [case] in the working space."""

        def at(errors: np.ndarray) -> np.ndarray:
            step = spread * errors[standing]
            return scale.inverse(centre + (step.clip(-179.9, 179.9) if scale.shape == "circular" else step))

        def quantile(level: float) -> np.ndarray:
            return at(np.array([np.interp(level, LEVELS, errors) for errors in self.errors]))

        if settings.model.loss == "mae" or scale.shape == "circular":
            value = quantile(0.5)
        elif scale.shape == "linear" and settings.model.loss == "mse":
            value = scale.inverse(centre)
        else:
            slices = self.errors[:, 3:-2].reshape(len(Standing), 20, -1).mean(axis=-1)
            slices = (slices + self.errors[:, 2:-3].reshape(len(Standing), 20, -1).mean(axis=-1)) / 2
            value = sum(at(errors) for errors in slices.T) / 20
        columns = {"value": value} | {quantile_column(level): quantile(level) for level in settings.quantiles}
        for threshold in settings.thresholds:
            standard = (scale.forward(np.array(threshold)) - centre) / spread
            below = np.choose(standing, [np.interp(standard, errors, LEVELS) for errors in self.errors])
            certain = [
                scale.low is not None and threshold < scale.low,
                scale.high is not None and threshold >= scale.high,
            ]
            columns[threshold_column(threshold)] = np.select(certain, [1.0, 0.0], 1 - below)
        return columns


def calibrate(examples: Examples, fitted: Fitted, basis: Basis) -> Calibration:
    """Shrink each stage as far as held-out errors ask, then take those errors' quantiles."""
    cases = np.isfinite(examples.residual) & examples.held_out[..., None]
    objective, rng = Objective.of(basis), np.random.default_rng(0)
    weights, errors = np.zeros((len(Standing), 2)), np.zeros((len(Standing), len(LEVELS)))
    for standing in Standing:
        own = cases & (examples.standing == standing)[..., None]
        borrowed = own.sum() < LEAST_CASES
        chosen = np.flatnonzero(
            cases if borrowed and cases.any() else own if own.any() else np.isfinite(examples.residual)
        )
        chosen = chosen if len(chosen) <= MOST_CASES else rng.choice(chosen, MOST_CASES, replace=False)
        held = fitted.held_out
        linear, network, log_spread, target = (
            torch.from_numpy(values.ravel()[chosen])
            for values in (held.linear, held.network, held.log_spread, examples.residual)
        )
        guess, spread = torch.from_numpy(examples.guess.ravel()[chosen]), log_spread.exp()
        floor = None if objective.floor is None else objective.floor - guess
        _, first, second = min(
            (
                float(objective.of_value(first * linear + second * network, spread, target, floor).mean()),
                first,
                second,
            )
            for first, second in product(WEIGHTS, WEIGHTS)
        )
        standard = objective.miss(first * linear + second * network, target) / spread
        dry = np.zeros(len(chosen), bool) if floor is None else (target <= floor).numpy()
        weights[standing], errors[standing] = (first, second), censored_quantiles(standard.numpy(), dry)
    return Calibration(weights, errors)


def censored_quantiles(values: np.ndarray, at_most: np.ndarray) -> np.ndarray:
    """Quantiles at `LEVELS`, where some values are only upper limits (Kaplan and Meier's estimator)."""
    order = np.argsort(values)
    exact = ~at_most[order]
    survival = np.cumprod((1 - exact / np.arange(2, len(values) + 2))[::-1])[::-1]
    exact[0] = True
    return np.interp(LEVELS, survival[exact], values[order][exact])
