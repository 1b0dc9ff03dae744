"""Decoding and trimming a recording, for the steps that need its audio."""

from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import Settings
from orfkit.cache.listing import AudioFile
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.audio.trim import trim_points
from orfkit.pipeline.extraction.audio_identity import stamp
from orfkit.pipeline.extraction.runner.job import Failed


@dataclass(frozen=True)
class LoadedAudio:
    """A recording's decoded samples, and their position in its audio file."""

    samples: Floats  # The samples that remain after trimming.
    duration: float  # The length before trimming, in seconds.
    start: float  # The time of the first sample, in seconds from the start of the file.


def read_audio(file: AudioFile, settings: Settings) -> LoadedAudio | Failed:
    """Return a recording's samples, or the reason why it cannot be used."""
    path = Path(file.path)
    try:
        try:
            samples = decode.load(path, file.start, file.end)
        finally:
            # If the file has changed, these may not be the bytes that its key was computed from.
            if stamp(path) != file.stamp:
                raise OSError(None, "it changed while it was being read")
    except decode.UnusableAudio as error:
        return Failed(str(error), permanent=True)
    except OSError as error:
        return Failed(f"cannot be read at {path} ({error.strerror}); run the command again", permanent=False)
    first, last = trim_points(samples) if settings.trim else (0, len(samples))
    return LoadedAudio(samples[first:last], len(samples) / SAMPLE_RATE, file.start + first / SAMPLE_RATE)
