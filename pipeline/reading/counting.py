"""The status of each word, by DIBELS and NAEP practice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from orfkit.pipeline.reading.passage import Word
from orfkit.pipeline.reading.spoken import EXTRA, Spoken, likeness

CORRECT, SELF_CORRECTED, MISREAD, OMITTED, NOT_REACHED = (
    "correct",
    "self-corrected",
    "misread",
    "omitted",
    "not-reached",
)
# What a spoken item is: a word's attempt that counts, a wrong try that was put right, or neither.
WORD, TRY, REPETITION, INSERTION, NOISE = "word", "try", "repetition", "insertion", "noise"
ALLOWED_SECONDS = 3.0  # to reach a word, or to put it right
RESEMBLES = 0.5


@dataclass(frozen=True)
class Verdict:
    status: str
    place: int | None = None  # in the spoken items, of the attempt that counts
    late: bool = False  # misread only in that it took too long


def count(spoken: Sequence[Spoken], words: Sequence[Word]) -> tuple[list[Verdict], list[str]]:
    """A verdict on each word, and the kind of each spoken item."""
    tries: dict[int, list[int]] = defaultdict(list)
    kinds = [
        _kind_of_extra(spoken, place) if item.index == EXTRA else REPETITION
        for place, item in enumerate(spoken)
    ]
    for place, item in enumerate(spoken):
        if item.index != EXTRA and (item.said or item.right):
            tries[item.index].append(place)
        elif item.index != EXTRA:
            kinds[place] = NOISE  # the search put a word here, but nothing was heard
    reached = max((item.index for item in spoken), default=EXTRA)
    verdicts = []
    for index in range(len(words)):
        if not tries[index]:
            verdicts.append(Verdict(OMITTED if index <= reached else NOT_REACHED))
            continue
        first = tries[index][0]
        place = next((place for place in tries[index] if spoken[place].right), first)
        for wrong in tries[index][: tries[index].index(place)]:
            kinds[wrong] = TRY
        kinds[place] = WORD
        if not spoken[place].right:
            verdicts.append(Verdict(MISREAD, place))
            continue
        after_try = place > 0 and kinds[place - 1] == TRY and spoken[place - 1].index == EXTRA
        slip = first if first < place else place - 1 if after_try else None
        since = (
            slip if slip is not None else next((p for p in range(place - 1, -1, -1) if spoken[p].form), place)
        )
        if spoken[place].start - spoken[since].end > ALLOWED_SECONDS:
            verdicts.append(Verdict(MISREAD, place, late=True))
        else:
            verdicts.append(Verdict(CORRECT if slip is None else SELF_CORRECTED, place))
    return verdicts, kinds


def _kind_of_extra(spoken: Sequence[Spoken], place: int) -> str:
    said = spoken[place].said.replace(" ", "")
    before = next((spoken[p].form for p in range(place - 1, -1, -1) if spoken[p].form), "")
    after = next((spoken[p].form for p in range(place + 1, len(spoken)) if spoken[p].form), "")
    if len(said) < 2 and said not in ("a", "i"):
        return NOISE
    if after.startswith(said) or max(likeness(said, before), likeness(said, after)) > 0.85:
        return REPETITION  # a false start is one too
    if likeness(said, after) >= max(RESEMBLES, likeness(said, before)):
        return TRY
    return REPETITION if likeness(said, before) >= RESEMBLES else INSERTION
