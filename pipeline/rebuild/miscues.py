"""Planting miscues: changing a text so that it differs from what was read, in the ways that children misread."""

from collections.abc import Mapping, Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from wordfreq import zipf_frequency

from orfkit.pipeline.reading.judge.rivals import SMALL_WORDS, stems
from orfkit.pipeline.reading.text.lexicon import FUNCTION_WORDS, is_word, pronunciations, sounds_the_same
from orfkit.pipeline.reading.text.respelling import neighbours, respell
from orfkit.pipeline.rebuild.joined_readings import Rated

CHANGED = -1.0  # This replaces the experts' score for a word that the reader never saw.
MIN_ZIPF = 2.5  # A word with an added ending must be at least this common, on wordfreq's scale.
# Each word's chance of getting each kind of change. "added" puts a word before it, which the reader seems to omit.
# "removed" takes it out, so she seems to insert it. The other kinds replace it: see `replacements`.
Changes = Mapping[str, float]


class Vocabulary:
    """The words of some recordings, both with repeats (`running`) and without (`distinct`).

    A word is drawn from either list with equal chance, so that short common words come up too.
    """

    def __init__(self, recordings: Sequence[Rated]) -> None:
        self.running = [word for rated in recordings for word in rated.words]
        self.distinct = sorted(set(self.running))

    def draw(self, random: np.random.Generator) -> str:
        pool = self.running if random.random() < 0.5 else self.distinct
        return pool[random.integers(len(pool))]


def replacements(word: str, kind: str, vocabulary: Vocabulary, random: np.random.Generator) -> list[str]:
    """Return the words that could be printed in place of `word` for this kind of miscue. There may be none."""
    if kind == "swapped":
        others = [vocabulary.draw(random)]
    elif kind == "spelt alike":
        alike = process.extract(word, vocabulary.distinct, scorer=Levenshtein.normalized_similarity, limit=12)
        others = [other for other, _, _ in alike]
    elif kind == "small word":
        others = SMALL_WORDS if word in SMALL_WORDS else []
    elif word in FUNCTION_WORDS or not is_word(word):
        others = []
    elif kind == "ending":
        longer = [word + "s", word.removesuffix("e") + "ed", word.removesuffix("e") + "ing"]
        others = stems(word) or [
            other for other in longer if word in stems(other) and zipf_frequency(other, "en") >= MIN_ZIPF
        ]
    else:
        assert kind == "one sound"
        phones = pronunciations(word)[0]
        others = [respell(other) for other in neighbours(phones) if len(other) == len(phones)]
    return [other for other in others if not sounds_the_same(word, other)]


def change_text(
    rated: Rated, changes: Changes, vocabulary: Vocabulary, random: np.random.Generator
) -> tuple[str, list[float]]:
    """Return a randomly changed text for a recording, and the score of each word of that text."""
    kinds, cumulative_shares = [*changes, "unchanged"], np.cumsum(list(changes.values()))
    words, scores = [], []
    for position, (word, score) in enumerate(zip(rated.words, rated.scores, strict=True)):
        kind = kinds[int(np.searchsorted(cumulative_shares, random.random()))]
        if kind == "added":
            other = vocabulary.draw(random)
            if position and other not in rated.words[position - 1 : position + 1]:
                words.append(other)
                scores.append(CHANGED)
        elif kind == "removed":
            if position not in rated.ends:
                continue
        elif kind != "unchanged" and (others := replacements(word, kind, vocabulary, random)):
            word, score = others[random.integers(len(others))], CHANGED
        words.append(word + "." if position in rated.ends else word)
        scores.append(score)
    return " ".join(words), scores
