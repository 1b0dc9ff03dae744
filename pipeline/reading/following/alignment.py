"""From the recogniser's letters to a list of what was said, each matched to its word of the text."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from orfkit.pipeline.reading.following.letters import Letters, columns
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken, likeness
from orfkit.pipeline.reading.following.viterbi import Jumps, best_path
from orfkit.pipeline.reading.text.lexicon import sounds_the_same
from orfkit.pipeline.reading.text.passage import Passage, Word

IN_ORDER = Jumps(skip=1e4, skip_each=0, back=1e6, back_each=0)
ADJOINING = 0.35  # seconds between the letters of two words that are said in one breath


def free_transcript(letters: Letters) -> list[Spoken]:
    return [_spoken(letters, int(frames[0]), int(frames[-1])) for frames in letters.words]


def align_passage(letters: Letters, passage: Passage) -> list[Spoken]:
    """Everything that was heard, in time order. The title, if it was read, is among the extras."""
    words, title = (*passage.title, *passage.words), len(passage.title)
    visits = best_path(letters.scores, [list(map(columns, w.forms)) for w in words], Jumps(), optional=title)
    visits = [visit for visit in visits if visit.word >= title]
    spans = np.array([(visit.first, visit.last) for visit in visits], int).reshape(-1, 2)
    extras, wide = [], spans.copy()
    for frames in letters.words:
        # A heard word is wholly an extra, or its letters go to the nearest of the words that it touches.
        low, high = spans[:, 1].searchsorted(frames[0]), spans[:, 0].searchsorted(frames[-1], "right")
        if low == high:
            extras.append(_spoken(letters, int(frames[0]), int(frames[-1])))
            continue
        distance = np.maximum(spans[low:high, :1] - frames, frames - spans[low:high, 1:])
        owner = low + distance.argmin(axis=0)
        np.minimum.at(wide[:, 0], owner, frames)
        np.maximum.at(wide[:, 1], owner, frames)
    attempts = [
        _spoken(letters, int(first), int(last), visit.word - title, words[visit.word].forms[visit.form])
        for visit, (first, last) in zip(visits, wide, strict=True)
    ]
    spoken = sorted(attempts + extras, key=lambda item: item.first)
    pair_substitutions(spoken, passage.words)
    return spoken


def align_transcript(letters: Letters, words: Sequence[Word]) -> list[Spoken]:
    """Times for what is known to have been said. Empty if the audio is too short to hold it."""
    # The search may stop early, so frames are added that only a last word, made up for the purpose, can take.
    scores = np.pad(letters.scores, ((0, 2), (0, 1)), constant_values=IN_ORDER.back * -1)
    scores[-2, 0] = scores[-1, -1] = 0
    chains = [*(list(map(columns, word.forms)) for word in words), [[scores.shape[1] - 1]]]
    visits = best_path(scores, chains, IN_ORDER)[:-1]
    if len(visits) != len(words):
        return []
    spoken = [_spoken(letters, visit.first, visit.last) for visit in visits]
    for item, visit in zip(spoken, visits, strict=True):
        item.said = words[visit.word].forms[visit.form]
    return spoken


def pair_substitutions(spoken: Sequence[Spoken], words: Sequence[Word]) -> None:
    """Where words were passed over and something else was said in their place, that was an attempt at them."""
    places = [i for i, item in enumerate(spoken) if item.index != EXTRA]
    for before, after in pairwise([-1, *places, len(spoken)] if places else []):
        low = spoken[before].index if before >= 0 else -1
        high = spoken[after].index if after < len(spoken) else len(words)
        pairs = zip(range(before + 1, after), range(low + 1, high), strict=False)
        if before < 0:  # what adjoins the first word is reading, and the rest may be anyone's talk
            pairs = zip(range(after - 1, -1, -1), range(high - 1, -1, -1), strict=False)
        for place, index in pairs:
            early, late = (place, place + 1) if before < 0 else (place - 1, place)
            if (before < 0 or after == len(spoken)) and spoken[late].start - spoken[early].end > ADJOINING:
                break
            take_as(spoken[place], index, words[index])


def take_as(item: Spoken, index: int, word: Word) -> None:
    item.index, item.form = index, max(word.forms, key=lambda form: likeness(item.said, form))
    item.right = sounds_the_same(item.said, item.form)


def _spoken(letters: Letters, first: int, last: int, index: int = EXTRA, form: str = "") -> Spoken:
    start, end = letters.seconds(first), letters.seconds(last + 1)
    return Spoken(letters.spell(first, last), start, end, index, form, first=first, last=last)
