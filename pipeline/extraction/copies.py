"""Augmented copies. They cost descriptors only, so no model is loaded for them."""

import logging
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orfkit.cache import Contour, Settings
from orfkit.cache.index import AudioFile, Index, copy_key
from orfkit.pipeline.extraction.prepare import Failed, read_audio
from orfkit.pipeline.extraction.worker import Worker

MAX_COPIES = 20
ROUND = 8  # recordings for each worker at a time

log = logging.getLogger(__name__)

Wanted = tuple[AudioFile, list[int]]


def missing_copies(index: Index) -> list[Wanted]:
    stored, usable = index.locate_copies(), {index.keys[id] for id in index.usable()}
    files = {file.key: file for file in index.files if file.key in usable} if index.copies else {}
    numbers = range(1, index.copies + 1)
    wanted = [
        (f, missing)
        for key, f in files.items()
        if (missing := [n for n in numbers if copy_key(key, n) not in stored])
    ]
    here = [(file, missing) for file, missing in wanted if Path(file.path).exists()]
    if len(here) < len(wanted):
        log.warning(
            "The audio of %d recordings has gone, so they stand in for their own copies.",
            len(wanted) - len(here),
        )
    return here


def make_copies(
    wanted: Sequence[Wanted], settings: Settings, jobs: int
) -> Generator[dict[str, Contour], None, None]:
    """Each recording's new copies, by key."""
    workers = [Worker() for _ in range(min(jobs, len(wanted)))]

    def run(worker: Worker, share: Sequence[Wanted]) -> list[tuple[AudioFile, dict[str, Contour] | Failed]]:
        return [(file, worker.call(_copies, file, numbers, settings)) for file, numbers in share]

    try:
        with ThreadPoolExecutor(len(workers)) as pool:
            for first in range(0, len(wanted), ROUND * len(workers)):
                part = wanted[first : first + ROUND * len(workers)]
                for done in pool.map(run, workers, [part[i :: len(workers)] for i in range(len(workers))]):
                    for file, copies in done:
                        if isinstance(copies, Failed):
                            log.warning("%s: not augmented: %s", file.path, copies.cause)
                        yield {} if isinstance(copies, Failed) else copies
    finally:
        for worker in workers:
            worker.close()


def _copies(file: AudioFile, numbers: Sequence[int], settings: Settings) -> dict[str, Contour] | Failed:
    from orfkit.pipeline.acoustics import egemaps
    from orfkit.pipeline.augment import augment

    if isinstance(audio := read_audio(file, settings), Failed):
        return audio
    return {
        copy_key(file.key, n): egemaps(augment(audio.samples, file.key, n), audio.start)[0] for n in numbers
    }
