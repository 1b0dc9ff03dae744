"""The written information that comes with a recording."""

from dataclasses import dataclass

from orfkit.cache.files import digest

TimedWord = tuple[str, float, float]  # A word with its start and end, in seconds.


@dataclass(frozen=True)
class Annotation:
    """A recording's passage text, transcript and word times. Any of them may be empty."""

    text: str = ""
    transcript: str = ""
    timed: tuple[TimedWord, ...] = ()

    def key(self, audio_key: str, version: str) -> str:
        """Return the cache key of the reading, given the audio's key and the version of the measures."""
        return f"{audio_key}-{digest([self.text, self.transcript, self.timed, version])[:16]}"
