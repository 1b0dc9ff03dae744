"""What a runner is given and what it gets back, wherever the work is done."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from orfkit.cache import Contour, Settings
from orfkit.cache.buffer import ShardBuffer
from orfkit.cache.records import Features, Frames, Reading
from orfkit.pipeline.encoders.checkpoint import Checkpoint
from orfkit.pipeline.extraction.plan import Task

if TYPE_CHECKING:
    from orfkit.pipeline.encoders.encoder import Encoder

BATCH_SECONDS = 30

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Failed:
    """Why a task gave nothing."""

    cause: str
    lasting: bool  # Whether the same bytes would fail again.


@dataclass(frozen=True)
class Output:
    """What one task gives the cache."""

    features: Features | None = None
    frames: Mapping[int, Frames] = field(default_factory=dict)
    stored_layers: Sequence[int] = ()  # The keys of `frames` that are to be stored.
    readings: Mapping[str, Reading] = field(default_factory=dict)
    copies: Mapping[str, Contour] = field(default_factory=dict)


class Call(Protocol):
    """Calls a function where it cannot disturb the encoder's threads. A native crash there gives `Failed`."""

    def __call__(self, function: Callable[..., Any], *arguments: object) -> Any: ...


@dataclass(frozen=True)
class Job:
    """What all the tasks of one run share."""

    # It takes a batch of tasks, this job, a `Call` and a function that returns the loaded encoders.
    step: Callable[[Sequence[Any], "Job", Call, Callable[[], Sequence["Encoder"]]], list[Output | Failed]]
    folder: Path
    settings: Settings
    checkpoints: tuple[
        Checkpoint, ...
    ] = ()  # The first gives the layers, and the last the log-probabilities.
    device: str | None = None
    float32_parts: list[list[int]] | None = None  # For each checkpoint. None means that loading chooses them.
    uses_audio: bool = True  # Audio libraries can crash, so they run in worker processes.

    def load_encoders(self) -> list["Encoder"]:
        from orfkit.pipeline.devices import choose_device  # These imports take seconds.
        from orfkit.pipeline.encoders.encoder import Encoder

        device = choose_device(self.device)
        parts: Sequence[list[int] | None] = self.float32_parts or [None for _ in self.checkpoints]
        return [
            Encoder(checkpoint, self.settings.precision, device, float32_parts=own)
            for checkpoint, own in zip(self.checkpoints, parts, strict=True)
        ]


def chosen_float32_parts(encoders: Sequence["Encoder"]) -> list[list[int]] | None:
    """Return what the encoders keep in float32, or None if none of them uses reduced precision here."""
    if all(encoder.float32_parts is None for encoder in encoders):
        return None
    return [encoder.float32_parts or [] for encoder in encoders]


def store(buffer: ShardBuffer, task: Task, output: Output | Failed) -> Failed | None:
    """Add a task's output to the buffer. If the task failed, return that instead."""
    if isinstance(output, Failed):
        return output
    frames = ((layer, output.frames[layer]) for layer in output.stored_layers)
    buffer.add(task.file.key, output.features, frames, output.readings, output.copies)
    return None


def batches(tasks: Sequence[T], seconds: float) -> list[list[T]]:
    """Divide tasks, in order, into batches of at most `seconds` of audio. A longer recording goes alone."""
    divided: list[list[T]] = []
    filled = float("inf")
    for task in tasks:
        if filled + task.seconds > seconds:
            divided.append([])
            filled = 0.0
        divided[-1].append(task)
        filled += max(task.seconds, 1.0)
    return divided
