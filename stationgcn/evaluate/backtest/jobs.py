"""Running one fold or trial in a worker. Calls and results travel pickled, as bytes."""

import ctypes
import multiprocessing
import os
import pickle
import platform
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

ATTEMPTS = 3
DASK_TRIM_BYTES = 65536
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h

_ONE_AT_A_TIME = threading.Lock()  # torch's seed and thread count belong to the whole process


def run_here(call: bytes, arguments: tuple) -> bytes:
    with _ONE_AT_A_TIME, _memory_reused():
        return pickle.dumps(pickle.loads(call)(*arguments))


def run_apart(call: bytes, arguments: tuple) -> bytes:
    """In a process of its own, so that its death touches no other job; it is then started again."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(
        ["stationgcn.evaluate.backtest.replay", "stationgcn.evaluate.backtest.tuning"]
    )
    for _ in range(ATTEMPTS):
        with ProcessPoolExecutor(1, context, initializer=_end_with_parent) as process:
            try:
                return process.submit(run_here, call, arguments).result()
            except BrokenProcessPool:
                continue
    raise ChildProcessError(f"a worker died {ATTEMPTS} times at one job; if memory ran out, lower --workers")


@contextmanager
def _memory_reused() -> Iterator[None]:
    """Dask has glibc hand each freed array back to the system, which can double a training's CPU time."""
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") != str(DASK_TRIM_BYTES) or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_TRIM_THRESHOLD, 2**26)  # these two are as far as glibc goes by itself
    mallopt(M_MMAP_THRESHOLD, 2**25)
    try:
        yield
    finally:
        mallopt(M_TRIM_THRESHOLD, DASK_TRIM_BYTES)
        mallopt(M_MMAP_THRESHOLD, 2**17)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
