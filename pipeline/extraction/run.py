"""Filling a cache, one stage after another. `extract` and `score` both go through here."""

import logging
from collections.abc import Iterator, Mapping, Sequence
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
    """Lock a cache for writing. Whatever is finished is stored on leaving, even after an error or Ctrl-C."""
    with locked(folder):
        if not is_cache(folder) and request.checkpoint is None:
            request = replace(request, checkpoint=find_checkpoint(DEFAULT_MODEL))
        run = ExtractionRun(open_writer(folder, request), request)
        try:
            yield run
        finally:
            run.writer.flush()


class ExtractionRun:
    """The stages that fill a cache. Each plans what is missing, runs it, and returns how many recordings it did."""

    def __init__(self, writer: CacheWriter, request: Request) -> None:
        self.writer, self.request = writer, request
        self.frames, self.copies = request.frame_layers(writer.catalog), request.copy_count(writer.catalog)
        self._unread: dict[str, str] = {}  # By audio key, why it could not be read this time.

    def identify(
        self, corpus: Corpus, remember_missing: bool = True
    ) -> tuple[Corpus, Mapping[str, AudioFile | str]]:
        """Return the corpus without its erased rows, and each row's audio file or the reason why it has none."""
        found = identify(corpus, self.writer.catalog, remember_missing)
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
        causes = {**self.writer.catalog.unusable, **self._unread}
        return replace(listing, frames=self.frames, copies=self.copies).with_skipped(causes)

    def store_features(self, recordings: Sequence[Recording]) -> int:
        """Run the encoder on each recording that needs it, and make its readings on the way."""
        catalog, request = self.writer.catalog, self.request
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
            if task.features and (failed := failures.get(task.file.key)):
                self._skip(task.file.key, failed)
        return len(tasks) - len(failures)

    def store_readings(self, recordings: Sequence[Recording]) -> int:
        """Compare recordings with their texts from the cache alone, wherever that has not been done."""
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
        """Make the augmented copies that are missing, of the recordings whose audio is still there."""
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
        """Return the tasks whose audio can be opened, with its length, and the longest first."""
        measured = []
        for task in tasks:
            file = task.file
            try:
                measured.append(
                    replace(task, seconds=decode.estimate_seconds(Path(file.path), file.start, file.end))
                )
            except decode.UnusableAudio as error:
                self._skip(file.key, Failed(str(error), lasting=True))
            except OSError as error:
                if task.features:
                    cause = f"cannot be read at {file.path} ({error.strerror}); put the file back"
                    self._skip(file.key, Failed(cause, lasting=False))
        return sorted(measured, key=lambda task: (-task.seconds, task.file.key))

    def _skip(self, key: str, failed: Failed) -> None:
        if failed.lasting:
            self.writer.note_unusable(key, failed.cause)
        else:
            self._unread[key] = failed.cause

    def _run(self, verb: str, tasks: Sequence[Task], job: Job) -> dict[str, Failed]:
        """Run tasks here or on the cluster, and store their output. Returns the failures by audio key."""
        if not tasks:
            return {}
        self.writer.flush()  # The index now says whose audio is about to be stored.
        if self.request.scheduler:
            outcomes = run_on_cluster(tasks, job, self.writer, self.request.scheduler)
        else:
            outcomes = run_locally(tasks, job, self.writer, self.request.jobs or cpu_count())
        failures = {}
        bar = progress(f"{verb} {counted(len(tasks), 'recording')}", sum(task.seconds for task in tasks))
        with bar, closing(outcomes):
            for task, failed in outcomes:
                if failed:
                    failures[task.file.key] = failed
                bar.update(task.seconds)
        self.writer.flush()
        return failures
