"""What a run of `extract` has to do, and whether the disk can take it."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import Model, OrfkitError
from orfkit.cache.index import AudioFile, Index
from orfkit.pipeline import audio
from orfkit.pipeline.corpus import Corpus
from orfkit.pipeline.corpus.inventory import identify
from orfkit.pipeline.wording import size

FRAMES_A_SECOND = 50
CONTOUR_BYTES_A_SECOND = 4 * (100 * 31 + FRAMES_A_SECOND * 32)  # 31 contours, and a vocabulary of 32
HEADROOM = 1.05


@dataclass(frozen=True)
class Task:
    file: AudioFile
    seconds: float  # as the file's header has it
    features: bool  # whether those are needed, or only frames
    frames: tuple[int, ...]


def parse_frames(choice: str | Sequence[int], model: Model) -> list[int]:
    if choice in ("all", "none"):
        return list(range(model.layers + 1)) if choice == "all" else []
    parts = choice.split(",") if isinstance(choice, str) else map(str, choice)
    layers = [int(part) if part.strip().isdecimal() else -1 for part in parts]
    if not all(0 <= layer <= model.layers for layer in layers):
        raise OrfkitError(
            f"--frames {choice}: give all, none, or layers from 0 to {model.layers} with commas between "
            f"them. {model.name} has {model.layers} layers."
        )
    return sorted(set(layers))


def plan(corpus: Corpus, folder: Path, index: Index) -> list[Task]:
    """Make `corpus` the index's own, and list the audio that still needs work, the longest first."""
    found = dict(identify(corpus, index))
    files = [file for file in found.values() if isinstance(file, AudioFile)]
    index.source, index.table = str(corpus.source), corpus.table
    index.keys = {file.id: file.key for file in files}
    index.skipped = {id: cause for id, cause in found.items() if isinstance(cause, str)}
    current = {file._replace(stamp="") for file in files}
    index.files = [file for file in index.files if file._replace(stamp="") not in current] + files

    features = index.locate()
    frames = {layer: index.locate_frames(folder, layer) for layer in index.frames}
    tasks: dict[str, Task] = {}
    for file in files:
        missing = tuple(layer for layer, stored in frames.items() if file.key not in stored)
        new = file.key not in features
        if file.key in tasks or file.key in index.unusable or not (new or missing):
            continue
        try:
            tasks[file.key] = Task(file, audio.estimate_seconds(Path(file.path)), new, missing)
        except audio.UnusableAudio as error:
            index.unusable[file.key] = str(error)
        except OSError as error:
            if new:
                index.skipped[file.id] = f"cannot be read ({error.strerror}); put the file back"
    index.skipped |= {id: index.unusable[key] for id, key in index.keys.items() if key in index.unusable}
    return sorted(tasks.values(), key=lambda task: (-task.seconds, task.file.key))


def check_disk(folder: Path, index: Index, tasks: Sequence[Task]) -> None:
    model, exact = index.model, index.settings.precision == "exact"
    vectors = 2 * 4 * model.dim  # bytes of a mean and SD, or of a scale and offset

    def layer_bytes(task: Task) -> float:
        return task.seconds * FRAMES_A_SECOND * model.dim * (4 if exact else 1) + (0 if exact else vectors)

    base = sum(t.seconds * CONTOUR_BYTES_A_SECOND + (model.layers + 1) * vectors for t in tasks if t.features)
    needed = HEADROOM * (base + sum(layer_bytes(task) * len(task.frames) for task in tasks))
    if needed > (free := shutil.disk_usage(folder).free):
        layer = sum(map(layer_bytes, tasks))
        choices = {"all": model.layers + 1, f"{model.layers * 17 // 24} (any one layer)": 1, "none": 0}
        raise OrfkitError(
            f"{folder}: this needs {size(needed)}, and the disk has {size(free)} free. Make room, put "
            "--cache on another disk, or store fewer frames, which only frame stacks read:\n"
            + "\n".join(f"  --frames {c}: {size(HEADROOM * (base + n * layer))}" for c, n in choices.items())
        )
