"""Signs that the issued forecasts have gone wrong.

Stations share their weather and so do days in a row, so each test is made on daily means and allows for
their autocorrelation. The tests keep no state: an alarm stands for as long as the latest days show its cause.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.evaluate.bias_steps import lasting_step
from stationgcn.evaluate.scores import complete, errors, group_key, score_table
from stationgcn.evaluate.significance import estimate_mean

RECENT_DAYS = 30  # over which harm and coverage are judged
USUAL_DAYS = 90  # that tell what the raw forecast's error is usually like

# Harm and coverage must be both beyond chance and large enough to matter. Their tests are not told the
# longest lead: leads beyond a quarter of `RECENT_DAYS` would leave no test, and so no alarm ever.
HARM_CHANCE = 2e-4  # nominal, of passing the test by luck on one day; all stations together
COVERAGE_CHANCE = 1e-3  # likewise; laxer, since luck seldom reaches `LEAST_SHORTFALL` as well
LEAST_HARM = 0.2  # share of the baseline's MAE by which the model's must exceed it
LEAST_SHORTFALL = 0.15  # share of all cases by which the interval must hold too few

MOST_NAMED = 10  # stations in one message


@dataclass(frozen=True)
class JumpRule:
    ages_days: range  # how long ago the jump may have come; a younger one could be a bad forecast
    false_alarm_chance: float  # for one age on one day, all series together
    least_size: float  # in standard deviations of a station's daily mean error


NETWORK_JUMP = JumpRule(ages_days=range(3, 8), false_alarm_chance=1e-5, least_size=0.5)
# Stricter, because one station's errors have heavier tails than the network's mean.
STATION_JUMP = JumpRule(ages_days=range(5, 8), false_alarm_chance=1e-6, least_size=1.0)


@dataclass(frozen=True)
class Alarm:
    kind: Literal["bias-jump", "harm", "coverage"]
    message: str
    stations: tuple[str, ...] = ()  # none: the whole network


def find_alarms(cases: pd.DataFrame, baseline: str, settings: Settings) -> list[Alarm]:
    """`cases` are issued forecasts with `observed` and the column `baseline`."""
    if cases.empty:
        return []
    cases = cases.assign(day=cases["time"].dt.floor("D"))
    age_days = (cases["day"].max() - cases["day"]).dt.days
    recent, usual = cases[age_days < RECENT_DAYS], cases[age_days < USUAL_DAYS]
    jumps = _bias_jumps(usual, settings) if baseline == "raw" else []
    return [*jumps, *_harm(recent, baseline, settings), *_lost_coverage(recent, settings)]


def _harm(cases: pd.DataFrame, baseline: str, settings: Settings) -> list[Alarm]:
    """Stations at which the baseline would have served better than the model."""
    cases = complete(cases, ["value", baseline])
    if cases.empty:
        return []
    model_mae = _daily_means(cases, np.abs(errors(cases, "value", settings)))
    baseline_mae = _daily_means(cases, np.abs(errors(cases, baseline, settings)))
    relative_excess = model_mae.mean() / baseline_mae.mean() - 1  # [station]

    excess = estimate_mean((model_mae - baseline_mae).to_numpy())
    beyond_chance = excess.sign(chance=HARM_CHANCE / len(relative_excess)) > 0
    harmed = relative_excess[beyond_chance & (relative_excess > LEAST_HARM)].sort_values(ascending=False)
    if harmed.empty:
        return []
    message = f"the model's MAE is above that of {baseline!r} at {_list_stations(harmed, '+.0%')}"
    return [Alarm("harm", message, tuple(harmed.index))]


def _lost_coverage(cases: pd.DataFrame, settings: Settings) -> list[Alarm]:
    """Whether too few observations lay between the outermost quantiles."""
    daily_scores = score_table(cases, ["value"], settings, by=["day"]).droplevel("method")
    if "coverage" not in daily_scores:
        return []
    nominal = settings.quantiles[-1] - settings.quantiles[0]
    held = daily_scores[["coverage"]].asfreq("D").to_numpy(float)  # [day, one series]

    shortfall = estimate_mean(nominal - held)
    beyond_chance = shortfall.sign(chance=COVERAGE_CHANCE).item() > 0
    if not (beyond_chance and shortfall.mean.item() > LEAST_SHORTFALL):
        return []
    observations = f"the last {len(held)} days' observations"
    return [Alarm("coverage", f"the {nominal:.0%} interval held {np.nanmean(held):.0%} of {observations}")]


def _bias_jumps(cases: pd.DataFrame, settings: Settings) -> list[Alarm]:
    """A new weather model moves all stations; a moved sensor moves one against the rest."""
    lead = group_key(cases, "lead")
    cases = cases[lead < lead.min() + pd.Timedelta(days=1)]  # longer leads would smear a jump over days
    bias = _daily_means(cases, errors(cases, "raw", settings))
    anomaly = bias - bias.mean()  # so that a station's outage does not move the network's mean
    standard_deviation = anomaly.stack().std()

    network_mean = anomaly.mean(axis=1).to_frame()
    jumps = _find_jumps(network_mean, NETWORK_JUMP, standard_deviation)
    if len(jumps):
        size, day = jumps.iloc[0]
        return [Alarm("bias-jump", f"the raw forecast's bias jumped by {size:+.2g} on {day:%Y-%m-%d}")]

    against_the_rest = anomaly.sub(anomaly.median(axis=1), axis=0)
    jumps = _find_jumps(against_the_rest, STATION_JUMP, standard_deviation)
    if jumps.empty:
        return []
    message = f"the raw forecast's bias jumped at {_list_stations(jumps['size'], '+.2g')}"
    return [Alarm("bias-jump", message, tuple(jumps.index))]


def _find_jumps(daily: pd.DataFrame, rule: JumpRule, standard_deviation: float) -> pd.DataFrame:
    """`size` and `day` of the likeliest step, for each series in `daily` [day, series] that has one."""
    daily = daily.reindex(pd.date_range(end=daily.index[-1], periods=USUAL_DAYS))
    steps = [lasting_step(daily.to_numpy(), age) for age in rule.ages_days]
    sizes, chances = np.stack(steps, axis=1)  # each [age, series]

    likeliest = chances.argmin(axis=0)  # [series]
    series = np.arange(daily.shape[1])
    size, chance = sizes[likeliest, series], chances[likeliest, series]
    age_days = np.array(rule.ages_days)[likeliest]

    beyond_chance = chance < rule.false_alarm_chance / len(series)
    large = np.abs(size) > rule.least_size * standard_deviation
    jumps = pd.DataFrame({"size": size, "day": daily.index[-age_days]}, index=daily.columns)
    return jumps[beyond_chance & large]


def _daily_means(cases: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    """[day, station] from [case], with a row for every day of the calendar."""
    means = pd.Series(values, cases.index).groupby([cases["day"], cases["station"]]).mean()
    return means.unstack().asfreq("D")


def _list_stations(figures: pd.Series, style: str) -> str:
    """`'S03' (+41%), 'S11' (+25%)`, from figures by station."""
    named = ", ".join(f"{name!r} ({figure:{style}})" for name, figure in figures.head(MOST_NAMED).items())
    unnamed = len(figures) - MOST_NAMED
    return f"{named} and {unnamed} more" if unnamed > 0 else named
