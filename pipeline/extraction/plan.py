"""Working out what a cache still lacks. These functions read no audio and change nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orfkit.cache.catalog import Catalog, StoredRecording
from orfkit.cache.listing import AudioFile
from orfkit.pipeline.extraction.audio_identity import Recording
from orfkit.pipeline.reading.annotation import Annotation


@dataclass(frozen=True)
class Task:
    """Work on one recording."""

    file: AudioFile
    seconds: float  # The recording's length, by which tasks are shared out. It is 0 until it is known.


@dataclass(frozen=True)
class EncodeTask(Task):
    """A pass of the encoder over the audio."""

    features: bool  # Whether the features are still to be stored.
    frames: tuple[int, ...]  # The layers whose frames are.
    annotations: Mapping[str, Annotation]  # The readings to make on the way, by reading key.
    word_vectors: bool


@dataclass(frozen=True)
class ReadingTask(Task):
    """Comparing a recording with its texts, from the cache alone."""

    stored: StoredRecording
    annotations: Mapping[str, Annotation]


@dataclass(frozen=True)
class CopyTask(Task):
    """Making augmented copies of the audio."""

    numbers: Sequence[int]


def plan_encoding(
    recordings: Sequence[Recording], catalog: Catalog, frames: Sequence[int], word_vectors: bool
) -> list[EncodeTask]:
    """Return a task for each recording that lacks features, any of these layers' frames, or word vectors."""
    tasks = []
    for recording in recordings:
        key = recording.file.key
        is_new = key not in catalog.features
        missing_frames = tuple(layer for layer in frames if key not in catalog.frames(layer))
        annotations = _unread(recording, catalog, word_vectors)
        # Word vectors come from frames: the stored ones, or else those of another pass over the audio.
        needs_frames_for_words = word_vectors and annotations and not catalog.has_every_layer(key)
        if key not in catalog.unusable and (is_new or missing_frames or needs_frames_for_words):
            tasks.append(EncodeTask(recording.file, 0, is_new, missing_frames, annotations, word_vectors))
    return tasks


def plan_readings(recordings: Sequence[Recording], catalog: Catalog, word_vectors: bool) -> list[ReadingTask]:
    """Return a task for each recording with features whose readings are missing, or can now get word vectors."""
    tasks = []
    for recording in recordings:
        key = recording.file.key
        if key not in catalog.features or not _unread(recording, catalog, word_vectors):
            continue
        if annotations := _unread(recording, catalog, word_vectors and catalog.has_every_layer(key)):
            tasks.append(
                ReadingTask(recording.file, catalog.seconds[key], catalog.recording(key), annotations)
            )
    return tasks


def plan_copies(recordings: Sequence[Recording], catalog: Catalog, count: int) -> list[CopyTask]:
    """Return a task for each recording with features that has fewer than `count` augmented copies."""
    tasks = []
    for recording in recordings:
        key = recording.file.key
        if (numbers := catalog.missing_copies(key, count)) and key in catalog.features:
            tasks.append(CopyTask(recording.file, catalog.seconds[key], numbers))
    return tasks


def _unread(recording: Recording, catalog: Catalog, word_vectors: bool) -> dict[str, Annotation]:
    """Return the annotations with no stored reading or, if `word_vectors` are wanted, with none that has them."""
    is_stored = catalog.has_word_vectors if word_vectors else catalog.readings.__contains__
    return {key: annotation for key, annotation in recording.annotations.items() if not is_stored(key)}
