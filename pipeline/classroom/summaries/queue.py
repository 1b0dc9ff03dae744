"""Which readings and words a person should listen to first."""

from collections.abc import Iterator
from typing import NamedTuple

from orfkit.pipeline.classroom.records.database import Records

BUDGET_SECONDS = 300
WORD_SECONDS = 4  # The time it takes to hear a word and mark it.
MIN_READING_SECONDS = 20
MAX_READINGS = 8


class Waiting(NamedTuple):
    reading: int
    flagged: bool  # Whether the whole reading should be heard. If not, its doubtful words should.
    # Whether its interval reaches both sides of the WCPM below which a child is called slow.
    on_the_line: bool
    seconds: float  # How long it will take.


def listening_queue(records: Records) -> list[Waiting]:
    """Return all that is waiting: flagged readings, then those on the line, and within each the latest first."""
    rows = records.tuples(
        "SELECT reading, flagged, doubtful_words, seconds, wcpm_low, wcpm_high, grade, season, time_limit "
        "FROM results WHERE flagged OR doubtful_words ORDER BY reading DESC"
    )
    queue = []
    for reading, flagged, words, seconds, low, high, grade, season, limit in rows:
        benchmark = records.benchmarks.find(grade, season, limit)
        on_the_line = benchmark is not None and low is not None and low < benchmark.slow_below <= high
        cost = max(seconds or 0, MIN_READING_SECONDS) if flagged else WORD_SECONDS * words
        queue.append(Waiting(reading, bool(flagged), on_the_line, cost))
    return sorted(queue, key=lambda item: (not item.flagged, not item.on_the_line))


def first_minutes(queue: list[Waiting]) -> Iterator[Waiting]:
    """Yield the head of the queue, up to about five minutes of listening."""
    spent = 0.0
    for item in queue[:MAX_READINGS]:
        if spent >= BUDGET_SECONDS:
            return
        spent += item.seconds
        yield item
