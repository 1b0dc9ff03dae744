"""A worker process for audio code.

Python code in the worker does not hold up the encoder's threads, and a native crash there loses only one file.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import TypeVar

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from orfkit.pipeline.extraction.runner.job import Failed

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

CRASHED = Failed("it crashed the audio libraries more than once; export it again as WAV", permanent=False)

T = TypeVar("T")


class Worker:
    """One process, started on first use and again after a crash."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *arguments: object) -> T | Failed:
        """Return the result of calling `function` in the worker process, or `CRASHED` if the process dies twice."""
        # Try twice, since the first crash may not have been caused by this file.
        for _ in range(2):
            self._pool = self._pool or ProcessPoolExecutor(
                1, initializer=_init_worker, initargs=(os.getpid(),), env=ONE_THREAD
            )
            try:
                with _ctrl_c_blocked():
                    future = self._pool.submit(function, *arguments)
                result: T = future.result()
            except BrokenProcessPool:
                self.close()
            else:
                return result
        return CRASHED

    def close(self) -> None:
        """Shut down the process without waiting for it."""
        if self._pool:
            self._pool.shutdown(wait=False)
            self._pool = None


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Block SIGINT. A process started meanwhile inherits the block, so Ctrl-C cannot reach it during start-up."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # Starting the tracker unblocks SIGINT, so it must start first.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _init_worker(parent: int) -> None:
    """Set up a worker process to ignore Ctrl-C, which its parent handles, and to exit if the parent dies."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()
