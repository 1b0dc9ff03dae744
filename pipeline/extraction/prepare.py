"""Decoding, trimming and acoustics. They run in a worker process, where a native crash costs one file."""

import os
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from orfkit.cache import Contour, Settings
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline import audio
from orfkit.pipeline.corpus.inventory import stamp
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.trim import reading_span

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Prepared:
    samples: Floats  # trimmed
    duration: float  # seconds, before trimming
    start: float
    functionals: dict[str, float]
    contours: dict[str, Contour]


@dataclass(frozen=True)
class Failed:
    cause: str
    lasting: bool  # whether the same bytes would fail again


def prepare(task: Task, settings: Settings) -> Prepared | Failed:
    from orfkit.pipeline import acoustics  # Praat and openSMILE stay out of the main process

    path = Path(task.file.path)
    try:
        try:
            samples = audio.load(path)
        finally:
            if stamp(path) != task.file.stamp:  # these may not be the bytes that gave the key
                raise OSError(None, "it changed while it was being read")
    except audio.UnusableAudio as error:
        return Failed(str(error), lasting=True)
    except OSError as error:
        return Failed(f"cannot be read ({error.strerror}); run `orfkit extract` again", lasting=False)
    first, last = reading_span(samples) if settings.trim else (0, len(samples))
    kept, start = samples[first:last], first / SAMPLE_RATE
    contours = acoustics.prosody(kept, start) if task.features else {}
    functionals: dict[str, float] = {}
    if task.features and settings.egemaps:
        contours["egemaps"], functionals = acoustics.egemaps(kept, start)
    return Prepared(kept, len(samples) / SAMPLE_RATE, start, functionals, contours)


class Worker:
    """One process, started on first use and again after a crash."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def prepare(self, task: Task, settings: Settings) -> Prepared | Failed:
        for _ in range(2):  # the first crash may have had another cause than this file
            self._pool = self._pool or ProcessPoolExecutor(
                1, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD
            )
            try:
                result: Prepared | Failed = self._pool.submit(prepare, task, settings).result()
            except BrokenProcessPool:
                self.close()
            else:
                return result
        return Failed("it crashed the audio libraries twice; export it again as WAV", lasting=False)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False)
            self._pool = None


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
