"""Running tasks one at a time, with the models and a worker process kept ready from one run to the next."""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from orfkit.cache.writer import CacheWriter
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.runner.job import Failed, Job, store
from orfkit.pipeline.extraction.runner.worker import Worker

if TYPE_CHECKING:
    from orfkit.pipeline.encoders.encoder import Encoder

REMEMBERED_WINDOWS = 12


class Resident:
    """Loads the first job's encoders and keeps them, so every later job must have the same checkpoints."""

    def __init__(self) -> None:
        self._worker = Worker()
        self._encoders: list[Encoder] = []

    def run(
        self, tasks: Sequence[Task], job: Job, writer: CacheWriter
    ) -> Generator[tuple[Task, Failed | None], None, None]:
        """Yield each task, with its failure or None, once it is stored or has failed."""
        if job.checkpoints and not self._encoders:
            self._encoders = job.load_encoders()
            for encoder in self._encoders:
                encoder.remember_windows(REMEMBERED_WINDOWS)
        for task in tasks:
            (output,) = job.step([task], job, self._worker.call, lambda: self._encoders)
            yield task, store(writer, task, output)

    def close(self) -> None:
        self._worker.close()
