"""Augmented copies. Only their eGeMAPS descriptors are stored, so no model is loaded for them."""

from collections.abc import Sequence

from orfkit.cache import Settings
from orfkit.cache.listing import copy_key
from orfkit.pipeline.extraction.plan import CopyTask
from orfkit.pipeline.extraction.runner.job import Call, Failed, Job, Output
from orfkit.pipeline.extraction.steps.load_audio import read_audio


def make_copies(batch: Sequence[CopyTask], job: Job, call: Call, encoders: object) -> list[Output | Failed]:
    """Return the eGeMAPS descriptors of each task's new augmented copies, or the reason why it failed."""
    return [call(_make_copies, task, job.settings) for task in batch]


def _make_copies(task: CopyTask, settings: Settings) -> Output | Failed:
    # Importing these here keeps openSMILE and SciPy out of the main process.
    from orfkit.pipeline.audio.augment import augment
    from orfkit.pipeline.audio.egemaps import egemaps

    key = task.file.key
    audio = read_audio(task.file, settings)
    if isinstance(audio, Failed):
        return audio
    copies = {copy_key(key, n): egemaps(augment(audio.samples, key, n), audio.start)[0] for n in task.numbers}
    return Output(copies=copies)
