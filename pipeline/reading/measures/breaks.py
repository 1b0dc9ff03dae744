"""Comparing the phrase breaks that the reader made with those that the text calls for."""

import numpy as np

from orfkit.pipeline.reading.measures.performance import Performance, ratio
from orfkit.pipeline.reading.text.passage import NO_BREAK, REQUIRED_BREAK

NAMES = (
    "break_true_negatives break_false_positives break_false_positive_rate break_precision break_recall "
    "break_accuracy break_accuracy_lenient expected_pause_share unexpected_pause_share"
).split()


def measure(performance: Performance) -> dict[str, float]:
    """Return the phrase-break measures by name, or none if no two passage words were read in order."""
    pause_after_word = performance.pause_after_word
    if not pause_after_word:
        return {}
    seconds = np.array(list(pause_after_word.values()))
    expected = np.array([performance.words[index].break_after for index in pause_after_word])
    made = seconds > 0
    required = expected == REQUIRED_BREAK
    allowed = expected != NO_BREAK
    unexpected_share = np.nan if allowed.all() else seconds[~allowed].sum() / performance.seconds
    return {
        "break_true_negatives": (~made & ~required).sum(),
        "break_false_positives": (made & ~required).sum(),
        "break_false_positive_rate": ratio((made & ~required).sum(), (~required).sum()),
        "break_precision": ratio((made & required).sum(), made.sum()),
        "break_recall": ratio((made & required).sum(), required.sum()),
        "break_accuracy": (made == required).mean(),
        "break_accuracy_lenient": (made == allowed).mean(),
        "expected_pause_share": seconds[required].sum() / performance.seconds if required.any() else np.nan,
        "unexpected_pause_share": unexpected_share,
    }
