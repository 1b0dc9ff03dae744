"""The input features of the word judge, for each attempt at a word.

No feature is an embedding or a vocabulary position, so any English CTC checkpoint can supply them. They all come
from spellings, durations and capped log-probabilities, and most are also compared with the reader's other words.
"""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from orfkit.cache.records import Floats
from orfkit.pipeline.reading.following.letters import Letters, columns
from orfkit.pipeline.reading.following.recognition import SPACE
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken, similarity
from orfkit.pipeline.reading.following.viterbi import BLANK, FIRST_TOKEN, forced_scores
from orfkit.pipeline.reading.judge.context import mean_of_others, surroundings
from orfkit.pipeline.reading.text import lexicon

BROAD = ("aeiouyw", "bpdtckqg", "fvszxhjc", "mnlr")  # Vowels, stops, fricatives and sonorants.
PHONE_KINDS = {
    **dict.fromkeys(["IY", "IH", "EY", "EH", "AE", "Y"], "i"),
    **dict.fromkeys(["AA", "AH", "AY", "AW", "ER"], "a"),
    **dict.fromkeys(["AO", "OW", "OY", "UH", "UW", "W"], "o"),
    **{
        phone: kind[0]
        for kind in (["P", "B"], ["T", "D", "DH"], ["K", "G"], ["F", "V"], ["L", "R"])
        for phone in kind
    },
    **{
        phone: kind[0]
        for kind in (["S", "Z", "TH"], ["CH", "SH", "ZH", "JH"], ["M", "N", "NG"])
        for phone in kind
    },
}
CONTEXT = 1  # A word's letters may also use this many frames on each side of it.
MAX_FRAMES, GROUP = 150, 128  # The most frames used for one word, and the number of words aligned at once.
NEAR, WIDE = 3, 20  # The two neighbourhoods of a word reach this many words on each side.


def letter_evidence(letters: Letters, spoken: Sequence[Spoken]) -> dict[str, Floats]:
    """Return the features by name. Each has one value for every item of `spoken` that attempts a word."""
    places = [i for i, item in enumerate(spoken) if item.index != EXTRA]
    attempts = [spoken[i] for i in places]
    rows = [_of_spelling(spoken[i]) | surroundings(spoken, i) for i in places]
    values: dict[str, Floats] = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    values |= _of_frames(letters, attempts)
    for name in ("fit", "lenient_fit", "likeness", "same", "entropy", "pace"):
        own = values[name]
        values[f"{name}_near"], values[f"{name}_wide"] = mean_of_others(own, NEAR), mean_of_others(own, WIDE)
    for name in ("fit", "likeness"):
        padded = np.pad(values[name], 1, mode="reflect" if len(attempts) > 1 else "edge")
        values[f"{name}_before"], values[f"{name}_after"] = padded[:-2], padded[2:]
    values["context"] = np.full(len(attempts), np.log(min(len(attempts), WIDE)))
    return values


def _of_spelling(item: Spoken) -> dict[str, float]:
    """Return the features that compare the heard spelling and phones with the expected ones."""
    said, form = item.said.replace(" ", ""), item.form.replace(" ", "").replace("'", "")
    heard = lexicon.pronunciations(item.said)[0]
    expected = max(
        lexicon.pronunciations(item.form), key=lambda p: Levenshtein.normalized_similarity(heard, p)
    )
    heard_kinds, kinds = ([PHONE_KINDS.get(phone, phone) for phone in phones] for phones in (heard, expected))
    shared = LCSseq.similarity(heard_kinds, kinds)
    return {
        "letters": np.log(len(form)),
        "phones": np.log(max(1, len(expected))),
        "heard_letters": np.log1p(len(said)),
        "heard_words": min(3, len(item.said.split())),
        "same": lexicon.sounds_the_same(item.said, item.form),
        "heard_a_word": lexicon.is_word(item.said),
        "known_word": lexicon.is_word(item.form),
        "function_word": item.form in lexicon.FUNCTION_WORDS,
        "heard_function_word": item.said in lexicon.FUNCTION_WORDS,
        "likeness": similarity(said, form),
        "phone_likeness": Levenshtein.normalized_similarity(heard, expected),
        "kind_likeness": Levenshtein.normalized_similarity(heard_kinds, kinds),
        "kinds_found": shared / max(1, len(kinds)),
        "kinds_wanted": shared / max(1, len(heard_kinds)),
        "syllables_over": np.clip(
            lexicon.syllable_count(item.said) - lexicon.syllable_count(item.form), -2, 2
        ),
        "same_first": said[:1] == form[:1],
        "same_first_kind": heard_kinds[:1] == kinds[:1],
        "same_last_kind": heard_kinds[-1:] == kinds[-1:],
        "pace": np.log((item.end - item.start + 0.04) / max(1, len(expected))),
    }


def _of_frames(letters: Letters, attempts: Sequence[Spoken]) -> dict[str, Floats]:
    """Return the features of how well each word's letters fit the recogniser's frames."""
    kinds = {
        "fit": letters.shortfall,
        "lenient_fit": letters.lenient(1),
        "broad_fit": letters.lenient(0, [columns(group) for group in BROAD]),
    }
    scores = np.stack([*kinds.values(), np.maximum(letters.shortfall, -4)])
    scores[..., BLANK] = scores[..., [SPACE, BLANK]].max(axis=-1)
    frames = [
        np.arange(max(0, a.first - CONTEXT), min(len(letters.best), a.last + 1 + CONTEXT)) for a in attempts
    ]
    frames = [span[:MAX_FRAMES] for span in frames]
    words = [np.array(columns(attempt.form)) for attempt in attempts]
    groups = [slice(first, first + GROUP) for first in range(0, len(attempts), GROUP)]
    totals = np.concatenate([forced_scores(scores, frames[group], words[group]) for group in groups], axis=1)
    sizes = np.array([len(word) for word in words])
    values = {
        name: np.log1p(-total / sizes) for name, total in zip([*kinds, "capped_fit"], totals, strict=True)
    }
    values["whole_fit"] = np.log1p(-totals[0])

    entropy = letters.entropy
    voiced = [span[letters.best[span] >= FIRST_TOKEN] for span in frames]
    values["entropy"] = np.array(
        [entropy[span].sum() / (1 + len(v)) for span, v in zip(frames, voiced, strict=True)]
    )
    peaks = [letters.shortfall[span][:, word].max(axis=0) for span, word in zip(frames, words, strict=True)]
    for name, pick in (("first_letter", 0), ("last_letter", -1)):
        values[name] = np.log1p([-peak[pick] for peak in peaks])
    values["worst_letter"] = np.log1p([-peak.min() for peak in peaks])
    values["letters_present"] = np.array([(peak > -5).mean() for peak in peaks])
    return values
