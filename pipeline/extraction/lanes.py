"""Running tasks on every core.

A lane is a thread with a worker process. It has the worker prepare a batch, then encodes that batch
itself, so each lane keeps exactly one core busy and all lanes share one copy of the weights.
"""

from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from queue import SimpleQueue
from typing import TYPE_CHECKING

from orfkit.cache.writer import CacheWriter
from orfkit.pipeline.extraction.batch import BATCH_SECONDS, Job, Outcome, batches, run_batch, store
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.prepare import Failed
from orfkit.pipeline.extraction.worker import Worker

if TYPE_CHECKING:
    from orfkit.pipeline.encoder.encoder import Encoder


def run_in_lanes(
    tasks: Sequence[Task], job: Job, writer: CacheWriter, jobs: int
) -> Generator[tuple[Task, Failed | None], None, None]:
    """Each task once it is stored, or has failed. Only a batch or two a lane is ever in memory."""
    divided = batches(tasks, min(BATCH_SECONDS, sum(task.seconds for task in tasks) / jobs))
    workers, waiting = [Worker() for _ in range(min(jobs, len(divided)))], iter(divided)
    encoders: Future[list[Encoder]] = Future()
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def lane(batch: Sequence[Task]) -> list[Outcome]:
        worker = idle.get()
        try:
            return run_batch(batch, job, worker.call, encoders.result)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(workers))
    try:
        running = {pool.submit(lane, batch) for batch in islice(waiting, len(workers) + 1)}
        loaded = job.load_encoders()  # the first batches are being prepared meanwhile
        from orfkit.heads.devices import cpu_threads

        with cpu_threads(jobs // len(workers)):
            encoders.set_result(loaded)
            while running:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                running |= {pool.submit(lane, batch) for batch in islice(waiting, len(finished))}
                for future in finished:
                    yield from ((task, store(writer, task, outcome)) for task, outcome in future.result())
    finally:
        encoders.cancel()
        pool.shutdown(cancel_futures=True)
        for worker in workers:
            worker.close()
