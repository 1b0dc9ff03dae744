"""Comparing a known transcript with the passage, by running the Viterbi search over words instead of letters."""

import re
from collections.abc import Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from orfkit.pipeline.reading.following.alignment import pair_substitutions
from orfkit.pipeline.reading.following.spoken import Spoken
from orfkit.pipeline.reading.following.viterbi import BLANK, FIRST_TOKEN, GAP, Jumps, best_path
from orfkit.pipeline.reading.text.lexicon import is_word, pronunciations, sounds_the_same
from orfkit.pipeline.reading.text.passage import Passage, Word, parse_words

NOT_SPEECH = re.compile(r"\[[^\]]*\]|<[^>]*>|\{[^}]*\}|\(\d\)|^(sil|sp|spn|SIL)$")
# These are the costs for one word. Leaving a dissimilar word unmatched costs less than matching it, so that talk is
# not forced onto the text.
OTHER_WORD, UNLIKE, STRAY, MISSING_PART = 2.0, 6.0, 6.0, 12.0
JUMPS = Jumps(skip=3, skip_each=0.5, back=3, back_each=0.5)


def transcribed_words(transcript: str) -> tuple[Word, ...]:
    """Return the words of a transcript, without marks such as [cough] and <unk>."""
    return parse_words(NOT_SPEECH.sub(" ", transcript))


def timed_words(times: Sequence[tuple[str, float, float]]) -> list[Spoken]:
    """Turn (label, start, end) intervals into spoken items, dropping those that hold no speech."""
    labels = [
        (" ".join(w.forms[0] for w in transcribed_words(label)), start, end) for label, start, end in times
    ]
    return [Spoken(said, start, end) for said, start, end in labels if said]


def compare(said: Sequence[Spoken], passage: Passage) -> list[Spoken]:
    """Regroup the items in `said` into attempts at the passage's words and extras.

    The words are known, so each attempt is marked right or wrong without the word judge.
    """
    parts = [part for item in said for part in _single_words(item)]
    words = (*passage.title, *passage.words)
    title_length = len(passage.title)
    tokens = sorted({token for word in words for form in word.forms for token in form.split()})
    column = {token: FIRST_TOKEN + i for i, token in enumerate(tokens)}

    # Each spoken word is one step, with a step of silence on either side.
    scores = np.zeros((2 * len(parts) + 1, FIRST_TOKEN + len(tokens)), np.float32)
    scores[::2, FIRST_TOKEN:] = -MISSING_PART
    scores[1::2, GAP], scores[1::2, BLANK] = -STRAY, -STRAY - 1
    if parts:
        distance = process.cdist(
            [part.said for part in parts], tokens, scorer=Levenshtein.normalized_distance
        )
        heard = np.array([_pronunciation(part.said) for part in parts])
        expected = np.array([_pronunciation(token) for token in tokens])
        same = np.equal.outer(heard, expected)
        scores[1::2, FIRST_TOKEN:] = np.where(same, 0, -OTHER_WORD - UNLIKE * distance)
    chains = [[[column[token] for token in form.split()] for form in word.forms] for word in words]

    spoken, done = [], 0
    for visit in best_path(scores, chains, JUMPS, optional=title_length):
        matched_parts = parts[visit.first // 2 : (visit.last + 1) // 2]
        spoken += parts[done : visit.first // 2]
        done = (visit.last + 1) // 2
        if matched_parts and visit.word >= title_length:
            text = " ".join(part.said for part in matched_parts)
            form = words[visit.word].forms[visit.form]
            start, end = matched_parts[0].start, matched_parts[-1].end
            spoken.append(Spoken(text, start, end, visit.word - title_length, form))
    spoken += parts[done:]
    pair_substitutions(spoken, passage.words)
    for item in spoken:
        item.right = bool(item.form) and any(
            sounds_the_same(item.said, f) for f in passage.words[item.index].forms
        )
    return spoken


def _single_words(item: Spoken) -> list[Spoken]:
    """Split an item into single words that share its time equally."""
    words = item.said.split()
    boundaries = np.linspace(item.start, item.end, len(words) + 1).tolist()
    return [Spoken(word, boundaries[i], boundaries[i + 1]) for i, word in enumerate(words)]


def _pronunciation(word: str) -> str:
    return " ".join(pronunciations(word)[0]) if is_word(word) else word
