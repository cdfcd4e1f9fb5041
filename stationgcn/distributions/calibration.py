"""Applying a calibration: from what the stages give to a `Distribution`."""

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
        """Inputs out of range weaken the correction and widen the interval, as the rules say.

        The interval also widens when the whole network has lately done worse than it did in training, and
        is never narrower than the background's error floor.
        """
        sample, station, _ = cases
        background = windows.background
        state, out_of_range = background.state[sample, station], background.out_of_range[sample, station]

        correction = self.correction(stages, background.state, cases)
        correction *= np.where(out_of_range, rules.out_of_range_correction, 1)
        centre = background.first_guess[cases] + correction

        errors = ErrorQuantiles(self.levels, self.errors.reshape(-1, len(self.levels)))
        dry = False if head.floor is None else centre < head.floor
        group = 2 * state + dry
        error_per_spread = errors.mean_size().clip(rules.least_mean_error)[group]

        _, linear_log_spread = shifts_and_log_spreads(stages.linear)
        _, network_log_spread = shifts_and_log_spreads(stages.network)
        spread = np.exp(linear_log_spread[cases] + network_log_spread[cases])
        spread = spread * np.where(out_of_range, rules.out_of_range_widening, 1)
        usual_error = np.interp(windows.samples.first_lead_s, self.leads_s, self.usual_recent_error)[sample]
        excess_variance = ((background.recent_error[sample] / usual_error) ** 2 - 1).clip(0)  # as a share
        usual_spread = np.maximum(spread, usual_error / error_per_spread)
        spread = np.sqrt(spread**2 + excess_variance * usual_spread**2)
        spread = np.maximum(spread, background.error_floor[cases] / error_per_spread)

        centre_is_mean = head.transform.kind == "linear" and head.loss_name == "mse"
        return ScaledErrors(centre, spread, group, errors, head.transform, centre_is_mean)
