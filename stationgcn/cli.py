"""The command line: a thin function for each command, over a flow or a library call.

Each function imports what it needs, since torch, Prefect and MLflow take about a second each to load.
"""

import logging
import os
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer
from typer.core import TyperGroup

from stationgcn.config.errors import InputError
from stationgcn.operate.terminal import number_format, progress_bar, say

if TYPE_CHECKING:
    from stationgcn.config.project import Project

# Exit statuses. Typer adds two: 2 for a usage error, and 130 for Ctrl+C.
FAILURE, BAD_INPUT, ALARM = 1, 2, 3

# Commands report for themselves. Prefect's logs still reach its server.
QUIET = {"MLFLOW_LOGGING_LEVEL": "ERROR", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}

PROJECT_FILE = "stationgcn.yml"
SHOWN_ROWS = 8  # of a prediction that is not saved: with the summary, they fit one screen
MLFLOW_PORT = 5000  # the one that `mlflow ui` uses
HIGHEST_PORT = 65535

MODEL_HELP = "models:/NAME/VERSION, models:/NAME@ALIAS or an exported folder (default: the champion)."
ProjectFile = Annotated[str, Argument(metavar="PROJECT_FILE", help="The project's settings.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, such as graph.threshold_km=30."),
]
ModelUri = Annotated[str | None, Option(metavar="URI", help=MODEL_HELP)]
ReportFile = Annotated[str | None, Option(metavar="FILE", help="The HTML report.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler (default: local cores).")]
Workers = Annotated[int | None, Option(metavar="N", help="How many to run at once.")]


class Commands(TyperGroup):
    """Reports failures before Typer can: it would hide a broken pipe, and take a cut file for Ctrl+D."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            say(f"stationgcn: {error}", *getattr(error, "__notes__", ()), file=sys.stderr)
            raise Exit(BAD_INPUT if isinstance(error, InputError) else FAILURE) from error
        except EOFError as error:
            raise RuntimeError("a file or a connection ended early") from error


app = Typer(
    cls=Commands,
    help="Correct, forecast and fill weather and air-quality station data.",
    epilog="Start with `stationgcn demo`, or with `stationgcn init FILE...` on your own files.",
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,  # plain text: brackets in what the user typed are shown as they are
    pretty_exceptions_enable=False,
)


def main(words: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for key, value in QUIET.items():
        os.environ.setdefault(key, value)
    try:
        app(words, prog_name="stationgcn", windows_expand_args=False)
    except SystemExit as stop:  # how Typer ends every command
        if isinstance(stop.code, int):
            return stop.code
        raise
    return 0


@app.command()
def demo(
    folder: Annotated[str, Argument(metavar="DIR", help="Where the simulated project goes.")] = "demo",
    task: Annotated[Literal["correct", "forecast", "fill"], Option(help="The task to show.")] = "correct",
    overrides: Overrides = None,
) -> None:
    """Simulate a network, train, predict and print the scores."""
    from stationgcn.operate.demo import PREDICTIONS, record_as_own, write_demo

    project_file = str(write_demo(Path(folder), task))
    with _flow_session("Training", project_file, overrides, count_steps=True) as lines:
        from stationgcn.flows.predict import predict
        from stationgcn.flows.train import train

        trained = train(project_file, overrides or [])
        predicted = predict(project_file, overrides or [], output=str(Path(folder, PREDICTIONS)))
        record_as_own(Path(folder), [PREDICTIONS])
        next_step = f"Next: stationgcn ui {shlex.quote(project_file)}"
        lines += [trained.summary, "", predicted.summary, "", next_step]


@app.command()
def init(
    files: Annotated[list[str], Argument(metavar="FILE", help="Stations, observations and forecasts.")],
    output: Annotated[str, Option(metavar="FILE", help="The project file to write.")] = PROJECT_FILE,
    overrides: Overrides = None,
) -> None:
    """Write a commented project file from your own files."""
    from stationgcn.operate.starter.text import draft_project

    file = Path(output)
    if overrides:
        raise InputError(f"--set: `init` has no settings yet; edit {file} once it is written")
    if file.exists():
        raise InputError(f"{file} exists already; remove it, or name another file with --output")
    if not file.parent.is_dir():
        raise InputError(f"{file}: there is no folder {file.parent}; create it first")
    draft = draft_project([Path(name) for name in files], file.resolve().parent)
    file.write_text(draft, encoding="utf-8")
    say(f"Wrote {file}. Read it through, then run `stationgcn inspect` and `stationgcn train`.")


@app.command()
def inspect(
    project_file: ProjectFile = PROJECT_FILE,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    output: Annotated[
        Path | None, Option(metavar="DIR", help="Write the tables as a model sees them.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Say what was read, matched and rejected, and describe the graph."""
    from stationgcn.operate.inspection import inspect_project

    inspection = inspect_project(_load(project_file, overrides), output)
    if as_json:
        print(inspection.model_dump_json(indent=2, ensure_ascii=True))
    else:
        say(inspection.text())


