"""The command line. Each command is `run` in its own module of `commands`, imported only when it is used."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from stationgcn.commands.terminal import say
from stationgcn.config.errors import InputError

# Commands report for themselves. Prefect's logs still reach its server.
QUIET = {"MLFLOW_LOGGING_LEVEL": "ERROR", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
MODEL_HELP = "models:/NAME/VERSION, models:/NAME@ALIAS or an exported folder (default: the champion)"


def main(words: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    options = vars(build_parser().parse_args(words))
    for key, value in QUIET.items():
        os.environ.setdefault(key, value)
    try:
        return import_module(f"stationgcn.commands.{options.pop('command')}").run(**options) or 0
    except (InputError, OSError) as error:
        say(f"stationgcn: {error}", *getattr(error, "__notes__", ()), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stationgcn",
        description="Correct, forecast and fill weather and air-quality station data.",
        epilog="Start with `stationgcn demo`, or with `stationgcn init FILE...` on your own files.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str, *, project: bool = True) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if project:
            one.add_argument("project_file", nargs="?", default="stationgcn.yml", help="default: %(default)s")
        one.add_argument(
            "--set",
            dest="overrides",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="change a setting, such as graph.threshold_km=30",
        )
        return one

    demo = command("demo", "simulate a network, train, predict and print the scores", project=False)
    demo.add_argument("folder", nargs="?", default="demo", help="default: %(default)s")
    demo.add_argument("--task", choices=["correct", "forecast", "fill"], default="correct")

    init = command("init", "write a commented project file from your own files", project=False)
    init.add_argument("files", nargs="+", metavar="FILE", help="stations, observations and forecasts")
    init.add_argument("--output", default="stationgcn.yml", metavar="FILE", help="default: %(default)s")

    inspect = command("inspect", "say what was read, matched and rejected, and describe the graph")
    inspect.add_argument("--json", action="store_true", help="print JSON")

    command("train", "train and register a version, which becomes champion if it earns that")

    predict = command("predict", "predict the latest issue, or every issue in a range")
    predict.add_argument("--from", dest="start", metavar="T", help="the first issue time")
    predict.add_argument("--to", dest="end", metavar="T", help="the last issue time")
    predict.add_argument("--model", metavar="URI", help=MODEL_HELP)
    predict.add_argument("--output", metavar="FILE", help=".csv, .parquet or .nc")

    backtest = command("backtest", "replay history with retraining, beside the baselines")
    backtest.add_argument("--from", dest="start", metavar="T", required=True, help="the first issue time")
    backtest.add_argument("--every", metavar="D", help="time between retrainings, such as 90d")
    backtest.add_argument("--output", metavar="FILE", help="the predictions: .csv, .parquet or .nc")
    backtest.add_argument("--report", metavar="FILE", help="the HTML report")
    backtest.add_argument("--hold-out", metavar="ID,ID,...", help="stations to treat as never observed")

    verify = command("verify", "score the forecasts as they were issued; an alarm exits with 3")
    verify.add_argument("--from", dest="start", metavar="T", help="default: 90 days before the latest issue")
    verify.add_argument("--model", metavar="URI", help=f"whose quality control applies: {MODEL_HELP}")
    verify.add_argument("--report", metavar="FILE", help="the HTML report")

    tune = command("tune", "search the settings, with one MLflow child run per trial")
    tune.add_argument("--budget", metavar="D", help="time to search for, such as 10min")
    tune.add_argument("--trials", type=int, metavar="N", help="the most trials to run")
    for parallel in (backtest, tune):
        parallel.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler (default: local cores)")
        parallel.add_argument("--workers", type=int, metavar="N", help="how many to run at once")

    command("schedule", "run the project's `schedule` section as Prefect deployments")
    command("rollback", "give `champion` back to the version before")

    export = command("export", "copy a model to a folder that needs no server")
    export.add_argument("--output", metavar="FOLDER", required=True, help="a new or empty folder")
    export.add_argument("--model", metavar="URI", help=MODEL_HELP)

    ui = command("ui", "open the MLflow UI on this project's store")
    ui.add_argument("--port", type=int, default=5000, help="default: %(default)s, or a free one")
    ui.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")
    return parser
