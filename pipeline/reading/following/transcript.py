"""Comparing what is known to have been said with the text: the same search, over words instead of letters."""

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
# Costs, for one word. An unlike word is cheaper left over than matched, so talk is not forced onto the text.
OTHER_WORD, UNLIKE, STRAY, MISSING_PART = 2.0, 6.0, 6.0, 12.0
JUMPS = Jumps(skip=3, skip_each=0.5, back=3, back_each=0.5)


def transcribed_words(transcript: str) -> tuple[Word, ...]:
    """Without marks such as [cough] and <unk>."""
    return parse_words(NOT_SPEECH.sub(" ", transcript))


def timed_words(times: Sequence[tuple[str, float, float]]) -> list[Spoken]:
    labels = [
        (" ".join(w.forms[0] for w in transcribed_words(label)), start, end) for label, start, end in times
    ]
    return [Spoken(said, start, end) for said, start, end in labels if said]


def compare(said: Sequence[Spoken], passage: Passage) -> list[Spoken]:
    """`said`, regrouped into attempts at the passage's words and extras, with no judge needed."""
    parts = [part for item in said for part in _single_words(item)]
    words, title = (*passage.title, *passage.words), len(passage.title)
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
        same = np.equal.outer(np.array([_sound(p.said) for p in parts]), np.array(list(map(_sound, tokens))))
        scores[1::2, FIRST_TOKEN:] = np.where(same, 0, -OTHER_WORD - UNLIKE * distance)
    chains = [[[column[token] for token in form.split()] for form in word.forms] for word in words]

    spoken, done = [], 0
    for visit in best_path(scores, chains, JUMPS, optional=title):
        own = parts[visit.first // 2 : (visit.last + 1) // 2]
        spoken += parts[done : visit.first // 2]
        done = (visit.last + 1) // 2
        if own and visit.word >= title:
            text, form = " ".join(part.said for part in own), words[visit.word].forms[visit.form]
            spoken.append(Spoken(text, own[0].start, own[-1].end, visit.word - title, form))
    spoken += parts[done:]
    pair_substitutions(spoken, passage.words)
    for item in spoken:
        item.right = bool(item.form) and any(
            sounds_the_same(item.said, f) for f in passage.words[item.index].forms
        )
    return spoken


def _single_words(item: Spoken) -> list[Spoken]:
    words = item.said.split()
    edges = np.linspace(item.start, item.end, len(words) + 1).tolist()
    return [Spoken(word, edges[i], edges[i + 1]) for i, word in enumerate(words)]


def _sound(word: str) -> str:
    return " ".join(pronunciations(word)[0]) if is_word(word) else word
