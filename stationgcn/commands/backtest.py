"""`stationgcn backtest`"""

from collections.abc import Sequence

from stationgcn.commands.terminal import progress_bar, say
from stationgcn.config.project import load_project
from stationgcn.flows.server import prefect_server


def run(
    project_file: str,
    overrides: Sequence[str],
    start: str,
    every: str | None = None,
    output: str | None = None,
    report: str | None = None,
    hold_out: str | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> None:
    load_project(project_file, overrides)
    stations = [] if hold_out is None else sorted({station.strip() for station in hold_out.split(",")})
    with prefect_server():
        with progress_bar("Backtesting") as advance:
            from stationgcn.flows.backtest import backtest
            from stationgcn.flows.train import PROGRESS

            PROGRESS.set(advance)
            result = backtest(
                project_file,
                overrides,
                start=start,
                every=every,
                output=output,
                report=report,
                hold_out=stations,
                cluster=cluster,
                workers=workers,
            )
        say(result.summary)
