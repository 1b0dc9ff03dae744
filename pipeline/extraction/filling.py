"""Filling a cache. `extract` and `score` both go through here."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from joblib import cpu_count

from orfkit.cache import OrfkitError, Settings
from orfkit.cache.index import INDEX_NAME, Index
from orfkit.cache.records import same_weights
from orfkit.cache.writer import CacheWriter, locked
from orfkit.pipeline.corpus import Corpus
from orfkit.pipeline.encoder.checkpoint import BASE_MODEL, DEFAULT_MODEL, Checkpoint, find_checkpoint
from orfkit.pipeline.extraction.batch import Job
from orfkit.pipeline.extraction.cluster import run_on_cluster
from orfkit.pipeline.extraction.copies import MAX_COPIES, make_copies, missing_copies
from orfkit.pipeline.extraction.lanes import run_in_lanes
from orfkit.pipeline.extraction.plan import Realignment, Task, check_disk, parse_frames, plan, skip
from orfkit.pipeline.extraction.readings import realign
from orfkit.pipeline.progress import progress
from orfkit.pipeline.wording import counted

NEVER_MIX = "Models and settings never mix in one cache: use another --cache."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What is None takes the value that the cache was made with or, for a new cache, its default."""

    checkpoint: Checkpoint | None = None
    aligner: Checkpoint | None = None
    precision: str | None = None
    trim: bool | None = None
    egemaps: bool | None = None
    frames: str | Sequence[int] | None = None
    augment: int | None = None
    word_vectors: bool = True
    device: str | None = None
    jobs: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Work:
    """Numbers of recordings."""

    extracted: int  # whose audio was worked on
    realigned: int  # from the cache alone
    augmented: int


@contextmanager
def filling(folder: Path, request: Request, guest: bool = False) -> Iterator["Filler"]:
    """A `guest` adds features to a cache, but leaves it the corpus that it had."""
    with locked(folder):
        earlier = Index.load(folder) if (folder / INDEX_NAME).exists() else None
        if earlier is None:
            request = replace(request, checkpoint=request.checkpoint or find_checkpoint(DEFAULT_MODEL))
        host = copy(earlier) if guest else None
        yield Filler(CacheWriter(folder, _settle(folder, earlier, request), host), request)


def _settle(folder: Path, index: Index | None, request: Request) -> Index:
    asked: dict[str, Any] = {name: getattr(request, name) for name in ("precision", "trim", "egemaps")}
    asked = {name: value for name, value in asked.items() if value is not None}
    if index is None:
        assert request.checkpoint
        model, aligner = (
            request.checkpoint.model,
            request.aligner.model.fingerprint if request.aligner else "",
        )
        index = Index(model, Settings(**asked, aligner=aligner), parse_frames("all", model))
    _check_weights(folder, index, request.checkpoint, request.aligner)
    for name, value in asdict(index.settings).items():
        if asked.get(name, value) != value:
            raise OrfkitError(f"{folder}: made with {name}={value}, not {name}={asked[name]}. {NEVER_MIX}")
    if request.frames is not None:
        index.frames = parse_frames(request.frames, index.model)
    if request.augment is not None:
        if not 0 <= request.augment <= (MAX_COPIES if index.settings.egemaps else 0):
            raise OrfkitError(
                f"--augment {request.augment}: give 0 to {MAX_COPIES}. Copies are eGeMAPS descriptors, so a cache "
                "made with --no-egemaps can have none."
            )
        index.copies = request.augment
    return index


