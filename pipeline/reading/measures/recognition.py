"""Measures of how clearly the recogniser heard the words."""

import numpy as np

from orfkit.pipeline.reading.counting import WORD
from orfkit.pipeline.reading.following.phones import Phones
from orfkit.pipeline.reading.following.spoken import similarity
from orfkit.pipeline.reading.following.viterbi import FIRST_TOKEN
from orfkit.pipeline.reading.measures.performance import Performance, mean, sd
from orfkit.pipeline.reading.text.lexicon import is_word

LETTER_NAMES = (
    "word_confidence_mean word_confidence_lowest letter_match dictionary_share letter_confidence "
    "letter_entropy letter_share letter_gap_mean letter_gap_sd letter_gap_longest letter_delay "
    "entropy_per_phone letter_shortfall"
).split()
# The same measures have other names when they come from the listener, whose tokens are phones.
LISTENER_NAMES = {name: "listener_" + name.removeprefix("letter_") for name in LETTER_NAMES}
NAMES = (*LETTER_NAMES, *LISTENER_NAMES.values())
MAX_FLUENT_GAP = 0.3  # In seconds. Any time beyond this from one letter to the next counts as delay.


def measure(performance: Performance) -> dict[str, float]:
    """Return those recognition measures that can be computed, by name."""
    values = _of_tokens(performance)
    if isinstance(performance.heard, Phones):
        return {LISTENER_NAMES[name]: value for name, value in values.items()}
    return values


def _of_tokens(performance: Performance) -> dict[str, float]:
    values: dict[str, float] = {}
    heard = performance.heard
    attempts = [
        s for s, kind in zip(performance.spoken, performance.kinds, strict=True) if kind == WORD and s.form
    ]
    if attempts:
        chances = np.array([item.chance for item in attempts])
        values |= {"word_confidence_mean": mean(chances), "word_confidence_lowest": chances.min()}
        values["letter_match"] = mean(np.array([similarity(item.said, item.form) for item in attempts]))
    if heard is None or not performance.spoken:
        return values
    first, last = np.floor((performance.spans[[0, -1], [0, 1]] - heard.start) / heard.shift).astype(int)
    first = max(0, first)
    log_probs, best = heard.log_probs[first : last + 1], heard.best[first : last + 1]
    has_token = best >= FIRST_TOKEN
    gaps = np.diff(np.flatnonzero(has_token & (np.diff(best, prepend=-1) != 0))) * heard.shift
    entropy = heard.entropy[first : last + 1]
    if attempts:
        values["letter_shortfall"] = mean(np.array([item.shortfall for item in attempts]))
    return values | {
        "letter_gap_longest": gaps.max() if len(gaps) else np.nan,
        "letter_delay": np.maximum(gaps - MAX_FLUENT_GAP, 0).sum(),
        "entropy_per_phone": entropy.sum() / performance.phones.sum(),
        "dictionary_share": mean(
            np.array([is_word(word) for word in heard.spell(first, last).split()], float)
        ),
        "letter_confidence": mean(np.exp(log_probs[has_token].max(axis=1))),
        "letter_entropy": mean(entropy[has_token]),
        "letter_share": mean(has_token.astype(float)),
        "letter_gap_mean": mean(gaps),
        "letter_gap_sd": sd(gaps),
    }
