"""The version of the reading measures, which is stored with each reading and each scorer."""

from functools import cache
from pathlib import Path

from orfkit.cache.files import checksum, digest
from orfkit.pipeline.reading.judge import LETTER_JUDGE, PHONE_JUDGE

# Raise this with any change to trimming, text rules, alignment, counting or measures. Cached readings are then
# recomputed.
MEASURES_VERSION = 3


@cache
def reading_version() -> str:
    """Return a version that changes with `MEASURES_VERSION`, a judge's weights, or a new module of measures."""
    groups = sorted(path.stem for path in Path(__file__).with_name("measures").glob("[a-z]*.py"))
    return f"{MEASURES_VERSION}-{digest([checksum(LETTER_JUDGE), checksum(PHONE_JUDGE), groups])[:8]}"
