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

ATTEMPTS = 3  # at one job, before a dying worker ends the run

# glibc's allocator hands freed memory back to the system beyond the trim threshold, and maps arrays apart
# beyond the mmap threshold.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # their numbers in malloc.h
DASK_TRIM_BYTES, DASK_MMAP_BYTES = 2**16, 2**17  # as a Dask worker has them
JOB_TRIM_BYTES, JOB_MMAP_BYTES = 2**26, 2**25  # as far as glibc raises them by itself

_ONE_AT_A_TIME = threading.Lock()  # torch's seed and thread count belong to the whole process


def run_here(call: bytes, arguments: tuple) -> bytes:
    """In this process, once no other job is running in it."""
    with _ONE_AT_A_TIME, _memory_reused():
        function = pickle.loads(call)
        return pickle.dumps(function(*arguments))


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
    under_dask = os.environ.get("MALLOC_TRIM_THRESHOLD_") == str(DASK_TRIM_BYTES)
    if not under_dask or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_TRIM_THRESHOLD, JOB_TRIM_BYTES)
    mallopt(M_MMAP_THRESHOLD, JOB_MMAP_BYTES)
    try:
        yield
    finally:
        mallopt(M_TRIM_THRESHOLD, DASK_TRIM_BYTES)
        mallopt(M_MMAP_THRESHOLD, DASK_MMAP_BYTES)


def _end_with_parent() -> None:
    """A worker whose command was killed must not train on."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