@app.command()
def train(project_file: ProjectFile = PROJECT_FILE, overrides: Overrides = None) -> None:
    """Train a new version, which becomes champion if it earns that."""
    with _flow_session("Training", project_file, overrides, count_steps=True) as lines:
        from stationgcn.flows.train import train

        trained = train(project_file, overrides or [])
        lines.append(trained.summary)


@app.command()
def predict(
    project_file: ProjectFile = PROJECT_FILE,
    start: Annotated[str | None, Option("--from", metavar="T", help="The first issue time.")] = None,
    end: Annotated[str | None, Option("--to", metavar="T", help="The last issue time.")] = None,
    model: ModelUri = None,
    output: Annotated[str | None, Option(metavar="FILE", help="A .csv, .parquet or .nc file.")] = None,
    overrides: Overrides = None,
) -> None:
    """Predict the latest issue, or every issue in a range."""
    exported = model is not None and not model.startswith("models:/")
    with _flow_session("Predicting", project_file, overrides, fall_back=exported) as lines:
        from stationgcn.flows.predict import predict

        predicted = predict(project_file, overrides or [], start=start, end=end, model=model, output=output)
        lines.append(predicted.summary)
        if output is None:
            first_rows = predicted.rows.head(SHOWN_ROWS)
            as_text = number_format(predicted.rows["value"].abs().max(), decimals=2)
            table = first_rows.to_string(index=False, float_format=as_text)
            lines += ["", table, "", "`--output FILE` saves all rows."]


@app.command()
def backtest(
    project_file: ProjectFile = PROJECT_FILE,
    *,
    start: Annotated[str, Option("--from", metavar="T", help="The first issue time.")],
    every: Annotated[str | None, Option(metavar="D", help="Time between retrainings, such as 90d.")] = None,
    output: Annotated[
        str | None, Option(metavar="FILE", help="The predictions: .csv, .parquet or .nc.")
    ] = None,
    report: ReportFile = None,
    hold_out: Annotated[
        str | None, Option(metavar="ID,ID,...", help="Stations to treat as never observed.")
    ] = None,
    cluster: Cluster = None,
    workers: Workers = None,
    overrides: Overrides = None,
) -> None:
    """Replay history with retraining, beside the baselines."""
    stations = set() if hold_out is None else {station.strip() for station in hold_out.split(",")}
    with _flow_session("Backtesting", project_file, overrides, count_steps=True) as lines:
        from stationgcn.flows.backtest import backtest

        result = backtest(
            project_file,
            overrides or [],
            start=start,
            every=every,
            output=output,
            report=report,
            hold_out=sorted(stations),
            cluster=cluster,
            workers=workers,
        )
        lines.append(result.summary)


@app.command()
def verify(
    project_file: ProjectFile = PROJECT_FILE,
    start: Annotated[
        str | None,
        Option("--from", metavar="T", help="The first issue time (default: 90 days before the latest)."),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="URI", help=f"Whose quality control applies: {MODEL_HELP}")
    ] = None,
    report: ReportFile = None,
    overrides: Overrides = None,
) -> None:
    """Score the forecasts as they were issued; an alarm exits with 3."""
    with _flow_session("Verifying", project_file, overrides) as lines:
        from stationgcn.flows.verify import verify

        verified = verify(project_file, overrides or [], start=start, model=model, report=report)
        lines.append(verified.summary)
    if verified.alarms:
        raise Exit(ALARM)


