"""Words correct and miscues, over the whole reading. `clock.py` gives the same within a time limit."""

from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.measures.performance import Performance

NAMES = (
    "wcpm percent_correct percent_miscue words_attempted words_correct misread omitted hesitations "
    "self_corrections repetitions insertions not_reached"
).split()


def measure(performance: Performance) -> dict[str, float]:
    """Return the accuracy measures by name, or none if there is no passage."""
    if not performance.words:
        return {}
    statuses = [verdict.status for verdict in performance.verdicts]
    late = [verdict.late for verdict in performance.verdicts]
    seconds = counting.whole_reading_seconds(statuses, performance.seconds)
    return counting.tally(statuses, late, performance.kinds, seconds)
