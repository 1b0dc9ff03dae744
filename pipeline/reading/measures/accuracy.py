"""Words correct, and miscues."""

from collections import Counter

from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.measures.performance import Performance, ratio

NAMES = (
    "wcpm percent_correct percent_miscue words_attempted words_correct misread omitted hesitations "
    "self_corrections repetitions insertions not_reached"
).split()
FIRST_LINE = 10  # words


def measure(performance: Performance) -> dict[str, float]:
    if not performance.words:
        return {}
    status, kinds = Counter(verdict.status for verdict in performance.verdicts), Counter(performance.kinds)
    attempted = len(performance.words) - status[counting.NOT_REACHED]
    correct = status[counting.CORRECT] + status[counting.SELF_CORRECTED]
    # Two quick words and then nothing are not 200 a minute. As in DIBELS, she had the whole minute.
    gave_up = attempted < FIRST_LINE <= status[counting.NOT_REACHED]
    seconds = max(performance.seconds, 60 * gave_up)
    return {
        "wcpm": 60 * correct / seconds if correct else 0,
        "percent_correct": ratio(100 * correct, attempted),
        "percent_miscue": ratio(100 * (attempted - correct + kinds[counting.INSERTION]), attempted),
        "words_attempted": attempted,
        "words_correct": correct,
        "misread": status[counting.MISREAD],
        "omitted": status[counting.OMITTED],
        "hesitations": sum(verdict.late for verdict in performance.verdicts),
        "self_corrections": status[counting.SELF_CORRECTED],
        "repetitions": kinds[counting.REPETITION],
        "insertions": kinds[counting.INSERTION],
        "not_reached": status[counting.NOT_REACHED],
    }