@app.command()
def tune(
    project_file: ProjectFile = PROJECT_FILE,
    budget: Annotated[str | None, Option(metavar="D", help="Time to search for, such as 10min.")] = None,
    trials: Annotated[int | None, Option(metavar="N", help="The most trials to run.")] = None,
    cluster: Cluster = None,
    workers: Workers = None,
    overrides: Overrides = None,
) -> None:
    """Search the settings, with one MLflow child run per trial."""
    with _flow_session("Tuning", project_file, overrides) as lines:
        from stationgcn.flows.tune import tune

        tuned = tune(
            project_file, overrides or [], budget=budget, trials=trials, cluster=cluster, workers=workers
        )
        lines.append(tuned.summary)


@app.command()
def schedule(project_file: ProjectFile = PROJECT_FILE, overrides: Overrides = None) -> None:
    """Run the project's `schedule` section as Prefect deployments."""
    from stationgcn.flows.schedule import deployments_of, serve_deployments
    from stationgcn.flows.server import prefect_server

    project = _load(project_file, overrides)
    for handler in logging.getLogger().handlers:  # a lost server must show, though runs stay quiet
        handler.setLevel(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    deployments = deployments_of(project, overrides or [])
    with prefect_server(scheduler=True) as page:
        crons = project.schedule.model_dump(exclude_none=True)
        timetable = [f"{job:8} {cron} (UTC)" for job, cron in crons.items()]
        say(*timetable, f"Prefect UI: {page}  (Ctrl+C stops it)")
        serve_deployments(project, deployments)


@app.command()
def rollback(project_file: ProjectFile = PROJECT_FILE, overrides: Overrides = None) -> None:
    """Give `champion` back to the version before."""
    from stationgcn.tracking.registry import roll_back
    from stationgcn.tracking.store import open_store

    with open_store(_load(project_file, overrides)).reached() as store:
        was, now = roll_back(store)
    say(f"The champion of {store.name} is version {now} again, in place of version {was}.")


@app.command()
def export(
    project_file: ProjectFile = PROJECT_FILE,
    *,
    output: Annotated[str, Option(metavar="FOLDER", help="A new or empty folder.")],
    model: ModelUri = None,
    overrides: Overrides = None,
) -> None:
    """Copy a model to a folder that needs no server."""
    from stationgcn.tracking.registry import find_model

    found = find_model(_load(project_file, overrides), model)
    found.save(output)
    say(f"Version {found.version} is in {output}, for `predict --model` and `stationgcn.load`.")


@app.command()
def ui(
    project_file: ProjectFile = PROJECT_FILE,
    port: Annotated[int, Option(metavar="N", help="If it is taken, a free one is used.")] = MLFLOW_PORT,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    overrides: Overrides = None,
) -> None:
    """Open the MLflow UI on this project's store."""
    import webbrowser

    from stationgcn.flows.local_server import listen
    from stationgcn.tracking.store import open_store
    from stationgcn.tracking.ui import has_own_ui, runs_page, serve_ui

    if not 0 <= port <= HIGHEST_PORT:
        raise InputError(f"--port {port}: give a number up to {HIGHEST_PORT}")
    store = open_store(_load(project_file, overrides))
    listener = None if has_own_ui(store) else listen(port)
    page = runs_page(store, listener)
    say(f"MLflow UI: {page}  (Ctrl+C stops it)" if listener else f"MLflow UI: {page}")
    if not no_browser:
        webbrowser.open(page)
    if listener:
        serve_ui(store, listener)


def _load(project_file: str, overrides: Sequence[str] | None) -> "Project":
    from stationgcn.config.project import load_project

    return load_project(project_file, overrides or [])


@contextmanager
def _flow_session(
    label: str,
    project_file: str,
    overrides: Sequence[str] | None,
    *,
    count_steps: bool = False,
    fall_back: bool = False,
) -> Iterator[list[str]]:
    """A block to import and run flows in, with a Prefect server and a progress bar.

    Lines added to the list that it yields are printed once the bar has gone, without waiting for the server
    to stop. With `count_steps` the bar follows the training. `fall_back` is that of `prefect_server`.
    """
    _load(project_file, overrides)  # a faulty file is reported before anything slow starts
    from stationgcn.flows.server import prefect_server

    lines: list[str] = []
    with prefect_server(fall_back=fall_back):
        with progress_bar(label) as advance:
            if count_steps:
                from stationgcn.flows.train import PROGRESS

                PROGRESS.set(advance)
            yield lines
        say(*lines)
