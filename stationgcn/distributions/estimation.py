"""Estimating a calibration from the held-out errors."""

from itertools import product

import numpy as np
import torch

from stationgcn.distributions.calibration import Calibration
from stationgcn.distributions.logistic import LogisticHead, shifts_and_log_spreads
from stationgcn.features.situation import StationState
from stationgcn.network.folds import Stages
from stationgcn.network.head import Truth
from stationgcn.network.training_set import TrainingSet
from stationgcn.tasks.windows import Cases, Windows

# Every half percent, and finer in the tails, out to beyond the quantiles that a project may ask for.
LEVELS = np.concatenate([[0.0005, 0.001, 0.0025], np.linspace(0.005, 0.995, 199), [0.9975, 0.999, 0.9995]])
STAGE_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)  # that are tried; finer ones would fit chance
# The spread was learned for both stages together. A first guess that is better alone deserves a narrower one,
# so under CRPS each choice of weights is judged at the best of these factors on it.
SPREAD_FACTORS = (1, 0.3, 0.01)
# Stations hidden in training are easier than really silent or new ones, so their errors are widened by this.
HIDDEN_STATION_WIDENING = 1.1
USUAL_ERROR_LEVEL = 0.9  # the network's recent error is unusual above this quantile of training's

LEAST_CASES = 100  # a group with fewer held-out errors borrows those of all
MOST_CASES = 200_000  # drawn at random from a larger group


def calibrate(windows: Windows, training: TrainingSet, held_out: Stages, head: LogisticHead) -> Calibration:
    observed = np.isfinite(training.residual)
    fair = observed & training.fairly_held_out[..., None]
    rng = np.random.default_rng(0)
    stage_weights, errors = [], []
    for state in StationState:
        own = fair & (windows.background.state == state)[..., None]
        cases = _drawn(next((rows for rows in (own, fair) if rows.sum() >= LEAST_CASES), observed), rng)
        weights, quantiles = _fit_group(training, held_out, cases, head)
        stage_weights.append(weights)
        errors.append(quantiles if state == StationState.REPORTING else HIDDEN_STATION_WIDENING * quantiles)

    lead_s, recent_error = windows.samples.first_lead_s, windows.background.recent_error
    leads_s = np.unique(lead_s)
    usual_error = [np.quantile(recent_error[lead_s == lead], USUAL_ERROR_LEVEL) for lead in leads_s]
    return Calibration(
        np.array(stage_weights), LEVELS, np.array(errors), leads_s, np.array(usual_error, float)
    )


def censored_quantiles(values: np.ndarray, is_upper_limit: np.ndarray) -> np.ndarray:
    """Quantiles at `LEVELS`, where some values are only upper limits (Kaplan and Meier's estimator)."""
    order = np.argsort(values)
    is_exact = ~is_upper_limit[order]
    at_or_below = np.arange(1, len(values) + 1)
    # From the top down, each exact value takes its share of the chance that is left.
    level = np.cumprod((1 - is_exact / (at_or_below + 1))[::-1])[::-1]
    is_exact[0] = True  # what is left at the bottom lies on the lowest value
    return np.interp(LEVELS, level[is_exact], values[order][is_exact])


def _drawn(chosen: np.ndarray, rng: np.random.Generator) -> Cases:
    places = np.flatnonzero(chosen)
    if len(places) > MOST_CASES:
        places = rng.choice(places, MOST_CASES, replace=False)
    return np.unravel_index(places, chosen.shape)


def _fit_group(
    training: TrainingSet, held_out: Stages, cases: Cases, head: LogisticHead
) -> tuple[tuple[float, float], np.ndarray]:
    """Shrink each stage as far as the cases ask, and take the quantiles of the errors, [(wet, dry), level].

    Precipitation's errors have very different tails where the centre says wet and where it says dry.
    """

    def at_cases(values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values[cases])

    linear_shift, linear_log_spread = map(at_cases, shifts_and_log_spreads(held_out.linear))
    network_shift, network_log_spread = map(at_cases, shifts_and_log_spreads(held_out.network))
    spread = (linear_log_spread + network_log_spread).exp()
    truth = Truth(at_cases(training.residual), at_cases(training.first_guess), weight=torch.ones(()))

    def shift_with(weights: tuple[float, float]) -> torch.Tensor:
        return weights[0] * linear_shift + weights[1] * network_shift

    def loss_with(weights: tuple[float, float]) -> float:
        shift = shift_with(weights)
        return min(float(head.chosen_loss(shift, factor * spread, truth).mean()) for factor in spread_factors)

    spread_factors = SPREAD_FACTORS if head.loss_name == "crps" else (1,)
    weights = min(product(STAGE_WEIGHTS, STAGE_WEIGHTS), key=loss_with)
    errors = (head.error(shift_with(weights), truth) / spread).numpy()
    was_dry = head.was_dry(truth).numpy()
    says_dry = head.says_dry((truth.first_guess + shift_with(weights)).numpy())
    sides = [side if side.sum() >= LEAST_CASES else slice(None) for side in (~says_dry, says_dry)]
    return weights, np.array([censored_quantiles(errors[side], was_dry[side]) for side in sides])
