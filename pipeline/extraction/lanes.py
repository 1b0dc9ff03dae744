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

    # Batches that would leave cores idle at the end go first instead, with all the cores between them.
    odd = len(divided) % len(workers)
    leading: list[Future[list[Outcome]]] = []

    def lane(batch: Sequence[Task], leads: bool = False) -> list[Outcome]:
        def ready() -> list["Encoder"]:
            loaded = encoders.result()
            wait([] if leads else leading)
            import torch  # it is here by now

            torch.set_num_threads(jobs // (odd if leads else len(workers)))
            return loaded

        worker = idle.get()
        try:
            return run_batch(batch, job, worker.call, ready)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(workers))
    try:
        leading += [
            pool.submit(lane, batch, True) for batch in islice(waiting, odd * (2 * odd <= len(workers)))
        ]
        running = {*leading, *(pool.submit(lane, batch) for batch in islice(waiting, len(workers) + 1))}
        loaded = job.load_encoders()  # the first batches are being prepared meanwhile
        from orfkit.heads.devices import cpu_threads

        with cpu_threads(1):  # and afterwards, as many as before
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
