"""`orfkit extract`: audio → cache."""

import logging
import os
import string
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
from orfkit.pipeline.encoder.checkpoint import BASE_MODEL, DEFAULT_MODEL, Checkpoint, find_checkpoint
from orfkit.pipeline.extraction.copies import MAX_COPIES, make_copies, missing_copies
from orfkit.pipeline.extraction.lanes import run_tasks
from orfkit.pipeline.extraction.plan import Realignment, Task, check_disk, parse_frames, plan, skip
from orfkit.pipeline.extraction.prepare import Failed
from orfkit.pipeline.extraction.readings import realign
from orfkit.pipeline.progress import progress
from orfkit.pipeline.wording import counted, duration

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extraction:
    extracted: int  # recordings whose audio this run worked on
    realigned: int  # and those that it aligned from the cache alone
    augmented: int
    seconds: float
    contents: Contents

    def __str__(self) -> str:
        counts = {"extracted": self.extracted, "aligned": self.realigned, "augmented": self.augmented}
        done = " and ".join(
            f"{verb} {counted(count, 'recording')}" for verb, count in counts.items() if count
        )
        first = f"{done.capitalize()} in {duration(self.seconds)}." if done else "Nothing new to extract."
        return f"{first}\n{self.contents}"


def extract(
    data: PathLike | None = None,
    *,
    cache: PathLike = DEFAULT_CACHE,
    model: PathLike | None = None,
    aligner: PathLike | None = None,
    precision: str | None = None,
    frames: str | Sequence[int] | None = None,
    trim: bool | None = None,
    egemaps: bool | None = None,
    augment: int | None = None,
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
        checkpoint, second = (
            None if name is None else find_checkpoint(os.fspath(name)) for name in (model, aligner)
        )
        if earlier is None:
            checkpoint = checkpoint or find_checkpoint(DEFAULT_MODEL)
            index = Index(checkpoint.model, Settings(), parse_frames("all", checkpoint.model))
        else:
            index = earlier
        asked: dict[str, Any] = {"precision": precision, "trim": trim, "egemaps": egemaps}
        settings = replace(index.settings, **{k: v for k, v in asked.items() if v is not None})
        if earlier is None:
            index.settings = settings = replace(settings, aligner=second.model.fingerprint if second else "")
        _check_unmixed(folder, index, settings, checkpoint, second)
        if frames is not None:
            index.frames = parse_frames(frames, index.model)
        if augment is not None:
            if not 0 <= augment <= (MAX_COPIES if settings.egemaps else 0):
                raise OrfkitError(
                    f"--augment {augment}: give 0 to {MAX_COPIES}. Copies are eGeMAPS descriptors, so a cache made "
                    "with --no-egemaps can have none."
                )
            index.copies = augment

        writer, jobs = CacheWriter(folder, index), jobs or cpu_count()
        tasks, realignments = plan(corpus, folder, index)
        extracted = 0
        if tasks:
            check_disk(folder, index, tasks)
            checkpoint = checkpoint or find_checkpoint(index.model.name)
            second = second or (find_checkpoint(index.aligner) if index.aligner else None)
            _check_unmixed(folder, index, settings, checkpoint, second)
        try:
            _realign(realignments, writer, jobs)
            if tasks:
                extracted = _run(tasks, writer, [c for c in (checkpoint, second) if c], device, jobs)
            augmented = _augment(writer, jobs)
        finally:
            writer.flush()
        if not index.usable():
            raise OrfkitError(f"{corpus.source}: no recording is usable.\n{list_skipped(index)}")
    return Extraction(extracted, len(realignments), augmented, time.monotonic() - began, info(cache=folder))


def _default_corpus(index: Index | None) -> Corpus:
    if index is None:
        log.info("No DATA and no cache yet: taking the bundled sample (synthetic speech, scripted ratings).")
        return read_corpus(SAMPLE)
    if not Path(index.source).exists():
        raise OrfkitError(
            f"{index.source}: the cache's corpus is no longer there. Give its new place as DATA."
        )
    return read_corpus(index.source)


def _check_unmixed(
    folder: Path, index: Index, settings: Settings, checkpoint: Checkpoint | None, aligner: Checkpoint | None
) -> None:
    """Refuse other weights or settings. The same weights in a new place are noted."""
    remedy = "Models and settings never mix in one cache: use another --cache."
    if checkpoint:
        if checkpoint.model.fingerprint != index.model.fingerprint:
            raise OrfkitError(
                f"{folder}: made with {index.model.name}, and {checkpoint.model.name} has other weights. {remedy}"
            )
        index.model = checkpoint.model
    if aligner:
        if not set(string.ascii_lowercase) <= {token.lower() for token in aligner.tokens.values()}:
            raise OrfkitError(f"{aligner.model.name}: has no English CTC head. Try --aligner {BASE_MODEL}.")
        if aligner.model.fingerprint != index.settings.aligner:
            raise OrfkitError(f"{folder}: not made with --aligner {aligner.model.name}. {remedy}")
        index.aligner = aligner.model.name
    for name, value in asdict(index.settings).items():
        if (wanted := getattr(settings, name)) != value:
            raise OrfkitError(f"{folder}: made with {name}={value}, not {name}={wanted}. {remedy}")


def _realign(work: list[Realignment], writer: CacheWriter, jobs: int) -> None:
    if work:
        with progress(f"Aligning {counted(len(work), 'recording')}", len(work)) as bar:
            for key, readings in realign(writer.folder, work, jobs):
                writer.add(key, None, {}, readings)
                bar.update()


def _augment(writer: CacheWriter, jobs: int) -> int:
    if writer.index.copies:
        writer.flush()  # so that the index says what is usable
    if wanted := missing_copies(writer.index):
        bar = progress(f"Augmenting {counted(len(wanted), 'recording')}", len(wanted))
        with bar, closing(make_copies(wanted, writer.index.settings, jobs)) as made:
            for copies in made:
                writer.add_copies(copies)
                bar.update()
    return len(wanted)


def _run(
    tasks: list[Task], writer: CacheWriter, checkpoints: list[Checkpoint], device: str | None, jobs: int
) -> int:
    index, extracted = writer.index, 0
    bar = progress(f"Extracting {counted(len(tasks), 'recording')}", sum(task.seconds for task in tasks))
    with bar, closing(run_tasks(tasks, checkpoints, index.settings, device, jobs)) as outcomes:
        for task, outcome in outcomes:
            key = task.file.key
            if not isinstance(outcome, Failed):
                writer.add(key, outcome.features, outcome.frames, outcome.readings)
                extracted += 1
            elif task.features:
                skip(index, key, outcome.cause)
                if outcome.lasting:
                    index.unusable[key] = outcome.cause
            bar.update(task.seconds)
    return extracted
