"""Filling a cache, one stage after another. Both `extract` and `score` use this module."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from joblib import cpu_count

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import is_cache
from orfkit.cache.listing import AudioFile, Listing
from orfkit.cache.writer import CacheWriter, locked
from orfkit.pipeline.audio import decode
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.encoders.checkpoint import DEFAULT_MODEL, find_checkpoint
from orfkit.pipeline.extraction.audio_identity import ERASED, Recording, identify
from orfkit.pipeline.extraction.disk_space import check_disk
from orfkit.pipeline.extraction.plan import EncodeTask, Task, plan_copies, plan_encoding, plan_readings
from orfkit.pipeline.extraction.request import Request, check_weights, open_writer
from orfkit.pipeline.extraction.runner.cluster import run_on_cluster
from orfkit.pipeline.extraction.runner.job import Failed, Job
from orfkit.pipeline.extraction.runner.local_pool import run_locally
from orfkit.pipeline.extraction.steps.copies import make_copies
from orfkit.pipeline.extraction.steps.encode import encode
from orfkit.pipeline.extraction.steps.readings import realign
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.output.progress import progress

log = logging.getLogger(__name__)


@contextmanager
def extraction_run(folder: Path, request: Request) -> Iterator["ExtractionRun"]:
    """Lock the cache in `folder` for writing, and yield an `ExtractionRun` for it.

    Finished work is stored on exit, even after an error or Ctrl-C.
    """
    with locked(folder):
        if not is_cache(folder) and request.checkpoint is None:
            request = replace(request, checkpoint=find_checkpoint(DEFAULT_MODEL))
        run = ExtractionRun(open_writer(folder, request), request)
        try:
            yield run
        finally:
            run.writer.flush()


class ExtractionRun:
    """The stages that fill a cache.

    Each `store_` method plans what is missing, computes it, and returns the number of recordings that it processed.
    """

    def __init__(self, writer: CacheWriter, request: Request) -> None:
        self.writer = writer
        self.request = request
        self.frames = request.frame_layers(writer.catalog)
        self.copies = request.copy_count(writer.catalog)
        # This maps an audio key to the reason why its file could not be read in this run.
        self._read_errors: dict[str, str] = {}

    def identify(
        self, corpus: Corpus, remember_missing: bool = True, erased_keys: Collection[str] = ()
    ) -> tuple[Corpus, Mapping[str, AudioFile | str]]:
        """Return the corpus without its erased rows, and each row's audio file or the reason why it has none.

        `erased_keys` is audio that was erased elsewhere, and must not enter this cache either.
        """
        found = identify(corpus, self.writer.catalog, remember_missing)
        found |= {
            id: ERASED
            for id, file in found.items()
            if isinstance(file, AudioFile) and file.key in erased_keys
        }
        erased = {id for id, file in found.items() if file == ERASED}
        if len(erased) == len(found):
            raise OrfkitError(
                f"{corpus.source}: all of it was erased from this cache, and is not taken in again."
            )
        if erased:
            log.warning("Left out %s that were erased from this cache.", counted(len(erased), "recording"))
            corpus = corpus.without(erased)
        self.writer.note_files([file for file in found.values() if isinstance(file, AudioFile)])
        return corpus, found

    def completed(self, listing: Listing) -> Listing:
        """Return the listing with this run's choice of frames and copies, and the rows that it had to skip."""
        causes = {**self.writer.catalog.unusable, **self._read_errors}
        return replace(listing, frames=self.frames, copies=self.copies).with_skipped(causes)

    def store_features(self, recordings: Sequence[Recording]) -> int:
        """Run the encoder on each recording that needs it, and align the recording with its texts in the same pass."""
        catalog = self.writer.catalog
        request = self.request
        tasks = self._with_lengths(plan_encoding(recordings, catalog, self.frames, request.word_vectors))
        if not tasks:
            return 0
        check_disk(catalog, tasks, self.copies)
        checkpoint = request.checkpoint or find_checkpoint(catalog.model.name)
        aligner = request.aligner or (find_checkpoint(catalog.aligner) if catalog.aligner else None)
        check_weights(self.writer, checkpoint, aligner)
        job = Job(
            encode,
            catalog.folder.absolute(),
            catalog.settings,
            checkpoints=(checkpoint, aligner) if aligner else (checkpoint,),
            device=request.device,
            float32_parts=catalog.float32_parts,
        )
        failures = self._run("Extracting", tasks, job)
        for task in tasks:
            failed = failures.get(task.file.key)
            if failed and task.features:
                self._skip(task.file.key, failed)
            elif failed:
                log.warning("%s: keeps its features, but got no new frames: %s", task.file.path, failed.cause)
        return len(tasks) - len(failures)

    def store_readings(self, recordings: Sequence[Recording]) -> int:
        """Align recordings with any texts that they have not been aligned with, using only what the cache holds."""
        catalog = self.writer.catalog
        tasks = plan_readings(recordings, catalog, self.request.word_vectors)
        failures = self._run(
            "Aligning", tasks, Job(realign, catalog.folder.absolute(), catalog.settings, uses_audio=False)
        )
        for task in tasks:
            if failed := failures.get(task.file.key):
                raise OrfkitError(f"{task.file.path}: could not be aligned with its text: {failed.cause}.")
        return len(tasks)

    def store_copies(self, recordings: Sequence[Recording]) -> int:
        """Make the missing augmented copies of each recording whose audio still exists."""
        catalog = self.writer.catalog
        wanted = plan_copies(recordings, catalog, self.copies)
        tasks = [task for task in wanted if Path(task.file.path).exists()]
        if gone := len(wanted) - len(tasks):
            log.warning("The audio of %d recordings has gone, so they stand in for their own copies.", gone)
        failures = self._run(
            "Augmenting", tasks, Job(make_copies, catalog.folder.absolute(), catalog.settings)
        )
        for task in tasks:
            if failed := failures.get(task.file.key):
                log.warning("%s: not augmented: %s", task.file.path, failed.cause)
        return len(tasks) - len(failures)

    def _with_lengths(self, tasks: Sequence[EncodeTask]) -> list[EncodeTask]:
        """Return the tasks whose audio can be opened, with their lengths filled in and the longest first."""
        measured = []
        for task in tasks:
            file = task.file
            try:
                measured.append(
                    replace(task, seconds=decode.estimate_seconds(Path(file.path), file.start, file.end))
                )
            except decode.UnusableAudio as error:
                self._skip(file.key, Failed(str(error), permanent=True))
            except OSError as error:
                if task.features:
                    cause = f"cannot be read at {file.path} ({error.strerror}); put the file back"
                    self._skip(file.key, Failed(cause, permanent=False))
        return sorted(measured, key=lambda task: (-task.seconds, task.file.key))

    def _skip(self, key: str, failed: Failed) -> None:
        if failed.permanent:
            self.writer.note_unusable(key, failed.cause)
        else:
            self._read_errors[key] = failed.cause

    def _run(self, verb: str, tasks: Sequence[Task], job: Job) -> dict[str, Failed]:
        """Run tasks locally or on the cluster, store their output, and return the failures by audio key."""
        if not tasks:
            return {}
        # Write the index first, so that it records whose audio is about to be stored.
        self.writer.flush()
        if self.request.resident:
            outcomes = self.request.resident.run(tasks, job, self.writer)
        elif self.request.scheduler:
            outcomes = run_on_cluster(tasks, job, self.writer, self.request.scheduler)
        else:
            outcomes = run_locally(tasks, job, self.writer, self.request.jobs or cpu_count())
        failures = {}
        label = f"{verb} {counted(len(tasks), 'recording')}"
        bar = progress(label, sum(task.seconds for task in tasks), hidden=bool(self.request.resident))
        with bar, closing(outcomes):
            for task, failed in outcomes:
                if failed:
                    failures[task.file.key] = failed
                bar.update(task.seconds)
        self.writer.flush()
        return failures
