"""Working out what a cache still lacks. These functions read no audio and change nothing.

A reading is the stored result of aligning a recording with one text: its word times, miscues and measures.
"""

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
    seconds: float  # The recording's length, used to balance the workers' load. It is 0 until it is known.


@dataclass(frozen=True)
class EncodeTask(Task):
    """A pass of the encoder over the audio."""

    features: bool  # Whether the features are still to be stored.
    frames: tuple[int, ...]  # The layers whose frames are still to be stored.
    annotations: Mapping[str, Annotation]  # The texts to align in the same pass, keyed by reading key.
    word_vectors: bool  # Whether to pool each layer's frames over each word.


@dataclass(frozen=True)
class ReadingTask(Task):
    """Aligning a recording with its texts, using only what the cache holds."""

    stored: StoredRecording
    annotations: Mapping[str, Annotation]


@dataclass(frozen=True)
class CopyTask(Task):
    """Making augmented copies of the audio."""

    numbers: Sequence[int]  # The numbers of the copies that are missing.


def plan_encoding(
    recordings: Sequence[Recording], catalog: Catalog, frames: Sequence[int], word_vectors: bool
) -> list[EncodeTask]:
    """Return a task for each recording that lacks features, any of these layers' frames, or word vectors."""
    tasks = []
    for recording in recordings:
        key = recording.file.key
        is_new = key not in catalog.features
        missing_frames = tuple(layer for layer in frames if key not in catalog.frames(layer))
        annotations = _pending_annotations(recording, catalog, word_vectors)
        # Word vectors are pooled from every layer's frames. Unless all are stored, the encoder must run again.
        needs_frames_for_words = word_vectors and annotations and not catalog.has_every_layer(key)
        if key not in catalog.unusable and (is_new or missing_frames or needs_frames_for_words):
            tasks.append(
                EncodeTask(
                    recording.file,
                    seconds=0,
                    features=is_new,
                    frames=missing_frames,
                    annotations=annotations,
                    word_vectors=word_vectors,
                )
            )
    return tasks


def plan_readings(recordings: Sequence[Recording], catalog: Catalog, word_vectors: bool) -> list[ReadingTask]:
    """Return a task for each extracted recording that lacks a reading, or whose readings can now get word vectors."""
    tasks = []
    for recording in recordings:
        key = recording.file.key
        if key not in catalog.features or not _pending_annotations(recording, catalog, word_vectors):
            continue
        if annotations := _pending_annotations(
            recording, catalog, word_vectors and catalog.has_every_layer(key)
        ):
            tasks.append(
                ReadingTask(recording.file, catalog.seconds[key], catalog.recording(key), annotations)
            )
    return tasks


def plan_copies(recordings: Sequence[Recording], catalog: Catalog, count: int) -> list[CopyTask]:
    """Return a task for each recording with features that has fewer than `count` augmented copies."""
    tasks = []
    for recording in recordings:
        key = recording.file.key
        numbers = catalog.missing_copies(key, count)
        if numbers and key in catalog.features:
            tasks.append(CopyTask(recording.file, catalog.seconds[key], numbers))
    return tasks


def _pending_annotations(recording: Recording, catalog: Catalog, word_vectors: bool) -> dict[str, Annotation]:
    """Return the annotations that have no stored reading or, with `word_vectors`, no stored word vectors."""
    is_stored = catalog.has_word_vectors if word_vectors else catalog.readings.__contains__
    return {key: annotation for key, annotation in recording.annotations.items() if not is_stored(key)}
