"""Run flows that are killed part of the way: `kill_at.py FLOW:POINT=PROJECT_FILE ...`

The libraries are imported once, and each flow runs in a fork. A point is a function's dotted name; the
process gets SIGKILL as soon as that returns. If the function wrote a file, half of it is cut off first.
"""

import os
import pkgutil
import signal
import sys
from pathlib import Path

from stationgcn.flows.predict import predict
from stationgcn.flows.train import train

import mlflow.store.model_registry.sqlalchemy_store  # isort: skip
import mlflow.store.tracking.sqlalchemy_store  # noqa: F401  # isort: skip


def arm(point):
    place, _, name = point.rpartition(".")
    owner = pkgutil.resolve_name(place)
    original = getattr(owner, name)

    def fatal(*arguments, **options):
        original(*arguments, **options)
        if name == "to_parquet":
            os.truncate(arguments[1], Path(arguments[1]).stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)


for job in sys.argv[1:]:
    flow, _, rest = job.partition(":")
    point, _, file = rest.partition("=")
    if not (child := os.fork()):
        arm(point)
        if flow == "train":
            train(file)
        else:  # a replay writes only the output; a live run writes the archive first
            predict(
                file,
                start="2024-04-01" if flow == "replay" else None,
                output=Path(file).with_name("out.parquet"),
            )
        os._exit(0)
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
        sys.exit(f"{job} was not killed")
