"""Running tasks on this machine's cores.

Each core gets a thread with a worker process of its own. The thread has its worker prepare a batch, and then runs
the encoder on that batch itself. So it keeps exactly one core busy, and all threads share one copy of the weights.
"""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from orfkit.cache.writer import CacheWriter
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.runner.job import (
    BATCH_SECONDS,
    Failed,
    Job,
    Output,
    batches,
    chosen_float32_parts,
    store,
)
from orfkit.pipeline.extraction.runner.worker import Worker

if TYPE_CHECKING:
    from orfkit.pipeline.encoders.encoder import Encoder

# Work that needs no audio is quicker in this process than in workers, up to this many seconds of recordings.
MAX_IN_PROCESS_SECONDS = 400

Outcomes = list[tuple[Task, Output | Failed]]


def run_locally(
    tasks: Sequence[Task], job: Job, writer: CacheWriter, cores: int
) -> Generator[tuple[Task, Failed | None], None, None]:
    """Yield each task, with its failure or None, once it is stored or has failed.

    Only a batch or two for each core is ever in memory.
    """
    seconds = sum(task.seconds for task in tasks)
    if not job.uses_audio and (seconds < MAX_IN_PROCESS_SECONDS or cores == 1):
        for task in tasks:
            yield task, store(writer, task, job.step([task], job, _call_here, tuple)[0])
        return

    all_batches = batches(tasks, min(BATCH_SECONDS, seconds / cores))
    waiting = iter(all_batches)
    threads = min(cores, len(all_batches))
    encoders: Future[list[Encoder]] = Future()
    idle: SimpleQueue[Worker] = SimpleQueue()
    # If the batches do not divide evenly among the threads, the few left over would leave cores idle at the end.
    # These leading batches run first instead, and share all the cores between them.
    left_over = len(all_batches) % threads
    leading: list[Future[Outcomes]] = []

    def run(batch: Sequence[Task], is_leading: bool) -> Outcomes:
        def loaded_encoders() -> list["Encoder"]:
            loaded = encoders.result()
            if not is_leading:
                wait(leading)
            import torch  # Loading the encoders has imported it by now.

            torch.set_num_threads(cores // (left_over if is_leading else threads))
            return loaded

        worker = idle.get()
        try:
            return list(zip(batch, job.step(batch, job, worker.call, loaded_encoders), strict=True))
        finally:
            idle.put(worker)

    with ExitStack() as cleanup:
        for _ in range(threads):
            worker = Worker()
            idle.put(worker)
            cleanup.callback(worker.close)
        pool = ThreadPoolExecutor(threads)
        cleanup.callback(pool.shutdown, cancel_futures=True)
        cleanup.callback(encoders.cancel)
        if 2 * left_over <= threads:
            leading += [pool.submit(run, batch, is_leading=True) for batch in islice(waiting, left_over)]
        running = {
            *leading,
            *(pool.submit(run, batch, is_leading=False) for batch in islice(waiting, threads + 1)),
        }
        if job.checkpoints:
            loaded = job.load_encoders()  # The first batches are being prepared meanwhile.
            parts = chosen_float32_parts(loaded)
            if parts is not None:
                writer.keep_in_float32(parts)
            import torch

            cleanup.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            encoders.set_result(loaded)
        while running:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {pool.submit(run, batch, is_leading=False) for batch in islice(waiting, len(finished))}
            for future in finished:
                yield from ((task, store(writer, task, output)) for task, output in future.result())


def _call_here(function: Callable[..., Any], *arguments: object) -> Any:
    return function(*arguments)
