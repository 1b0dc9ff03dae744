"""What is known in writing about a recording."""

from dataclasses import dataclass

from orfkit.cache.files import digest

Timed = tuple[str, float, float]  # a word, its start and its end


@dataclass(frozen=True)
class Annotation:
    text: str = ""
    transcript: str = ""
    timed: tuple[Timed, ...] = ()

    def key(self, audio_key: str, version: str) -> str:
        return f"{audio_key}-{digest([self.text, self.transcript, self.timed, version])[:16]}"
