"""One batch, from audio files to what the cache stores. Lanes and a cluster's workers both run this."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orfkit.cache import Contour, OrfkitError, Settings
from orfkit.cache.buffer import ShardBuffer
from orfkit.cache.records import SAMPLE_RATE, Features, Frames, Reading
from orfkit.pipeline.encoder.checkpoint import Checkpoint
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.extraction.prepare import Failed, Prepared, prepare
from orfkit.pipeline.extraction.readings import read_all, with_vectors

if TYPE_CHECKING:
    from orfkit.pipeline.encoder.encoder import Encoder

BATCH_SECONDS = 30

_gpu = threading.Lock()


@dataclass(frozen=True)
class Job:
    """What all the tasks of a run share."""

    folder: Path
    checkpoints: tuple[Checkpoint, ...]  # the first gives the layers, and the last the log-probabilities
    settings: Settings
    device: str | None

    def load_encoders(self) -> list["Encoder"]:
        from orfkit.heads.devices import choose_device  # these imports take seconds
        from orfkit.pipeline.encoder.encoder import Encoder

        return [Encoder(c, self.settings.precision, choose_device(self.device)) for c in self.checkpoints]


@dataclass(frozen=True)
class Extracted:
    features: Features
    frames: Mapping[int, Frames]
    readings: dict[str, Reading]


Outcome = tuple[Task, Extracted | Failed]


def store(buffer: ShardBuffer, task: Task, outcome: Extracted | Failed) -> Failed | None:
    if isinstance(outcome, Failed):
        return outcome
    frames = ((layer, outcome.frames[layer]) for layer in task.frames)
    buffer.add(task.file.key, outcome.features if task.features else None, frames, outcome.readings)
    return None


def batches(tasks: Sequence[Task], seconds: float) -> list[list[Task]]:
    divided: list[list[Task]] = []
    filled = float("inf")
    for task in tasks:
        if filled + task.seconds > seconds:
            divided.append([])
            filled = 0.0
        divided[-1].append(task)
        filled += max(task.seconds, 1.0)
    return divided


def run_batch(
    batch: Sequence[Task], job: Job, call: Callable[..., Any], encoders: Callable[[], Sequence["Encoder"]]
) -> list[Outcome]:
    """`call` runs what needs no model. `encoders` is asked as late as can be, since they may still be loading."""
    prepared = [(task, call(prepare, task, job.settings)) for task in batch]
    outcomes: list[Outcome] = [(task, audio) for task, audio in prepared if isinstance(audio, Failed)]
    if usable := [(task, audio) for task, audio in prepared if isinstance(audio, Prepared)]:
        for (task, _), (features, frames) in zip(
            usable, _encode(usable, encoders(), job.folder), strict=True
        ):
            readings = call(read_all, features.contours, task.file.start + features.duration, task.scripts)
            if isinstance(readings, Failed):
                outcomes.append((task, readings))
                continue
            if task.word_vectors:
                readings = with_vectors(readings, frames.values(), features.frame_start, features.frame_shift)
            outcomes.append((task, Extracted(features, frames, readings)))
    return outcomes


def _encode(
    batch: Sequence[tuple[Task, Prepared]], encoders: Sequence["Encoder"], scratch: Path
) -> Iterator[tuple[Features, Mapping[int, Frames]]]:
    from torch import OutOfMemoryError

    encoder, aligner = encoders[0], encoders[-1]
    waveforms, every = [audio.samples for _, audio in batch], range(encoder.checkpoint.model.layers + 1)
    layers = {layer for task, _ in batch for layer in (every if task.word_vectors else task.frames)}
    try:
        with _gpu if encoder.device.type == "cuda" else nullcontext():
            encodings = encoder(waveforms, layers, scratch)
            heard = encodings if aligner is encoder else aligner(waveforms, ())
    except OutOfMemoryError as error:
        raise OrfkitError(
            f"{batch[0][0].file.path}: even alone, it does not fit in the GPU's memory. Free some, or go on with "
            "--device cpu."
        ) from error
    for (_, audio), encoding, log_probs in zip(batch, encodings, (e.log_probs for e in heard), strict=True):
        contours = dict(audio.contours)
        if log_probs is not None:
            contours["log_probs"] = Contour(log_probs, aligner.checkpoint.vocabulary, *_grid(audio, aligner))
        times = (
            audio.duration,
            audio.start,
            audio.start + len(audio.samples) / SAMPLE_RATE,
            *_grid(audio, encoder),
        )
        yield Features(*times, encoding.mean, encoding.sd, audio.functionals, contours), encoding.frames


def _grid(audio: Prepared, encoder: "Encoder") -> tuple[float, float]:
    """The centre of the first frame, and the shift."""
    return audio.start + encoder.checkpoint.window / 2 / SAMPLE_RATE, encoder.checkpoint.stride / SAMPLE_RATE
