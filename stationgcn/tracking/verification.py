"""What a verification run logs."""

import warnings

import pandas as pd

from stationgcn.operate.verification import Verification
from stationgcn.tracking.runs import Run


def log_verification(run: Run, verification: Verification, report: str) -> None:
    client, leads = run.store.client, verification.by_lead.reset_index()
    run.log_scores(verification.scores)
    run.log_metrics({"alarms": len(verification.alarms)})
    client.set_tag(run.id, "verdict", ", ".join(alarm.kind for alarm in verification.alarms) or "no alarm")
    leads.insert(1, "lead_hours", leads.pop("lead") / pd.Timedelta(hours=1))
    with warnings.catch_warnings(action="ignore"):  # about MLflow's own use of pandas
        client.log_table(run.id, leads, "scores_by_lead.json")
        client.log_table(run.id, verification.by_station.reset_index(), "scores_by_station.json")
    run.log_file("report.html", report)
