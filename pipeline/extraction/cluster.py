"""Running tasks on a Dask cluster that shares a file system. Only paths and texts cross the network."""

import logging
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orfkit.cache import OrfkitError
from orfkit.cache.buffer import ShardBuffer
from orfkit.cache.writer import CacheWriter
from orfkit.pipeline.extraction.batch import BATCH_SECONDS, Job, batches, run_batch, store
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.prepare import Failed
from orfkit.pipeline.extraction.worker import CRASHED
from orfkit.pipeline.reading.script import reading_version

if TYPE_CHECKING:
    from orfkit.pipeline.encoder.encoder import Encoder

SHARE_SECONDS = 300  # of audio: the most that the loss of a worker's thread can cost
SHARES_EACH = 4  # at least, so that all finish together
CONNECT_SECONDS = 10

log = logging.getLogger(__name__)

_loaded: dict[str, list["Encoder"]] = {}
_loading, _native = threading.Lock(), threading.Lock()


def run_on_cluster(
    tasks: Sequence[Task], job: Job, writer: CacheWriter, address: str
) -> Generator[tuple[Task, Failed | None], None, None]:
    """Each task once a worker has stored it, or has failed. Dask gives a lost worker's share to another."""
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import FutureCancelledError
    except ImportError:
        raise OrfkitError("--scheduler needs Dask. Install it with: pip install 'orfkit[cluster]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OrfkitError(
            f"--scheduler {address}: no Dask scheduler answers ({error}). Give what `dask scheduler` prints."
        ) from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            log.info("Waiting for a worker to join %s.", address)
        shares, arriving = {}, as_completed(loop=client.loop)

        def submit(share: list[Task]) -> None:
            future = client.submit(_work, tuple(share), job, writer.recipe, _versions(), pure=False)
            shares[future.key] = share
            arriving.add(future)

        seconds = sum(task.seconds for task in tasks) / (SHARES_EACH * max(1, threads))
        for share in batches(tasks, min(SHARE_SECONDS, seconds)):
            submit(share)
        for future in arriving:
            share = shares.pop(future.key)
            try:
                paths, failures = future.result()
            except FutureCancelledError as error:
                raise OrfkitError(
                    f"--scheduler {address}: the scheduler has gone. Start it and rerun: finished work is kept."
                ) from error
            except KilledWorker:  # time after time, so one of its files is to blame
                if len(share) > 1:
                    for task in share:
                        submit([task])
                    continue
                paths, failures = [], [CRASHED]
            for path in paths:
                writer.enter(path)
            writer.flush_if_due()
            yield from zip(share, failures, strict=True)
    writer.reconcile()  # with what lost workers left behind


def _versions() -> str:
    return f"orfkit {version('orfkit')} with measures {reading_version()}"


def _work(
    share: Sequence[Task], job: Job, recipe: Mapping[str, Any], versions: str
) -> tuple[list[Path], list[Failed | None]]:
    """On a worker: the shards that it wrote, and what became of each task."""
    if versions != _versions():
        raise OrfkitError(f"A worker has {_versions()}, and this is {versions}. Install the same everywhere.")
    for path in (job.folder, *(checkpoint.folder for checkpoint in job.checkpoints)):
        if not path.is_dir():
            raise OrfkitError(
                f"{path}: a worker cannot see it. Put it on a file system that all workers share."
            )
    paths: list[Path] = []
    buffer, failures = ShardBuffer(job.folder, recipe, paths.append), {}
    for batch in batches(share, BATCH_SECONDS):
        for task, outcome in run_batch(batch, job, _call, lambda: _encoders(job)):
            failures[task.file.key] = store(buffer, task, outcome)
    buffer.flush()
    return paths, [failures[task.file.key] for task in share]


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    with _native:  # neither openSMILE nor Praat is safe under threads
        return function(*arguments)


def _encoders(job: Job) -> list["Encoder"]:
    import torch

    torch.set_num_threads(1)  # Dask's threads share out the cores
    key = repr([[c.model.fingerprint for c in job.checkpoints], job.settings.precision, job.device])
    with _loading:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = job.load_encoders()
            logging.getLogger("distributed.worker").info("orfkit loaded %s", job.checkpoints[0].model.name)
        return _loaded[key]
