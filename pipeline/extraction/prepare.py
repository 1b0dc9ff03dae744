"""What is done to a file before the encoder: decoding, trimming and acoustics."""

from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import Contour, Settings
from orfkit.cache.index import AudioFile
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline import audio
from orfkit.pipeline.corpus.inventory import stamp
from orfkit.pipeline.extraction.plan import Task
from orfkit.pipeline.trim import reading_span


@dataclass(frozen=True)
class Prepared:
    samples: Floats  # trimmed
    duration: float  # seconds, before trimming
    start: float
    functionals: dict[str, float]
    contours: dict[str, Contour]


@dataclass(frozen=True)
class Failed:
    cause: str
    lasting: bool  # whether the same bytes would fail again


def read_audio(file: AudioFile, settings: Settings) -> Prepared | Failed:
    """Decoded and trimmed, with no acoustics yet."""
    path = Path(file.path)
    try:
        try:
            samples = audio.load(path, file.start, file.end)
        finally:
            if stamp(path) != file.stamp:  # these may not be the bytes that gave the key
                raise OSError(None, "it changed while it was being read")
    except audio.UnusableAudio as error:
        return Failed(str(error), lasting=True)
    except OSError as error:
        return Failed(f"cannot be read at {path} ({error.strerror}); run the command again", lasting=False)
    first, last = reading_span(samples) if settings.trim else (0, len(samples))
    return Prepared(samples[first:last], len(samples) / SAMPLE_RATE, file.start + first / SAMPLE_RATE, {}, {})


def prepare(task: Task, settings: Settings) -> Prepared | Failed:
    from orfkit.pipeline import acoustics  # Praat and openSMILE stay out of the main process

    if isinstance(read := read_audio(task.file, settings), Prepared):
        read.contours.update(acoustics.prosody(read.samples, read.start))
        if task.features and settings.egemaps:
            read.contours["egemaps"], functionals = acoustics.egemaps(read.samples, read.start)
            read.functionals.update(functionals)
    return read
