"""Augmented copies. Only their eGeMAPS descriptors are stored, so no model is loaded for them."""

from collections.abc import Sequence

from orfkit.cache import Settings
from orfkit.cache.listing import copy_key
from orfkit.pipeline.extraction.plan import CopyTask
from orfkit.pipeline.extraction.runner.job import Call, Failed, Job, Output
from orfkit.pipeline.extraction.steps.load_audio import read_audio


def make_copies(batch: Sequence[CopyTask], job: Job, call: Call, encoders: object) -> list[Output | Failed]:
    """Return each task's new copies."""
    return [call(_make_copies, task, job.settings) for task in batch]


def _make_copies(task: CopyTask, settings: Settings) -> Output | Failed:
    from orfkit.pipeline.audio.augment import augment
    from orfkit.pipeline.audio.egemaps import egemaps  # openSMILE and SciPy stay out of the main process.

    audio, key = read_audio(task.file, settings), task.file.key
    if isinstance(audio, Failed):
        return audio
    copies = {copy_key(key, n): egemaps(augment(audio.samples, key, n), audio.start)[0] for n in task.numbers}
    return Output(copies=copies)
