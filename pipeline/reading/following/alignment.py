"""From the recogniser's tokens to a list of what was said, each matched to its word of the text."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from orfkit.pipeline.reading.following.recognition import Recognition
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken, similarity
from orfkit.pipeline.reading.following.viterbi import Jumps, best_path
from orfkit.pipeline.reading.text.lexicon import sounds_the_same
from orfkit.pipeline.reading.text.passage import Passage, Word

IN_ORDER = Jumps(skip=1e4, skip_each=0, back=1e6, back_each=0)
ADJOINING = 0.35  # Two words are said in one breath if their tokens are at most this many seconds apart.


def free_transcript(heard: Recognition) -> list[Spoken]:
    """Return the words that the recogniser heard, without reference to any text."""
    return [_spoken(heard, int(frames[0]), int(frames[-1])) for frames in heard.words]


def align_passage(heard: Recognition, passage: Passage) -> list[Spoken]:
    """Return everything that was heard in time order, matched to the passage. A spoken title counts as extras."""
    words = (*passage.title, *passage.words)
    title_length = len(passage.title)
    forms, chains = _ways_of_saying(heard, words)
    visits = best_path(heard.scores, chains, Jumps(), optional=title_length)
    visits = [visit for visit in visits if visit.word >= title_length]
    spans = np.array([(visit.first, visit.last) for visit in visits], int).reshape(-1, 2)
    extras, widened = [], spans.copy()
    for frames in heard.words:
        # A heard word that overlaps no aligned word is an extra. Otherwise each of its tokens goes to the nearest
        # aligned word that it overlaps.
        low, high = spans[:, 1].searchsorted(frames[0]), spans[:, 0].searchsorted(frames[-1], "right")
        if low == high:
            extras.append(_spoken(heard, int(frames[0]), int(frames[-1])))
            continue
        distance = np.maximum(spans[low:high, :1] - frames, frames - spans[low:high, 1:])
        owner = low + distance.argmin(axis=0)
        np.minimum.at(widened[:, 0], owner, frames)
        np.maximum.at(widened[:, 1], owner, frames)
    attempts = [
        _spoken(heard, int(first), int(last), visit.word - title_length, forms[visit.word][visit.form])
        for visit, (first, last) in zip(visits, widened, strict=True)
    ]
    spoken = sorted(attempts + extras, key=lambda item: item.first)
    pair_substitutions(spoken, passage.words)
    return spoken


def align_transcript(heard: Recognition, words: Sequence[Word]) -> list[Spoken]:
    """Return the words of a known transcript with their times, or nothing if the audio is too short for them."""
    # The search is free to stop early. To force it to the end, add a dummy last word and frames that only it can
    # take.
    scores = np.pad(heard.scores, ((0, 2), (0, 1)), constant_values=-IN_ORDER.back)
    scores[-2, 0] = scores[-1, -1] = 0
    forms, chains = _ways_of_saying(heard, words)
    visits = best_path(scores, [*chains, [[scores.shape[1] - 1]]], IN_ORDER)[:-1]
    if len(visits) != len(words):
        return []
    spoken = [_spoken(heard, visit.first, visit.last) for visit in visits]
    for item, visit in zip(spoken, visits, strict=True):
        item.said = forms[visit.word][visit.form]
    return spoken


def pair_substitutions(spoken: Sequence[Spoken], words: Sequence[Word]) -> None:
    """Where words were skipped and extras were said instead, mark those extras as attempts at them, in place."""
    places = [i for i, item in enumerate(spoken) if item.index != EXTRA]
    for before, after in pairwise([-1, *places, len(spoken)] if places else []):
        low = spoken[before].index if before >= 0 else -1
        high = spoken[after].index if after < len(spoken) else len(words)
        pairs = zip(range(before + 1, after), range(low + 1, high), strict=False)
        if before < 0:
            # Work backwards from the first word. Speech that adjoins it is reading, but the rest may be anyone's talk.
            pairs = zip(range(after - 1, -1, -1), range(high - 1, -1, -1), strict=False)
        for place, index in pairs:
            early, late = (place, place + 1) if before < 0 else (place - 1, place)
            if (before < 0 or after == len(spoken)) and spoken[late].start - spoken[early].end > ADJOINING:
                break
            mark_as_attempt(spoken[place], index, words[index])


def mark_as_attempt(item: Spoken, index: int, word: Word) -> None:
    """Mark `item`, in place, as an attempt at `word`, which has this `index` in the passage."""
    item.index, item.form = index, max(word.forms, key=lambda form: similarity(item.said, form))
    item.right = sounds_the_same(item.said, item.form)


def _ways_of_saying(
    heard: Recognition, words: Sequence[Word]
) -> tuple[list[list[str]], list[list[list[int]]]]:
    """Return, for each word, its spoken forms and their tokens. A form is listed once for each pronunciation."""
    ways = [[(form, chain) for form in word.forms for chain in heard.chains(form)] for word in words]
    return [[form for form, _ in own] for own in ways], [[chain for _, chain in own] for own in ways]


def _spoken(heard: Recognition, first: int, last: int, index: int = EXTRA, form: str = "") -> Spoken:
    start, end = heard.seconds(first), heard.seconds(last + 1)
    return Spoken(heard.spell(first, last), start, end, index, form, first=first, last=last)
