"""Signs that the issued forecasts have gone wrong.

Stations share their weather and so do days in a row, so each test is made on daily means and allows for
their autocorrelation. The tests keep no state: an alarm stands for as long as the latest days show its cause.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.evaluate.scores import complete, errors, group_key, score_table
from stationgcn.evaluate.significance import chance_of_excess, lasting_step

RECENT_DAYS = 30  # over which harm and coverage are judged
USUAL_DAYS = 90  # that tell what the raw forecast's error is usually like
CHANCE = 5e-5  # of a false alarm of harm, or of coverage, on one day; all stations together
# Ages are in days; a younger jump could be a bad forecast. One station's errors have the heavier tails.
NETWORK_JUMP_AGES, NETWORK_JUMP_CHANCE = range(3, 8), 1e-5
STATION_JUMP_AGES, STATION_JUMP_CHANCE = range(5, 8), 1e-6
LEAST_HARM = 0.2  # of the baseline's MAE
LEAST_SHORTFALL = 0.15  # of all cases
LEAST_JUMP = 0.5  # of the spread of the raw forecast's errors; twice that at one station
MOST_NAMED = 10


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
    age = (cases["day"].max() - cases["day"]).dt.days
    recent = cases[age < RECENT_DAYS]
    jumps = _jumps(cases[age < USUAL_DAYS], settings) if baseline == "raw" else []
    return [*jumps, *_harm(recent, baseline, settings), *_coverage(recent, settings)]


def _harm(cases: pd.DataFrame, baseline: str, settings: Settings) -> list[Alarm]:
    cases = complete(cases, ["value", baseline])
    if cases.empty:
        return []
    ours, theirs = (_daily(cases, np.abs(errors(cases, name, settings))) for name in ("value", baseline))
    excess = ours.mean() / theirs.mean() - 1
    sure = chance_of_excess((ours - theirs).to_numpy()) < CHANCE / len(excess)
    harmed = excess[sure & (excess > LEAST_HARM)].sort_values(ascending=False)
    message = f"the model's MAE is above that of {baseline!r} at {_named(harmed, '+.0%')}"
    return [Alarm("harm", message, tuple(harmed.index))] if len(harmed) else []


def _coverage(cases: pd.DataFrame, settings: Settings) -> list[Alarm]:
    daily = score_table(cases, ["value"], settings, by=["day"]).droplevel("method")
    if "coverage" not in daily:
        return []
    nominal, held = settings.quantiles[-1] - settings.quantiles[0], daily["coverage"].asfreq("D")
    sure = chance_of_excess(nominal - held.to_numpy(float)[:, None]).item() < CHANCE
    message = f"the {nominal:.0%} interval held {held.mean():.0%} of the last {len(held)} days' observations"
    return [Alarm("coverage", message)] if sure and held.mean() < nominal - LEAST_SHORTFALL else []


def _jumps(cases: pd.DataFrame, settings: Settings) -> list[Alarm]:
    """A new weather model moves all stations; a moved sensor moves one against the rest."""
    lead = group_key(cases, "lead")
    cases = cases[lead < lead.min() + pd.Timedelta(days=1)]  # longer leads would smear a jump over days
    raw = _daily(cases, errors(cases, "raw", settings))
    raw -= raw.mean()  # so that a station's outage does not move the network's mean
    least = LEAST_JUMP * raw.stack().std()
    if len(jump := _steps(raw.mean(axis=1).to_frame(), NETWORK_JUMP_AGES, NETWORK_JUMP_CHANCE, least)):
        size, day = jump.iloc[0]
        return [Alarm("bias-jump", f"the raw forecast's bias jumped by {size:+.2g} on {day:%Y-%m-%d}")]
    jump = _steps(raw.sub(raw.median(axis=1), axis=0), STATION_JUMP_AGES, STATION_JUMP_CHANCE, 2 * least)
    message = f"the raw forecast's bias jumped at {_named(jump['size'], '+.2g')}"
    return [Alarm("bias-jump", message, tuple(jump.index))] if len(jump) else []


def _steps(daily: pd.DataFrame, ages: range, chance: float, least: float) -> pd.DataFrame:
    """`size` and `day` of the likeliest step, for each series that has one."""
    daily = daily.reindex(pd.date_range(end=daily.index[-1], periods=USUAL_DAYS))
    sizes, chances = np.stack([lasting_step(daily.to_numpy(), age) for age in ages], axis=1)
    best = chances.argmin(axis=0), np.arange(daily.shape[1])
    steps = pd.DataFrame({"size": sizes[best], "day": daily.index[-np.take(ages, best[0])]}, daily.columns)
    return steps[(chances[best] < chance / daily.shape[1]) & (steps["size"].abs() > least)]


def _daily(cases: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    """[day, station] means, with a row for every day of the calendar."""
    means = pd.Series(values, cases.index).groupby([cases["day"], cases["station"]]).mean()
    return means.unstack().asfreq("D")


def _named(figures: pd.Series, style: str) -> str:
    named = ", ".join(f"{name!r} ({figure:{style}})" for name, figure in figures.head(MOST_NAMED).items())
    return named + (f" and {len(figures) - MOST_NAMED} more" if len(figures) > MOST_NAMED else "")
