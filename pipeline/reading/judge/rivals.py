"""What a child might have said in place of a word: its other endings, its neighbours and one-phone changes."""

from functools import lru_cache

import numpy as np

from orfkit.cache.records import Floats
from orfkit.pipeline.reading.following.phones import COLUMN, TOKENS, Phones
from orfkit.pipeline.reading.following.recognition import SPACE
from orfkit.pipeline.reading.following.viterbi import BLANK, FIRST_TOKEN
from orfkit.pipeline.reading.text.lexicon import FUNCTION_WORDS, is_word, pronunciations
from orfkit.pipeline.reading.text.respelling import neighbours

# A rival may use wildcard columns after the phones' own. Adding `CLOSE` to a phone's column gives the best phone
# that an accent could make of it, and adding `FAR` the best of all the rest. `ANY` is the best phone of all.
CLOSE, FAR, ANY = len(TOKENS), 2 * len(TOKENS), 3 * len(TOKENS)
ADDED_ENDINGS = {
    "added_s": ("S", "Z", "IH Z", "AH Z"),
    "added_ed": ("D", "T", "IH D", "AH D"),
    "added_ing": ("IH NG", "IY NG", "ER", "L IY"),
}
ENDINGS = ("s", "es", "'s", "ed", "d", "ing", "er", "ly")
SMALL_WORDS = "a an the and of to in on at is it he she we his her for from was they with that this".split()
KINDS = (
    *("word", "far_first", "far_vowel", "far_consonant", "far_last", "close_vowel", "close_consonant"),
    *(
        "dropped_first",
        "dropped_middle",
        "dropped_last",
        "inserted_first",
        "inserted_middle",
        "inserted_last",
    ),
    *ADDED_ENDINGS,
    *("lost_ending", "neighbour", "small_word", "nothing"),
)
MAX_CHANGED = 12  # Only this many phones of a very long word, such as a number, get rivals of their own.

Rival = tuple[int, list[int]]  # A position in `KINDS`, and a chain of columns.


def with_wildcards(log_probs: Floats) -> Floats:
    """Return (frames, columns) scores with the wildcard columns added. A word delimiter counts as a blank."""
    close, far = np.full((2, *log_probs.shape), -np.inf, np.float32)
    phones = set(range(FIRST_TOKEN, len(TOKENS)))
    for phone in phones:
        alike = {other for group in Phones.confusable if phone in group for other in group} - {phone}
        close[:, phone] = log_probs[:, sorted(alike)].max(axis=1, initial=-20)
        far[:, phone] = log_probs[:, sorted(phones - alike - {phone})].max(axis=1)
    scores = np.concatenate(
        [log_probs, close, far, log_probs[:, FIRST_TOKEN:].max(axis=1, keepdims=True)], axis=1
    )
    scores[:, BLANK] = np.logaddexp(log_probs[:, SPACE], log_probs[:, BLANK])
    return scores


@lru_cache(maxsize=1 << 14)
def rivals(form: str) -> list[Rival]:
    """Return a word's own pronunciations, of the kind "word", and then everything that it is weighed against."""
    own = Phones.chains(form)
    word, found = own[0], [("word", chain) for chain in own]
    for i, phone in enumerate(word[:MAX_CHANGED]):
        before, after = word[:i], word[i + 1 :]
        sound = "vowel" if TOKENS[phone][0] in "AEIOU" else "consonant"
        place = "first" if i == 0 else "middle" if after else "last"
        found.append((f"close_{sound}", [*before, CLOSE + phone, *after]))
        far = sound if sound == "vowel" or place == "middle" else place
        found.append((f"far_{far}", [*before, FAR + phone, *after]))
        found.append((f"inserted_{'middle' if i else 'first'}", [*before, ANY, phone, *after]))
        if len(word) > 1:
            found.append((f"dropped_{place}", before + after))
    found.append(("inserted_last", [*word, FAR + word[-1]]))
    for kind, endings in ADDED_ENDINGS.items():
        added = [[COLUMN[phone] for phone in ending.split()] for ending in endings]
        found += [(kind, word + ending) for ending in added if ending != word[-1:]]
    found += [("lost_ending", Phones.chains(stem)[0]) for stem in stems(form)]
    found += [
        ("neighbour", [COLUMN[phone] for phone in other]) for other in neighbours(pronunciations(form)[0])
    ]
    if form in FUNCTION_WORDS:
        found += [("small_word", Phones.chains(other)[0]) for other in SMALL_WORDS]
    found.append(("nothing", [BLANK]))
    return [(KINDS.index(kind), chain) for kind, chain in found if kind == "word" or chain not in own]


def stems(form: str) -> list[str]:
    """Return the words that are left when an ending such as -s, -ed or -ing is taken off this one."""
    if form in FUNCTION_WORDS or not is_word(form):
        return []
    bare = [form.removesuffix(ending) for ending in ENDINGS if form.endswith(ending)]
    candidates = {
        stem for word in bare for stem in (word, word + "e", word[:-1]) if len(stem) > 2 and is_word(stem)
    }
    phones = pronunciations(form)[0]
    prefixes = (phones[:-1], phones[:-2])
    return sorted(stem for stem in candidates if pronunciations(stem)[0] in prefixes)
