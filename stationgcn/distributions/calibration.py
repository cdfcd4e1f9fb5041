"""Applying the calibration of a logistic head: from what the stages give to a `Distribution`."""

from dataclasses import dataclass

import numpy as np

from stationgcn.config.rules import PredictionRules
from stationgcn.distributions.distribution import Distribution, ErrorQuantiles, ScaledErrors
from stationgcn.distributions.logistic import LogisticHead, shifts_and_log_spreads
from stationgcn.network.folds import Stages
from stationgcn.tasks.windows import Cases, Windows


@dataclass(frozen=True)
class Calibration:
    """What the held-out errors said. It is kept apart for each `StationState`."""

    stage_weights: np.ndarray  # [state, (linear stage, network)] the share of each one's shift that is kept
    levels: np.ndarray  # [level]
    errors: np.ndarray  # [state, (wet, dry), level] quantiles of the errors, in spreads
    leads_s: np.ndarray  # [lead]
    usual_recent_error: np.ndarray  # [lead] the network's recent error that training seldom exceeded

    def correction(self, stages: Stages, state: np.ndarray, cases: Cases) -> np.ndarray:
        """[case]: what is added to the first guess, transformed. `state` is [sample, station]."""
        sample, station, _ = cases
        linear_shift, _ = shifts_and_log_spreads(stages.linear)
        network_shift, _ = shifts_and_log_spreads(stages.network)
        linear_weight, network_weight = self.stage_weights[state[sample, station]].T
        return linear_weight * linear_shift[cases] + network_weight * network_shift[cases]

    def distribution(
        self, windows: Windows, stages: Stages, cases: Cases, head: LogisticHead, rules: PredictionRules
    ) -> Distribution:
        """Inputs out of range weaken the correction and widen the interval, as the rules say."""
        sample, station, _ = cases
        background = windows.background
        out_of_range = background.out_of_range[sample, station]
        kept = np.where(out_of_range, rules.out_of_range_correction, 1)
        centre = background.first_guess[cases] + kept * self.correction(stages, background.state, cases)

        errors = ErrorQuantiles(self.levels, self.errors.reshape(-1, len(self.levels)))
        state, side = background.state[sample, station], head.says_dry(centre)
        group = np.ravel_multi_index((state, side), self.errors.shape[:2])
        error_per_spread = errors.mean_size().clip(rules.least_mean_error)[group]

        learned = _learned_spread(stages, cases) * np.where(out_of_range, rules.out_of_range_widening, 1)
        widened = self._widened_by_recent_errors(learned, windows, sample, error_per_spread)
        spread = np.maximum(widened, background.error_floor[cases] / error_per_spread)

        centre_is_mean = head.transform.kind == "linear" and head.loss_name == "mse"
        return ScaledErrors(centre, spread, group, errors, head.transform, centre_is_mean)

    def _widened_by_recent_errors(
        self, spread: np.ndarray, windows: Windows, sample: np.ndarray, error_per_spread: np.ndarray
    ) -> np.ndarray:
        """Where the whole network has lately done worse than in training, the excess adds to the variance."""
        usual_error = np.interp(windows.samples.first_lead_s, self.leads_s, self.usual_recent_error)[sample]
        excess_share = ((windows.background.recent_error[sample] / usual_error) ** 2 - 1).clip(0)
        usual_spread = np.maximum(spread, usual_error / error_per_spread)
        return np.sqrt(spread**2 + excess_share * usual_spread**2)


def _learned_spread(stages: Stages, cases: Cases) -> np.ndarray:
    _, linear = shifts_and_log_spreads(stages.linear)
    _, network = shifts_and_log_spreads(stages.network)
    return np.exp(linear[cases] + network[cases])
