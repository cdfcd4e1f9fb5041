"""Running one fold or trial in a worker. Calls and results travel pickled, as bytes."""

import multiprocessing
import os
import pickle
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

ATTEMPTS = 3

_ONE_AT_A_TIME = threading.Lock()  # torch's seed and thread count belong to the whole process


def run_here(call: bytes, arguments: tuple) -> bytes:
    with _ONE_AT_A_TIME:
        return pickle.dumps(pickle.loads(call)(*arguments))


def run_apart(call: bytes, arguments: tuple) -> bytes:
    """In a process of its own, so that its death touches no other job; it is then started again."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(["stationgcn.backtest.replay", "stationgcn.backtest.tuning"])
    for _ in range(ATTEMPTS):
        with ProcessPoolExecutor(1, context, initializer=_end_with_parent) as process:
            try:
                return process.submit(run_here, call, arguments).result()
            except BrokenProcessPool:
                continue
    raise ChildProcessError(f"a worker died {ATTEMPTS} times at one job; if memory ran out, lower --workers")


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
