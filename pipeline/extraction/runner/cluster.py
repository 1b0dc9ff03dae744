"""Running tasks on a Dask cluster that shares a file system. No audio crosses Dask's connections."""

import logging
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orfkit.cache import OrfkitError
from orfkit.cache.buffer import ShardBuffer
from orfkit.cache.writer import CacheWriter
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.runner.job import (
    BATCH_SECONDS,
    Failed,
    Job,
    batches,
    chosen_float32_parts,
    store,
)
from orfkit.pipeline.extraction.runner.worker import CRASHED
from orfkit.pipeline.reading.version import reading_version

if TYPE_CHECKING:
    from orfkit.pipeline.encoders.encoder import Encoder

MAX_CHUNK_SECONDS = 300  # A chunk is this much audio at most, which limits what a lost thread costs.
MIN_CHUNKS_PER_THREAD = 4  # Each thread gets at least this many chunks, so that all finish together.
CONNECT_SECONDS = 10

log = logging.getLogger(__name__)

_loaded: dict[str, list["Encoder"]] = {}  # A worker keeps its encoders loaded between chunks.
_loading_lock = threading.Lock()
_audio_library_lock = threading.Lock()


def run_on_cluster(
    tasks: Sequence[Task], job: Job, writer: CacheWriter, address: str
) -> Generator[tuple[Task, Failed | None], None, None]:
    """Yield each task, with its failure or None, once a worker has stored it or failed on it.

    `address` is that of the Dask scheduler. If a worker is lost, Dask gives its tasks to another.
    """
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
        threads = sum(client.nthreads().values())
        if not threads:
            log.info("Waiting for a worker to join %s.", address)
        if job.checkpoints and job.settings.precision == "fast" and job.float32_parts is None:
            # One worker chooses for all which layers stay in float32, since this process may have neither a GPU
            # nor bfloat16.
            parts = client.submit(_choose_float32_parts, job, _versions(), pure=False).result()
            if parts is not None:
                writer.keep_in_float32(parts)
                job = replace(job, float32_parts=parts)
        chunks: dict[object, list[Task]] = {}
        arriving = as_completed(loop=client.loop)

        def submit(chunk: list[Task]) -> None:
            future = client.submit(_run_chunk, tuple(chunk), job, writer.recipe, _versions(), pure=False)
            chunks[future.key] = chunk
            arriving.add(future)

        seconds = sum(task.seconds for task in tasks) / (MIN_CHUNKS_PER_THREAD * max(1, threads))
        for chunk in batches(tasks, min(MAX_CHUNK_SECONDS, seconds)):
            submit(chunk)
        for future in arriving:
            chunk = chunks.pop(future.key)
            try:
                paths, failures = future.result()
            except FutureCancelledError as error:
                raise OrfkitError(
                    f"--scheduler {address}: the scheduler has gone. Start it and rerun: finished work is kept."
                ) from error
            except KilledWorker:
                # This chunk has killed several workers, so retry its files one by one to find the cause.
                if len(chunk) > 1:
                    for task in chunk:
                        submit([task])
                    continue
                paths, failures = [], [CRASHED]
            for path in paths:
                writer.add_shard(path)
            writer.flush_if_due()
            yield from zip(chunk, failures, strict=True)
    writer.reconcile()  # This takes account of any shards that lost workers left behind.


def _versions() -> str:
    return f"orfkit {version('orfkit')} with measures {reading_version()}"


def _check_worker(job: Job, versions: str) -> None:
    if versions != _versions():
        raise OrfkitError(f"A worker has {_versions()}, and this is {versions}. Install the same everywhere.")
    for path in (job.folder, *(checkpoint.folder for checkpoint in job.checkpoints)):
        if not path.is_dir():
            raise OrfkitError(
                f"{path}: a worker cannot see it. Put it on a file system that all workers share."
            )


def _choose_float32_parts(job: Job, versions: str) -> list[list[int]] | None:
    _check_worker(job, versions)
    return chosen_float32_parts(_encoders(job))


def _run_chunk(
    chunk: Sequence[Task], job: Job, recipe: Mapping[str, Any], versions: str
) -> tuple[list[Path], list[Failed | None]]:
    """Run a chunk of tasks on a worker. Return the shards that it wrote, and each task's failure or None."""
    _check_worker(job, versions)
    paths: list[Path] = []
    buffer = ShardBuffer(job.folder, recipe, paths.append)
    failures = {}
    for batch in batches(chunk, BATCH_SECONDS):
        for task, output in zip(
            batch, job.step(batch, job, _call_locked, lambda: _encoders(job)), strict=True
        ):
            failures[task.file.key] = store(buffer, task, output)
    buffer.flush()
    return paths, [failures[task.file.key] for task in chunk]


def _call_locked(function: Callable[..., Any], *arguments: object) -> Any:
    with _audio_library_lock:  # Neither openSMILE nor Praat is thread-safe.
        return function(*arguments)


def _encoders(job: Job) -> list["Encoder"]:
    import torch

    torch.set_num_threads(1)  # Dask already spreads its own threads over the cores.
    key = repr([[c.model.fingerprint for c in job.checkpoints], job.settings.precision, job.device])
    with _loading_lock:
        if key not in _loaded or not _same_float32_parts(_loaded[key], job):
            _loaded.clear()
            _loaded[key] = job.load_encoders()
            logging.getLogger("distributed.worker").info("orfkit loaded %s", job.checkpoints[0].model.name)
        return _loaded[key]


def _same_float32_parts(encoders: Sequence["Encoder"], job: Job) -> bool:
    """Return whether encoders loaded for an earlier job keep the same layers in float32 as this job asks for."""
    parts = chosen_float32_parts(encoders)
    return parts is None or job.float32_parts is None or parts == job.float32_parts
