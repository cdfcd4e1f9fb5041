"""The hand-set rules of prediction.

A model stores the rules that it was trained with and goes on using them, so a change here reaches only new
models.
"""

from pydantic import Field, PositiveFloat

from stationgcn.config.schema import Section


class PredictionRules(Section):
    """No field has a default, so that a stored model cannot take one from a later release."""

    # Where an input lies far outside the range of training, the status is `extrapolated`, and:
    out_of_range_correction: float = Field(ge=0, le=1)  # this share of the learned correction is kept
    out_of_range_widening: PositiveFloat  # the spread is multiplied by this
    # A gap has no value of its own, so it is out of range when more than this share of its neighbours is.
    out_of_range_neighbours: float = Field(ge=0, le=1)

    # With no report nearby, the mean error is at least this share of that of persistence.
    silent_error_share: PositiveFloat
    # The mean held-out error counts as at least this many spreads when an error is turned into a spread.
    least_mean_error: PositiveFloat

    input_limit: PositiveFloat  # in standard deviations; the network's inputs are cut off there
    log_spread_limit: PositiveFloat  # the most that the network adds to, or takes from, the log spread


CURRENT_RULES = PredictionRules(
    out_of_range_correction=0.5,  # halfway back to the first guess, which needs no training range
    out_of_range_widening=1.5,
    out_of_range_neighbours=0.2,
    silent_error_share=0.5**0.5,  # climate's error, where persistence has lost all skill
    least_mean_error=0.1,  # nearly perfect held-out cases would otherwise give huge spreads
    input_limit=5,
    log_spread_limit=4,  # a factor of 55 either way
)
