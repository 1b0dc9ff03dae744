"""The inputs and outputs of extraction work, shared by the local and cluster runners."""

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
    """The reason why a task produced no output."""

    cause: str
    permanent: bool  # Whether the same bytes would fail again.


@dataclass(frozen=True)
class Output:
    """The arrays that one task produced for the cache."""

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
    """The step to run and the settings that all the tasks of one run have in common."""

    # The step takes a batch of tasks, this job, a `Call` and a function that returns the loaded encoders.
    step: Callable[[Sequence[Any], "Job", Call, Callable[[], Sequence["Encoder"]]], list[Output | Failed]]
    folder: Path
    settings: Settings
    # The first checkpoint gives the layers, and the last gives the CTC log-probabilities.
    checkpoints: tuple[Checkpoint, ...] = ()
    device: str | None = None
    # For each checkpoint, these are the layers kept in float32. If it is None, they are chosen on loading.
    float32_parts: list[list[int]] | None = None
    uses_audio: bool = True  # Audio libraries can crash, so they run in worker processes.

    def load_encoders(self) -> list["Encoder"]:
        """Load an encoder for each checkpoint onto the job's device."""
        from orfkit.pipeline.devices import choose_device  # These imports take seconds.
        from orfkit.pipeline.encoders.encoder import Encoder

        device = choose_device(self.device)
        parts: Sequence[list[int] | None] = self.float32_parts or [None for _ in self.checkpoints]
        return [
            Encoder(checkpoint, self.settings.precision, device, float32_parts=kept)
            for checkpoint, kept in zip(self.checkpoints, parts, strict=True)
        ]


def chosen_float32_parts(encoders: Sequence["Encoder"]) -> list[list[int]] | None:
    """Return the layers that each encoder keeps in float32, or None if none uses reduced precision on this device."""
    if all(encoder.float32_parts is None for encoder in encoders):
        return None
    return [encoder.float32_parts or [] for encoder in encoders]


def store(buffer: ShardBuffer, task: Task, output: Output | Failed) -> Failed | None:
    """Add a task's output to the buffer and return None. If the task failed, return the failure instead."""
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
