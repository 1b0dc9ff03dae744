"""The single pass over the audio, which gives acoustic features, encoder layers and alignments with the texts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from orfkit.cache import Contour, OrfkitError, Settings
from orfkit.cache.records import SAMPLE_RATE, Features, Frames
from orfkit.pipeline.extraction.plan import EncodeTask
from orfkit.pipeline.extraction.runner.job import Call, Failed, Job, Output
from orfkit.pipeline.extraction.steps.load_audio import LoadedAudio, read_audio
from orfkit.pipeline.extraction.steps.readings import load_dictionaries, read_all, with_vectors

if TYPE_CHECKING:
    from orfkit.pipeline.encoders.encoder import Encoder


@dataclass(frozen=True)
class Prepared:
    """A recording's samples and acoustic features, which need no model."""

    audio: LoadedAudio
    contours: dict[str, Contour]
    functionals: dict[str, float]


def encode(
    batch: Sequence[EncodeTask], job: Job, call: Call, encoders: Callable[[], Sequence["Encoder"]]
) -> list[Output | Failed]:
    """Return each task's features, frames and readings, or the reason why it failed.

    `encoders` is called as late as possible, since the models may still be loading.
    """
    prepared = [call(_prepare, task, job.settings) for task in batch]
    if "phones" in job.checkpoints[-1].contour_names:
        call(load_dictionaries)
    usable = [(task, item) for task, item in zip(batch, prepared, strict=True) if isinstance(item, Prepared)]
    encoded = iter(_run_encoders(usable, encoders(), job.folder) if usable else ())
    outputs: list[Output | Failed] = []
    for task, item in zip(batch, prepared, strict=True):
        if isinstance(item, Failed):
            outputs.append(item)
        else:
            features, frames = next(encoded)
            outputs.append(_with_readings(task, features, frames, call))
    return outputs


def _prepare(task: EncodeTask, settings: Settings) -> Prepared | Failed:
    # Importing these here keeps Praat out of the main process.
    from orfkit.pipeline.audio.egemaps import egemaps
    from orfkit.pipeline.audio.prosody import prosody

    audio = read_audio(task.file, settings)
    if isinstance(audio, Failed):
        return audio
    contours = prosody(audio.samples, audio.start)
    functionals: dict[str, float] = {}
    if task.features and settings.egemaps:
        contours["egemaps"], functionals = egemaps(audio.samples, audio.start)
    return Prepared(audio, contours, functionals)


def _run_encoders(
    batch: Sequence[tuple[EncodeTask, Prepared]], encoders: Sequence["Encoder"], scratch: Path
) -> list[tuple[Features, Mapping[int, Frames]]]:
    from torch import OutOfMemoryError

    encoder, aligner = encoders[0], encoders[-1]
    waveforms = [prepared.audio.samples for _, prepared in batch]
    every_layer = range(encoder.checkpoint.model.layers + 1)
    layers = {layer for task, _ in batch for layer in (every_layer if task.word_vectors else task.frames)}
    try:
        encodings = encoder(waveforms, layers, scratch)
        recognitions = encodings if aligner is encoder else aligner(waveforms, ())
    except OutOfMemoryError as error:
        raise OrfkitError(
            f"{batch[0][0].file.path}: this recording, or one beside it in its batch, does not fit in the GPU's "
            "memory even alone. Free some, or go on with --device cpu."
        ) from error

    keeps_aligner = aligner is not encoder and "phones" in aligner.checkpoint.contour_names
    results = []
    for (_, prepared), encoding, recognition in zip(batch, encodings, recognitions, strict=True):
        audio = prepared.audio
        contours = dict(prepared.contours)
        # An aligner's letters replace the model's own, but the listener's phones stand beside them.
        for checkpoint, output in ((encoder.checkpoint, encoding), (aligner.checkpoint, recognition)):
            grid = checkpoint.shape.frame_grid(audio.start)
            for name, values in output.contours.items():
                contours[name] = Contour(values, checkpoint.contour_names[name], *grid)
        frame_start, frame_shift = encoder.checkpoint.shape.frame_grid(audio.start)
        features = Features(
            duration=audio.duration,
            start=audio.start,
            end=audio.start + len(audio.samples) / SAMPLE_RATE,
            frame_start=frame_start,
            frame_shift=frame_shift,
            mean=encoding.mean,
            sd=encoding.sd,
            functionals=prepared.functionals,
            contours=contours,
            aligner_moments=np.stack([recognition.mean, recognition.sd]) if keeps_aligner else None,
        )
        results.append((features, encoding.frames))
    return results


def _with_readings(
    task: EncodeTask, features: Features, frames: Mapping[int, Frames], call: Call
) -> Output | Failed:
    readings = call(read_all, features.contours, task.file.start + features.duration, task.annotations)
    if isinstance(readings, Failed):
        return readings
    if task.word_vectors:
        readings = with_vectors(readings, frames.values(), features.frame_start, features.frame_shift)
    return Output(
        features=features if task.features else None,
        frames=frames,
        stored_layers=task.frames,
        readings=readings,
    )
