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
from orfkit.cache.records import SAMPLE_RATE, Features, Frames, Reading
from orfkit.pipeline.encoder.checkpoint import Checkpoint
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.prepare import Failed, Prepared, prepare
from orfkit.pipeline.extraction.readings import read_all, with_vectors
from orfkit.pipeline.extraction.worker import Worker

if TYPE_CHECKING:
    from orfkit.pipeline.encoder.encoder import Encoder

BATCH_SECONDS = 30


@dataclass(frozen=True)
class Extracted:
    features: Features | None
    frames: dict[int, Frames]
    readings: dict[str, Reading]


Outcome = tuple[Task, Extracted | Failed]


def run_tasks(
    tasks: Sequence[Task],
    checkpoints: Sequence[Checkpoint],
    settings: Settings,
    device: str | None,
    jobs: int,
) -> Generator[Outcome, None, None]:
    """Each task with its outcome, as they finish. Only a batch or two a lane is ever in memory.

    The first of `checkpoints` gives the layers, and the last the log-probabilities.
    """
    batches = _batches(tasks, min(BATCH_SECONDS, sum(task.seconds for task in tasks) / jobs))
    lanes = _Lanes(min(jobs, len(batches)), settings)
    waiting = iter(batches)
    pool = ThreadPoolExecutor(lanes.count)
    try:
        running = {pool.submit(lanes.run, batch) for batch in islice(waiting, lanes.count + 1)}
        # The first batches are being prepared meanwhile: these imports take seconds.
        from orfkit.heads.devices import choose_device, cpu_threads
        from orfkit.pipeline.encoder.encoder import Encoder

        encoders = [
            Encoder(checkpoint, settings.precision, choose_device(device)) for checkpoint in checkpoints
        ]
        with cpu_threads(jobs // lanes.count):
            lanes.encoders.set_result(encoders)
            while running:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                running |= {pool.submit(lanes.run, batch) for batch in islice(waiting, len(finished))}
                for future in finished:
                    yield from future.result()
    finally:
        lanes.encoders.cancel()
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
        self.encoders: Future[list[Encoder]] = Future()
        self._gpu = threading.Lock()
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for _ in range(count):
            self._idle.put(Worker())

    def run(self, batch: Sequence[Task]) -> list[Outcome]:
        worker = self._idle.get()
        try:
            prepared = [(task, worker.call(prepare, task, self.settings)) for task in batch]
            outcomes: list[Outcome] = [(task, audio) for task, audio in prepared if isinstance(audio, Failed)]
            if usable := [(task, audio) for task, audio in prepared if isinstance(audio, Prepared)]:
                for (task, _), (features, frames) in zip(usable, self._encode(usable), strict=True):
                    outcomes.append((task, _finish(task, features, frames, worker)))
            return outcomes
        finally:
            self._idle.put(worker)

    def _encode(self, batch: Sequence[tuple[Task, Prepared]]) -> list[tuple[Features, dict[int, Frames]]]:
        encoder, *others = encoders = self.encoders.result()
        waveforms, every = [audio.samples for _, audio in batch], range(encoder.checkpoint.model.layers + 1)
        layers = {layer for task, _ in batch for layer in (every if task.word_vectors else task.frames)}
        with self._gpu if encoder.device.type == "cuda" else nullcontext():
            encodings = encoder(waveforms, layers)
            heard = others[0](waveforms, ()) if others else encodings
        results = []
        for (_, audio), encoding, log_probs in zip(
            batch, encodings, (e.log_probs for e in heard), strict=True
        ):
            contours = dict(audio.contours)
            if log_probs is not None:
                contours["log_probs"] = Contour(
                    log_probs, encoders[-1].vocabulary, *_grid(audio, encoders[-1])
                )
            times = (
                audio.duration,
                audio.start,
                audio.start + len(audio.samples) / SAMPLE_RATE,
                *_grid(audio, encoder),
            )
            results.append(
                (Features(*times, encoding.mean, encoding.sd, audio.functionals, contours), encoding.frames)
            )
        return results

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


def _grid(audio: Prepared, encoder: "Encoder") -> tuple[float, float]:
    """The centre of the first frame, and the shift."""
    return audio.start + encoder.checkpoint.window / 2 / SAMPLE_RATE, encoder.checkpoint.stride / SAMPLE_RATE


def _finish(task: Task, features: Features, frames: dict[int, Frames], worker: Worker) -> Extracted | Failed:
    readings = worker.call(read_all, features.contours, features.duration, task.scripts)
    if isinstance(readings, Failed):
        return readings
    if task.word_vectors:
        readings = with_vectors(readings, list(frames.values()), features.frame_start, features.frame_shift)
    return Extracted(features if task.features else None, {n: frames[n] for n in task.frames}, readings)
