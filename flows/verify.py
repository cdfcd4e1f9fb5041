"""Verification: the forecasts as they were issued, against the observations that have come since."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from prefect import flow

from stationgcn.config.project import Project
from stationgcn.evaluate.report.files import check_report, write_report
from stationgcn.evaluate.report.page import render_report
from stationgcn.flows.stages import announce, parse_time, publish, read, run_tags, running, stage
from stationgcn.operate.alarms import USUAL_DAYS, Alarm
from stationgcn.operate.archive import Archive
from stationgcn.operate.summaries import verification_summary
from stationgcn.operate.verification import trained_on_outcome, verify_issued
from stationgcn.tracking.registry import find_model
from stationgcn.tracking.runs import start_run
from stationgcn.tracking.store import open_store
from stationgcn.tracking.verification import log_verification


@dataclass(frozen=True)
class Verified:
    scores: pd.DataFrame | None  # by method; `None` while there is nothing to verify
    alarms: list[Alarm]
    summary: str


@flow(name="stationgcn-verify", persist_result=False)
def verify(
    project_file: str | Path = "stationgcn.yml",
    overrides: Sequence[str] = (),
    *,
    start: str | None = None,
    model: str | None = None,
    report: str | Path | None = None,
) -> Verified:
    """Score what was issued from `start` on, log that to MLflow, and emit an event for each alarm."""
    with running(project_file, overrides) as project:
        first, archive = parse_time(start, "--from"), Archive.of(project)
        if report is not None:
            check_report(report)
        store = stage(open_store)(project)
        chosen = stage(find_model)(project, model).configured(project.settings)

        if (span := archive.span()) is None:
            return _nothing_to_verify(
                project, "nothing was issued; `stationgcn predict` with no range issues"
            )
        first = min(first or span[1] - pd.Timedelta(days=USUAL_DAYS), span[1])
        issued = stage(archive.read)(first)
        since = None if chosen.lookback is None else first - chosen.lookback
        tables = read(project, since=since, **chosen.layout.reading)
        if (verification := stage(verify_issued)(issued, tables, chosen)) is None:
            reason = "no issued forecast has its observation"
            if known := trained_on_outcome(issued, chosen).sum():
                reason += f", apart from {known:,} that do not count, since their model was trained on it"
            return _nothing_to_verify(project, reason)

        summary = verification_summary(verification, chosen.settings)
        publish(project, "verify", summary)
        for alarm in verification.alarms:  # before MLflow, which may fail
            announce(project, f"alarm.{alarm.kind}", alarm.message, stations=alarm.stations[:1000])

        title = f"{project.name}: issued forecasts"
        page = stage(render_report)(verification.cases, chosen, title=title, tables=tables)
        if report is not None:
            write_report(page, report)
        with start_run(store, "verify", tags=run_tags(project)) as run:
            stage(log_verification)(run, verification, page)
            run.describe(summary, name=f"verify {span[1]:%Y-%m-%d}")
    return Verified(verification.scores, verification.alarms, summary)


def _nothing_to_verify(project: Project, reason: str) -> Verified:
    publish(project, "verify", summary := f"Nothing to verify yet: {reason}.")
    return Verified(None, [], summary)