def _check_weights(
    folder: Path, index: Index, checkpoint: Checkpoint | None, aligner: Checkpoint | None
) -> None:
    """Refuse other weights. The same weights in a new place are noted."""
    if checkpoint:
        if not checkpoint.model.has_weights_of(index.model):
            raise OrfkitError(
                f"{folder}: made with {index.model.name}, and {checkpoint.model.name} has other weights. {NEVER_MIX}"
            )
        index.model = replace(
            checkpoint.model, fingerprint=index.model.fingerprint
        )  # The shards bear that one.
    if aligner:
        if not aligner.spells_english:
            raise OrfkitError(f"{aligner.model.name}: has no English CTC head. Try --aligner {BASE_MODEL}.")
        stored = (index.settings.aligner, index.aligner_weights)
        if not same_weights((aligner.model.fingerprint, aligner.model.weights), stored):
            raise OrfkitError(f"{folder}: not made with --aligner {aligner.model.name}. {NEVER_MIX}")
        index.aligner, index.aligner_weights = aligner.model.name, aligner.model.weights


class Filler:
    def __init__(self, writer: CacheWriter, request: Request) -> None:
        self.writer, self.index, self.request = writer, writer.index, request
        self.jobs = request.jobs or cpu_count()

    def fill(self, corpus: Corpus) -> Work:
        """Make `corpus` the index's own, and store whatever it lacks."""
        if not self.index.vocabulary and self.writer.has_unnamed_tokens():
            checkpoint = self.request.checkpoint or find_checkpoint(self.index.model.name)
            if checkpoint.spells_english and checkpoint.model.has_weights_of(self.index.model):
                self.index.vocabulary = list(checkpoint.vocabulary)
        tasks, realignments = plan(corpus, self.writer.folder, self.index, self.request.word_vectors)
        checkpoints = self._prepare_for(tasks) if tasks else ()
        try:
            self._realign(realignments)
            extracted = self._run(tasks, checkpoints) if tasks else 0
            work = Work(extracted, len(realignments), self._augment())
            if self.index.damaged:
                self.writer.flush()
                self.writer.discard_repaired()
            return work
        finally:
            self.writer.flush()

    def _prepare_for(self, tasks: Sequence[Task]) -> tuple[Checkpoint, ...]:
        folder, index = self.writer.folder, self.index
        check_disk(folder, index, tasks)
        checkpoint = self.request.checkpoint or find_checkpoint(index.model.name)
        aligner = self.request.aligner or (find_checkpoint(index.aligner) if index.aligner else None)
        _check_weights(folder, index, checkpoint, aligner)
        return (checkpoint, aligner) if aligner else (checkpoint,)

    def _realign(self, work: list[Realignment]) -> None:
        if work:
            with progress(f"Aligning {counted(len(work), 'recording')}", len(work)) as bar:
                for key, readings in realign(self.writer.folder, work, self.jobs):
                    self.writer.add(key, None, (), readings)
                    bar.update()

    def _augment(self) -> int:
        if self.index.copies:
            self.writer.flush()  # so that the index says what is usable
        if wanted := missing_copies(self.index):
            bar = progress(f"Augmenting {counted(len(wanted), 'recording')}", len(wanted))
            with bar, closing(make_copies(wanted, self.index.settings, self.jobs)) as made:
                for copies in made:
                    self.writer.add_copies(copies)
                    bar.update()
        return len(wanted)

    def _run(self, tasks: list[Task], checkpoints: tuple[Checkpoint, ...]) -> int:
        index, request, extracted, causes = self.index, self.request, 0, {}
        self.writer.announce()
        job = Job(self.writer.folder.absolute(), checkpoints, index.settings, request.device)
        if request.scheduler:
            outcomes = run_on_cluster(tasks, job, self.writer, request.scheduler)
        else:
            outcomes = run_in_lanes(tasks, job, self.writer, self.jobs)
        bar = progress(f"Extracting {counted(len(tasks), 'recording')}", sum(task.seconds for task in tasks))
        with bar, closing(outcomes):
            for task, failed in outcomes:
                if failed is None:
                    extracted += 1
                elif task.features:
                    causes[task.file.key] = failed.cause
                    if failed.lasting:
                        index.unusable[task.file.key] = failed.cause
                bar.update(task.seconds)
        skip(index, causes)
        return extracted
