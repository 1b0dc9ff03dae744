"""What the listener's judge is told about each attempt: how the word fares against each kind of rival.

Weighing a word against every one-phone change, with no forced times for its phones, follows Cao et al. (arXiv
2507.16838). The same figures for the reader's other words tell an accent or a noisy room from a miscue.
"""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from orfkit.cache.records import Floats, Ints
from orfkit.pipeline.reading.following.phones import Phones
from orfkit.pipeline.reading.following.recognition import SPACE
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken
from orfkit.pipeline.reading.following.viterbi import BLANK, forced_scores
from orfkit.pipeline.reading.judge.context import mean_of_others, surroundings
from orfkit.pipeline.reading.judge.rivals import KINDS, rivals, stems, with_wildcards
from orfkit.pipeline.reading.text.lexicon import FUNCTION_WORDS, is_word

REACH = 8  # A word may use this many frames on each side, up to the next thing that was said.
MAX_FRAMES = 150
WORDS_AT_ONCE = 16
NO_RIVAL = -25.0  # The lowest margin, in nats. A kind of rival that a word lacks gets this too.
NEAR, WIDE = 3, 20  # These many words on each side show how the reader usually sounds.
COMPARED = (
    "fit",
    "same",
    "entropy",
    "pace",
    "far",
    "close_vowel",
    "close_consonant",
    "dropped_last",
    "inserted_last",
)


def phone_evidence(phones: Phones, spoken: Sequence[Spoken]) -> dict[str, Floats]:
    """Return each feature by name, with a value for each of `spoken` that is an attempt at a word."""
    places = [place for place, item in enumerate(spoken) if item.index != EXTRA]
    frames = [_frames_of(phones, spoken, place) for place in places]
    rows = [
        _of_word(phones, spoken[place], own) | surroundings(spoken, place)
        for place, own in zip(places, frames, strict=True)
    ]
    values: dict[str, Floats] = {name: np.array([row[name] for row in rows], float) for name in rows[0]}

    scores = with_wildcards(phones.log_probs)
    best = _best_of_each_kind(scores, frames, [spoken[place].form for place in places])
    word = best[:, KINDS.index("word")]
    for kind, own in zip(KINDS[1:], best.T[1:], strict=True):
        values[kind] = np.arcsinh(np.maximum(own - word, NO_RIVAL) / 2)
    values["far"] = np.max([values[kind] for kind in KINDS if kind.startswith("far")], axis=0)
    free = scores[:, BLANK:].max(axis=1)
    shortfall = np.maximum(0, np.array([free[own].sum() for own in frames]) - word)
    values["whole_fit"], values["fit"] = np.log1p(shortfall), np.log1p(shortfall / np.exp(values["phones"]))

    for name in COMPARED:
        values[f"{name}_wide"] = mean_of_others(values[name], WIDE)
    for name in ("fit", "entropy"):
        values[f"{name}_near"] = mean_of_others(values[name], NEAR)
    values["context"] = np.full(len(places), np.log(min(len(places), WIDE)))
    return values


def _frames_of(phones: Phones, spoken: Sequence[Spoken], place: int) -> Ints:
    item = spoken[place]
    earliest = spoken[place - 1].last + 1 if place > 0 else 0
    latest = spoken[place + 1].first - 1 if place + 1 < len(spoken) else len(phones.best) - 1
    first = min(item.first, max(item.first - REACH, earliest))
    last = max(item.last, min(item.last + REACH, latest))
    return np.arange(first, last + 1)[:MAX_FRAMES]


def _of_word(phones: Phones, item: Spoken, frames: Ints) -> dict[str, float]:
    tokens = phones.tokens(item.first, item.last)
    heard, chains = [token for token in tokens if token != SPACE], phones.chains(item.form)
    errors = min(Levenshtein.distance(heard, chain) for chain in chains)
    length = len(chains[0])
    return {
        "phones": np.log(length),
        "extra_phones": np.clip(len(heard) - length, -3, 3),
        "heard_words": min(2, tokens.count(SPACE)),
        "same": errors == 0,
        "phone_errors": min(errors, 4),
        "phone_error_rate": min(errors / length, 2),
        "heard_a_word": is_word(item.said),
        "function_word": item.form in FUNCTION_WORDS,
        "has_ending": bool(stems(item.form)),
        "pace": np.log((item.end - item.start + 0.04) / length),
        "entropy": np.log1p(phones.entropy[frames].sum() / length),
    }


def _best_of_each_kind(scores: Floats, frames: Sequence[Ints], forms: Sequence[str]) -> Floats:
    """Return (words, kinds): the CTC score of each word's best rival of each kind."""
    best = np.full((len(forms), len(KINDS)), -np.inf)
    # Like lengths need little padding.
    by_length = sorted(range(len(forms)), key=lambda word: len(forms[word]))
    for first in range(0, len(forms), WORDS_AT_ONCE):
        group = by_length[first : first + WORDS_AT_ONCE]
        words, kinds, chains = zip(
            *((word, *rival) for word in group for rival in rivals(forms[word])), strict=True
        )
        totals = forced_scores(scores[None], [frames[word] for word in words], chains)[0]
        np.maximum.at(best, (words, kinds), totals)
    return best
