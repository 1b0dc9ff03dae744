"""What is known in writing about a recording."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orfkit.cache.files import checksum, digest

# Raise this with any change to trimming, text rules, alignment, counting or measures. Caches then read again.
MEASURES_VERSION = 2
JUDGE_WEIGHTS = Path(__file__).with_name("judge.safetensors")  # made by orfkit.pipeline.rebuild.judge

Timed = tuple[str, float, float]  # a word, its start and its end


@dataclass(frozen=True)
class Script:
    text: str = ""
    transcript: str = ""
    timed: tuple[Timed, ...] = ()

    def key(self, audio_key: str, version: str) -> str:
        return f"{audio_key}-{digest([self.text, self.transcript, self.timed, version])[:16]}"


@cache
def reading_version() -> str:
    groups = sorted(
        path.stem for path in Path(__file__).with_name("measures").glob("[a-z]*.py")
    )  # a new one counts
    return f"{MEASURES_VERSION}-{digest([checksum(JUDGE_WEIGHTS), groups])[:8]}"
