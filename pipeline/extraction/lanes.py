"""Running tasks on every core.

A lane is a thread with a worker process. It has the worker prepare a batch, then encodes that batch
itself, so each lane keeps exactly one core busy and all lanes share one copy of the weights.
"""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from queue import SimpleQueue
from typing import TYPE_CHECKING

from orfkit.cache import Contour, Settings
from orfkit.cache.records import SAMPLE_RATE, Features, Frames
from orfkit.pipeline.encoder.checkpoint import Checkpoint
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.prepare import Failed, Prepared, Worker

if TYPE_CHECKING:
    from orfkit.pipeline.encoder.encoder import Encoder, Encoding

BATCH_SECONDS = 30


@dataclass(frozen=True)
class Extracted:
    features: Features | None
    frames: dict[int, Frames]


Outcome = tuple[Task, Extracted | Failed]


def run_tasks(
    tasks: Sequence[Task], checkpoint: Checkpoint, settings: Settings, device: str | None, jobs: int
) -> Generator[Outcome, None, None]:
    """Each task with its outcome, as they finish. Only a batch or two a lane is ever in memory."""
    batches = _batches(tasks, min(BATCH_SECONDS, sum(task.seconds for task in tasks) / jobs))
    lanes = _Lanes(min(jobs, len(batches)), settings)
    waiting = iter(batches)
    pool = ThreadPoolExecutor(lanes.count)
    try:
        running = {pool.submit(lanes.run, batch) for batch in islice(waiting, lanes.count + 1)}
        # The first batches are being prepared meanwhile: these imports take seconds.
        from orfkit.heads.devices import choose_device, cpu_threads
        from orfkit.pipeline.encoder.encoder import Encoder

        encoder = Encoder(checkpoint, settings.precision, choose_device(device))
        with cpu_threads(jobs // lanes.count):
            lanes.encoder.set_result(encoder)
            while running:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                running |= {pool.submit(lanes.run, batch) for batch in islice(waiting, len(finished))}
                for future in finished:
                    yield from future.result()
    finally:
        lanes.encoder.cancel()
        pool.shutdown(cancel_futures=True)
        lanes.close()


def _batches(tasks: Sequence[Task], seconds: float) -> list[list[Task]]:
    batches: list[list[Task]] = []
    filled = float("inf")
    for task in tasks:
        if filled + task.seconds > seconds:
            batches.append([])
            filled = 0.0
        batches[-1].append(task)
        filled += max(task.seconds, 1.0)
    return batches


class _Lanes:
    def __init__(self, count: int, settings: Settings) -> None:
        self.count, self.settings = count, settings
        self.encoder: Future[Encoder] = Future()
        self._gpu = threading.Lock()
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for _ in range(count):
            self._idle.put(Worker())

    def run(self, batch: Sequence[Task]) -> list[Outcome]:
        worker = self._idle.get()
        try:
            prepared = [(task, worker.prepare(task, self.settings)) for task in batch]
        finally:
            self._idle.put(worker)
        outcomes: list[Outcome] = [(task, audio) for task, audio in prepared if isinstance(audio, Failed)]
        if usable := [(task, audio) for task, audio in prepared if isinstance(audio, Prepared)]:
            encoder = self.encoder.result()
            layers = {layer for task, _ in usable for layer in task.frames}
            with self._gpu if encoder.device.type == "cuda" else nullcontext():
                encodings = encoder([audio.samples for _, audio in usable], layers)
            for (task, audio), encoding in zip(usable, encodings, strict=True):
                features = _features(audio, encoding, encoder) if task.features else None
                outcomes.append((task, Extracted(features, {n: encoding.frames[n] for n in task.frames})))
        return outcomes

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


def _features(audio: Prepared, encoding: "Encoding", encoder: "Encoder") -> Features:
    frame_start = audio.start + encoder.checkpoint.window / 2 / SAMPLE_RATE
    frame_shift = encoder.checkpoint.stride / SAMPLE_RATE
    contours = dict(audio.contours)
    if encoding.log_probs is not None:
        contours["log_probs"] = Contour(encoding.log_probs, encoder.vocabulary, frame_start, frame_shift)
    return Features(
        duration=audio.duration,
        start=audio.start,
        end=audio.start + len(audio.samples) / SAMPLE_RATE,
        frame_start=frame_start,
        frame_shift=frame_shift,
        mean=encoding.mean,
        sd=encoding.sd,
        functionals=audio.functionals,
        contours=contours,
    )
