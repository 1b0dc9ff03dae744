"""`orfkit extract`: audio → cache."""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from joblib import cpu_count

from orfkit.cache import OrfkitError, Settings
from orfkit.cache.index import INDEX_NAME, Index
from orfkit.cache.writer import CacheWriter, locked
from orfkit.pipeline.commands import DEFAULT_CACHE, PathLike
from orfkit.pipeline.commands.info import Contents, info, list_skipped
from orfkit.pipeline.corpus import SAMPLE, Corpus, read_corpus
from orfkit.pipeline.encoder.checkpoint import DEFAULT_MODEL, Checkpoint, find_checkpoint
from orfkit.pipeline.extraction.lanes import run_tasks
from orfkit.pipeline.extraction.plan import Task, check_disk, parse_frames, plan
from orfkit.pipeline.extraction.prepare import Failed
from orfkit.pipeline.progress import progress
from orfkit.pipeline.wording import counted, duration

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extraction:
    extracted: int  # recordings that this run worked on
    seconds: float  # that it took
    contents: Contents

    def __str__(self) -> str:
        done = f"Extracted {counted(self.extracted, 'recording')} in {duration(self.seconds)}."
        return f"{done if self.extracted else 'Nothing new to extract.'}\n{self.contents}"


def extract(
    data: PathLike | None = None,
    *,
    cache: PathLike = DEFAULT_CACHE,
    model: PathLike | None = None,
    precision: str | None = None,
    frames: str | Sequence[int] | None = None,
    trim: bool | None = None,
    egemaps: bool | None = None,
    device: str | None = None,
    jobs: int | None = None,
) -> Extraction:
    """Store the features of `data`: a manifest, a folder or an audio file. Only new audio is worked on.

    An option left out takes the value that the cache was made with or, for a new cache, its default.
    """
    began, folder = time.monotonic(), Path(cache).expanduser()
    if precision not in (None, "fast", "exact"):
        raise OrfkitError(f"--precision {precision}: give fast or exact.")
    corpus = None if data is None else read_corpus(data)
    with locked(folder):
        earlier = Index.load(folder) if (folder / INDEX_NAME).exists() else None
        corpus = corpus or _default_corpus(earlier)
        checkpoint = None if model is None else find_checkpoint(os.fspath(model))
        if earlier is None:
            checkpoint = checkpoint or find_checkpoint(DEFAULT_MODEL)
            index = Index(checkpoint.model, Settings(), parse_frames("all", checkpoint.model))
        else:
            index = earlier
        asked: dict[str, Any] = {"precision": precision, "trim": trim, "egemaps": egemaps}
        settings = replace(index.settings, **{k: v for k, v in asked.items() if v is not None})
        if earlier:
            _check_unmixed(folder, index, settings, checkpoint)
        index.settings = settings
        if frames is not None:
            index.frames = parse_frames(frames, index.model)

        writer = CacheWriter(folder, index)
        extracted = 0
        if tasks := plan(corpus, folder, index):
            check_disk(folder, index, tasks)
            checkpoint = checkpoint or find_checkpoint(index.model.name)
            _check_unmixed(folder, index, settings, checkpoint)
        if checkpoint:
            index.model = checkpoint.model  # the same weights, perhaps in a new place
        try:
            if checkpoint and tasks:
                extracted = _run(tasks, writer, checkpoint, device, jobs or cpu_count())
        finally:
            writer.flush()
        if not index.usable():
            raise OrfkitError(f"{corpus.source}: no recording is usable.\n{list_skipped(index)}")
    return Extraction(extracted, time.monotonic() - began, info(cache=folder))


def _default_corpus(index: Index | None) -> Corpus:
    if index is None:
        log.info("No DATA and no cache yet: taking the bundled sample (synthetic speech, scripted ratings).")
        return read_corpus(SAMPLE)
    if not Path(index.source).exists():
        raise OrfkitError(
            f"{index.source}: the cache's corpus is no longer there. Give its new place as DATA."
        )
    return read_corpus(index.source)


def _check_unmixed(folder: Path, index: Index, settings: Settings, checkpoint: Checkpoint | None) -> None:
    remedy = "Models and settings never mix in one cache: use another --cache."
    if checkpoint and checkpoint.model.fingerprint != index.model.fingerprint:
        raise OrfkitError(
            f"{folder}: made with {index.model.name}, and {checkpoint.model.name} has other weights. {remedy}"
        )
    for name, value in asdict(index.settings).items():
        if (wanted := getattr(settings, name)) != value:
            raise OrfkitError(f"{folder}: made with {name}={value}, not {name}={wanted}. {remedy}")


def _run(
    tasks: list[Task], writer: CacheWriter, checkpoint: Checkpoint, device: str | None, jobs: int
) -> int:
    index, extracted = writer.index, 0
    bar = progress(f"Extracting {counted(len(tasks), 'recording')}", sum(task.seconds for task in tasks))
    with bar, closing(run_tasks(tasks, checkpoint, index.settings, device, jobs)) as outcomes:
        for task, outcome in outcomes:
            key = task.file.key
            if not isinstance(outcome, Failed):
                writer.add(key, outcome.features, outcome.frames)
                extracted += 1
            elif task.features:
                index.skipped |= {id: outcome.cause for id, its in index.keys.items() if its == key}
                if outcome.lasting:
                    index.unusable[key] = outcome.cause
            bar.update(task.seconds)
    return extracted
