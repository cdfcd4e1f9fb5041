"""What each run says about itself: plain text for the terminal, Prefect's artifacts and MLflow's runs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from stationgcn.config.settings import Settings
from stationgcn.data.meaning import Meaning
from stationgcn.evaluate.differences import headline_score
from stationgcn.model.training import Training
from stationgcn.operate.archive import Archive
from stationgcn.operate.promotion import Verdict
from stationgcn.operate.terminal import number_format
from stationgcn.operate.verification import Verification

MOST_NOTES = 8


def training_summary(
    name: str, version: str, training: Training, scores: pd.DataFrame, verdict: Verdict, address: str
) -> str:
    standing, reference = ("is now", "@champion") if verdict.promoted else ("is not", f"/{version}")
    lines = [
        *_noted(training.notes),
        score_summary(scores, training.model.settings, "held-out"),
        f"The network kept {float(training.chosen['network_weight']):.0%} of its weight.",
        "",
        f"Version {version} {standing} the champion: {verdict.reason}.",
        f"Model:        models:/{name}{reference}",
        f"Tracking URI: {address}",
    ]
    return "\n".join(lines)


def score_summary(scores: pd.DataFrame, settings: Settings, which: str) -> str:
    """A `score_table` of `value` and then the baselines, with the model's gain over each."""
    ours, score = scores.loc["value"], headline_score(settings)
    table = scores[["bias", "mae", "rmse"]].map(number_format(scores["rmse"].max(), decimals=3))
    table.columns = ["bias", "MAE", "RMSE"]
    gains = 1 - ours[score] / scores[score].iloc[1:]
    table[f"model's {score.upper()}"] = ["", *(_gain(gain) for gain in gains)]
    table.index = ["model", *(name.replace("_", " ") for name in scores.index[1:])]
    lines = [
        f"{settings.with_units(settings.target)}, on {int(ours['cases']):,} {which} cases:",
        table.to_string(col_space=8),
    ]
    if pd.notna(ours.get("coverage")):
        nominal = settings.quantiles[-1] - settings.quantiles[0]
        lines.append(f"The {nominal:.0%} interval held {ours['coverage']:.0%} of the observations.")
    return "\n".join(lines)


def prediction_summary(
    rows: pd.DataFrame,
    target: str,
    meaning: Meaning,
    archive: Archive,
    issued: int | None,
    output: str | Path | None,
) -> str:
    first, last = (f"{time:%Y-%m-%d %H:%M}" for time in rows[archive.clock].agg(["min", "max"]))
    when = ("issued " if "issue_time" in rows else "") + (first if first == last else f"{first} to {last}")
    statuses = ", ".join(f"{count:,} {status}" for status, count in rows["status"].value_counts().items())
    model = f"Version {version}" if (version := rows["model_version"].iloc[0]) else "An unregistered model"
    lines = [
        f"{model} gave {len(rows):,} rows for {rows['station'].nunique():,} stations, {when} UTC: {statuses}."
    ]
    if meaning.units or meaning.period:
        lines.append(f"Values:       {', '.join(filter(None, [target, meaning.span, meaning.units]))}")
    if issued == 0:
        lines.insert(0, f"No new input: the data still end at {last} UTC, and nothing new was issued.")
    elif issued:
        lines.append(f"Archived:     {issued:,} new rows in {archive.folder}")
    if output is not None:
        lines.append(f"Saved:        {output}")
    return "\n".join([*lines, *_noted(rows.attrs.get("notes", ()))])


def verification_summary(verification: Verification, settings: Settings) -> str:
    first, last = verification.cases["time"].agg(["min", "max"])
    lines = [
        f"Forecasts for {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC, as they were issued.",
        score_summary(verification.scores, settings, "verified"),
        "",
        *([f"ALARM: {alarm.message}." for alarm in verification.alarms] or ["No alarm."]),
    ]
    return "\n".join(lines)


def _noted(notes: Sequence[str]) -> list[str]:
    more = [f"{len(notes) - MOST_NOTES} more notes: see `stationgcn inspect`."] * (len(notes) > MOST_NOTES)
    return [*(f"Note: {note}" for note in notes[:MOST_NOTES]), *more]


def _gain(share: float) -> str:
    return f"{abs(share):.1%} {'lower' if share >= 0 else 'higher'}" if pd.notna(share) else ""
