"""The version of the reading measures, which is stored with each reading and each scorer."""

from functools import cache
from pathlib import Path

from orfkit.cache.files import checksum, digest
from orfkit.pipeline.reading.judge import JUDGE_WEIGHTS

# Raise this with any change to trimming, text rules, alignment, counting or measures. Caches then read again.
MEASURES_VERSION = 2


@cache
def reading_version() -> str:
    groups = sorted(
        path.stem for path in Path(__file__).with_name("measures").glob("[a-z]*.py")
    )  # a new one counts
    return f"{MEASURES_VERSION}-{digest([checksum(JUDGE_WEIGHTS), groups])[:8]}"
