"""From the members' outputs to values, quantiles and chances, calibrated on held-out errors."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from stationgcn.config.settings import Settings
from stationgcn.data.transform import Scale
from stationgcn.network.ensemble import Outputs
from stationgcn.network.losses import Objective
from stationgcn.network.trainer import Fitted
from stationgcn.tasks.basis import Basis
from stationgcn.tasks.examples import Examples
from stationgcn.tasks.windows import Cases, Guesses, Standing

LEVELS = np.concatenate([[0.0005, 0.001, 0.0025], np.linspace(0.005, 0.995, 199), [0.9975, 0.999, 0.9995]])
WEIGHTS = (0, 0.25, 0.5, 0.75, 1)
CAUTION = 1.1  # stations hidden in training are less of a stranger than real silent or new ones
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
    errors: (
        np.ndarray
    )  # [standing × (wet, dry), level]: quantiles of the held-out errors, in units of the spread
    unrest: np.ndarray  # [(lead in seconds, the unrest that a tenth of training exceeded), lead]

    def numbers(self, windows: Guesses, outputs: Outputs, at: Cases, basis: Basis) -> dict[str, np.ndarray]:
        """The numeric columns of some cases, in the user's units.

        Unfamiliar inputs halve the correction and widen the interval. Where the network's recent errors
        are larger than is usual in training, the excess is added to the variance.
        """
        sample, station, _ = at
        standing, unfamiliar = windows.standing[sample, station], windows.unfamiliar[sample, station]
        linear, network = self.weights[standing].T * np.where(unfamiliar, 0.5, 1)
        centre = windows.guess[at] + linear * outputs.linear[at] + network * outputs.network[at]
        floor = Objective.of(basis).floor
        kind = 2 * standing + (floor is not None and centre < floor)
        miss = np.abs(self.errors[:, 3:-3]).mean(axis=1).clip(0.1)[kind]  # the mean error, in spreads
        usual = np.interp(windows.samples.lead_seconds, *self.unrest)[sample]
        excess = ((windows.unrest[sample] / usual) ** 2 - 1).clip(0)
        spread = np.exp(outputs.log_spread[at]) * np.where(unfamiliar, 1.5, 1)
        spread = np.sqrt(spread**2 + excess * np.maximum(spread, usual / miss) ** 2)
        spread = np.maximum(spread, windows.least_error[at] / miss)
        numbers = self._distribution(centre, spread, kind, basis.scale, basis.settings)
        return numbers | {name: basis.scale.rounded(values[at]) for name, values in windows.baselines.items()}

    def _distribution(
        self, centre: np.ndarray, spread: np.ndarray, kind: np.ndarray, scale: Scale, settings: Settings
    ) -> dict[str, np.ndarray]:
        def at(errors: np.ndarray) -> np.ndarray:
            step = spread * errors[kind]
            return scale.inverse(centre + (step.clip(-179.9, 179.9) if scale.shape == "circular" else step))

        def quantile(level: float) -> np.ndarray:
            return at(np.array([np.interp(level, LEVELS, errors) for errors in self.errors]))

        if settings.model.loss == "mae" or scale.shape == "circular":
            value = quantile(0.5)
        elif scale.shape == "linear" and settings.model.loss == "mse":
            value = scale.inverse(centre)
        else:  # the mean, over twenty slices of equal chance
            slices = self.errors[:, 3:-2].reshape(len(self.errors), 20, -1).mean(axis=-1)
            slices = (slices + self.errors[:, 2:-3].reshape(len(self.errors), 20, -1).mean(axis=-1)) / 2
            value = sum((at(errors) for errors in slices.T), np.zeros(1)) / 20
        columns = {"value": value} | {quantile_column(level): quantile(level) for level in settings.quantiles}
        columns = {name: scale.rounded(values) for name, values in columns.items()}
        for threshold in settings.thresholds:
            standard = (scale.forward(np.array(threshold)) - centre) / spread
            below = np.choose(kind, [np.interp(standard, errors, LEVELS) for errors in self.errors])
            certain = [
                scale.low is not None and threshold < scale.low,
                scale.high is not None and threshold >= scale.high,
            ]
            columns[threshold_column(threshold)] = np.select(certain, [1.0, 0.0], (1 - below).round(4))
        return columns


def calibrate(examples: Examples, fitted: Fitted, basis: Basis) -> Calibration:
    cases = np.isfinite(examples.residual)
    fair, rng = cases & examples.held_out[..., None], np.random.default_rng(0)
    held, fits = fitted.held_out, []
    for standing in Standing:
        own = fair & (examples.standing == standing)[..., None]
        chosen = np.flatnonzero(next((rows for rows in (own, fair) if rows.sum() >= LEAST_CASES), cases))
        chosen = chosen if len(chosen) <= MOST_CASES else rng.choice(chosen, MOST_CASES, replace=False)
        parts = held.linear, held.network, held.log_spread, examples.guess, examples.residual
        fits.append(_fit(Objective.of(basis), *(torch.from_numpy(part.ravel()[chosen]) for part in parts)))
    weights, errors = map(np.array, zip(*fits, strict=True))
    errors[[Standing.STALE, Standing.UNSEEN]] *= CAUTION
    leads = examples.samples.lead_seconds
    unrest = [(lead, np.quantile(examples.unrest[leads == lead], 0.9)) for lead in np.unique(leads)]
    return Calibration(weights, errors.reshape(-1, len(LEVELS)), np.array(unrest).T)


def _fit(
    objective: Objective, linear: Tensor, network: Tensor, log_spread: Tensor, guess: Tensor, target: Tensor
) -> tuple[tuple[float, float], list[np.ndarray]]:
    """Shrink each stage as far as the held-out cases ask, then take their errors' quantiles.

    Those of precipitation are taken apart for centres above and below the bound, whose tails differ widely.
    """
    spread, floor = log_spread.exp(), None if objective.floor is None else objective.floor - guess

    def loss(weights: tuple[float, float]) -> float:
        return float(
            objective.of_value(weights[0] * linear + weights[1] * network, spread, target, floor).mean()
        )

    weights = min(product(WEIGHTS, WEIGHTS), key=loss)
    centre = weights[0] * linear + weights[1] * network
    standard = (objective.miss(centre, target) / spread).numpy()
    never = np.zeros(len(standard), bool)
    dry, below = (never, never) if floor is None else ((target <= floor).numpy(), (centre < floor).numpy())
    sides = [side if side.sum() >= LEAST_CASES else ~never for side in (~below, below)]
    return weights, [censored_quantiles(standard[side], dry[side]) for side in sides]


def censored_quantiles(values: np.ndarray, at_most: np.ndarray) -> np.ndarray:
    """Quantiles at `LEVELS`, where some values are only upper limits (Kaplan and Meier's estimator)."""
    order = np.argsort(values)
    exact = ~at_most[order]
    survival = np.cumprod((1 - exact / np.arange(2, len(values) + 2))[::-1])[::-1]
    exact[0] = True
    return np.interp(LEVELS, survival[exact], values[order][exact])
