"""What a run of `extract` has to do, and whether the disk can take it."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import Model, OrfkitError
from orfkit.cache.index import AudioFile, Index
from orfkit.pipeline import audio
from orfkit.pipeline.corpus import Corpus
from orfkit.pipeline.corpus.inventory import ERASED, identify
from orfkit.pipeline.corpus.scripts import read_scripts
from orfkit.pipeline.reading.script import Script, reading_version
from orfkit.pipeline.wording import counted, size

FRAMES_A_SECOND = 50
CONTOUR_BYTES_A_SECOND = 4 * (100 * 31 + FRAMES_A_SECOND * 32)  # 31 contours, and a vocabulary of 32
COPY_BYTES_A_SECOND = 4 * 100 * 25
WORDS_A_SECOND = 2.5
HEADROOM = 1.05

log = logging.getLogger(__name__)

Place = tuple[str, int]  # a shard and a row


@dataclass(frozen=True)
class Task:
    file: AudioFile
    seconds: float  # as the file's header has it
    features: bool  # whether those are still to be stored
    frames: tuple[int, ...]
    scripts: Mapping[str, Script]  # by reading key
    word_vectors: bool = True


@dataclass(frozen=True)
class Realignment:
    """Work that needs only what is cached."""

    file: AudioFile
    vocabulary: Sequence[str]  # As `Index.vocabulary`.
    features: Place
    frames: tuple[Place, ...]  # of every layer, or of none
    scripts: Mapping[str, Script]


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


def adopt(corpus: Corpus, index: Index) -> dict[AudioFile, dict[str, Script]]:
    """Make `corpus` the index's own. Gives one file for each distinct audio, with its scripts by reading key."""
    found = dict(identify(corpus, index))
    if erased := {id for id, file in found.items() if file == ERASED}:
        if len(erased) == len(found):
            raise OrfkitError(
                f"{corpus.source}: all of it was erased from this cache, and is not taken in again."
            )
        log.warning("Left out %s that were erased from this cache.", counted(len(erased), "recording"))
        corpus, found = corpus.without(erased), {id: file for id, file in found.items() if id not in erased}
    scripts = read_scripts(corpus, index)
    files = [file for file in found.values() if isinstance(file, AudioFile)]
    index.source, index.table, index.reading_version = str(corpus.source), corpus.table, reading_version()
    index.keys = {file.id: file.key for file in files}
    index.timed = {id: list(script.timed) for id, script in scripts.items() if script.timed}
    index.readings = {file.id: scripts[file.id].key(file.key, index.reading_recipe) for file in files}
    index.skipped = {id: cause for id, cause in found.items() if isinstance(cause, str)}
    current = {file._replace(stamp="") for file in files}
    index.files = [file for file in index.files if file._replace(stamp="") not in current] + files
    first: dict[str, AudioFile] = {}
    wanted: dict[AudioFile, dict[str, Script]] = {}
    for file in files:
        wanted.setdefault(first.setdefault(file.key, file), {})[index.readings[file.id]] = scripts[file.id]
    return wanted


def plan(corpus: Corpus, folder: Path, index: Index, vectors: bool) -> tuple[list[Task], list[Realignment]]:
    """What `corpus` still needs: passes over audio, the longest first, and work from the cache alone."""
    wanted, features, readings = adopt(corpus, index), index.locate(), index.locate_readings()
    frames = [index.locate_frames(folder, layer) for layer in range(index.model.layers + 1)]
    tasks, realignments, unread = [], [], {}
    for file, all_scripts in wanted.items():
        key, new = file.key, file.key not in features
        missing = tuple(layer for layer in index.frames if key not in frames[layer])
        places = tuple(stored[key] for stored in frames) if all(key in stored for stored in frames) else ()
        # Word vectors come from frames: the stored ones, or else those of another pass over the audio.
        scripts = {
            k: s
            for k, s in all_scripts.items()
            if k not in readings or (vectors and not index.shards[readings[k][0]].layers)
        }
        if key in index.unusable:
            continue
        if new or missing or (vectors and scripts and not places):
            try:
                tasks.append(
                    Task(
                        file,
                        audio.estimate_seconds(Path(file.path), file.start, file.end),
                        new,
                        missing,
                        scripts,
                        vectors,
                    )
                )
                continue
            except audio.UnusableAudio as error:
                index.unusable[key] = str(error)
            except OSError as error:
                if new:
                    unread[key] = f"cannot be read at {file.path} ({error.strerror}); put the file back"
        if not new and (scripts := {k: s for k, s in scripts.items() if places or k not in readings}):
            realignments.append(Realignment(file, index.vocabulary, features[key], places, scripts))
    skip(index, index.unusable | unread)
    return sorted(tasks, key=lambda task: (-task.seconds, task.file.key)), realignments


def skip(index: Index, causes: Mapping[str, str]) -> None:
    """`causes` is by audio key."""
    index.skipped |= {id: causes[key] for id, key in index.keys.items() if key in causes}


def check_disk(folder: Path, index: Index, tasks: Sequence[Task]) -> None:
    model, exact = index.model, index.settings.precision == "exact"
    vectors = 2 * 4 * model.dim  # bytes of a mean and SD, or of a scale and offset

    def layer_bytes(task: Task) -> float:
        return task.seconds * FRAMES_A_SECOND * model.dim * (4 if exact else 1) + (0 if exact else vectors)

    base = sum(t.seconds * CONTOUR_BYTES_A_SECOND + (model.layers + 1) * vectors for t in tasks if t.features)
    base += (
        sum(t.seconds * len(t.scripts) for t in tasks) * WORDS_A_SECOND * (model.layers + 1) * model.dim * 2
    )
    base += sum(t.seconds for t in tasks if t.features) * index.copies * COPY_BYTES_A_SECOND
    needed = HEADROOM * (base + sum(layer_bytes(task) * len(task.frames) for task in tasks))
    if needed > (free := shutil.disk_usage(folder).free):
        layer = sum(map(layer_bytes, tasks))
        choices = {"all": model.layers + 1, f"{model.layers * 17 // 24} (any one layer)": 1, "none": 0}
        raise OrfkitError(
            f"{folder}: this needs {size(needed)}, and the disk has {size(free)} free. Make room, put "
            "--cache on another disk, or store fewer frames, which only frame stacks read:\n"
            + "\n".join(f"  --frames {c}: {size(HEADROOM * (base + n * layer))}" for c, n in choices.items())
        )
