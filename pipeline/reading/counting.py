"""Marking each word as correct, misread or omitted, following DIBELS and NAEP practice."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken, similarity
from orfkit.pipeline.reading.text.passage import Word

CORRECT = "correct"
SELF_CORRECTED = "self-corrected"
MISREAD = "misread"
OMITTED = "omitted"
NOT_REACHED = "not-reached"
OPTIONAL = "optional"  # Doubtful text, such as a subheading, that the child did not read. It is not counted.
READ_RIGHT = (CORRECT, SELF_CORRECTED)
UNCOUNTED = (NOT_REACHED, OPTIONAL)
# The kinds of spoken item. `WORD` is the attempt that counts for a passage word, and `TRY` is a wrong attempt that
# was then corrected.
WORD, TRY, REPETITION, INSERTION, NOISE = "word", "try", "repetition", "insertion", "noise"
ALLOWED_SECONDS = 3.0  # The time allowed to say the next word, or to correct a wrong attempt.
MIN_SIMILARITY = 0.5  # An extra item resembles a neighbouring word if their `similarity` is at least this.
FIRST_LINE = 10  # The number of words in a typical line.
MINUTE = 60.0


@dataclass(frozen=True)
class Verdict:
    """How one word of the passage was read."""

    status: str
    place: int | None = None  # The position, among the spoken items, of the attempt that counts.
    late: bool = False  # Whether the word counts as misread only because it took too long.
    told: bool = False  # Whether it counts as misread because someone else gave it to the reader.


def count(
    spoken: Sequence[Spoken], words: Sequence[Word], told: Mapping[int, float]
) -> tuple[list[Verdict], list[str]]:
    """Return a verdict on each passage word, and the kind of each spoken item.

    `told` has the time at which each word that was given to the reader ended, by its index.
    """
    tries: dict[int, list[int]] = defaultdict(list)
    kinds = [
        _kind_of_extra(spoken, place) if item.index == EXTRA else REPETITION
        for place, item in enumerate(spoken)
    ]
    for place, item in enumerate(spoken):
        if item.index != EXTRA and (item.said or item.right):
            tries[item.index].append(place)
        elif item.index != EXTRA:
            kinds[place] = NOISE  # The alignment put a word here, but nothing was heard.
    reached = max((item.index for item in spoken), default=EXTRA)
    verdicts = []
    for index in range(len(words)):
        if not tries[index] and index in told:
            verdicts.append(Verdict(MISREAD, told=True))
            continue
        if not tries[index]:
            verdicts.append(Verdict(OMITTED if index <= reached else NOT_REACHED))
            continue
        first = tries[index][0]
        place = next((place for place in tries[index] if spoken[place].right), first)
        for wrong in tries[index][: tries[index].index(place)]:
            kinds[wrong] = TRY
        kinds[place] = WORD
        if not spoken[place].right or index in told:
            verdicts.append(Verdict(MISREAD, place, told=index in told))
            continue
        after_try = place > 0 and kinds[place - 1] == TRY and spoken[place - 1].index == EXTRA
        # The time allowed runs from the wrong attempt if there was one, and otherwise from the previous word.
        if first < place:
            status, timed_from = SELF_CORRECTED, first
        elif after_try:
            status, timed_from = SELF_CORRECTED, place - 1
        else:
            status = CORRECT
            timed_from = next((p for p in range(place - 1, -1, -1) if spoken[p].form), place)
        waited = spoken[place].start - max(spoken[timed_from].end, told.get(index - 1, 0))
        # Each word that was missed on the way has its own allowance, so that one error never causes a second.
        missed = 0 if spoken[timed_from].index == EXTRA else max(0, index - spoken[timed_from].index - 1)
        if waited > ALLOWED_SECONDS * (1 + missed):
            verdicts.append(Verdict(MISREAD, place, late=True))
        else:
            verdicts.append(Verdict(status, place))
    return verdicts, kinds


def tally(
    statuses: Iterable[str], late: Iterable[bool], kinds: Iterable[str], seconds: float
) -> dict[str, float]:
    """Return the accuracy measures, from each word's status and lateness and each spoken item's kind."""
    status, kind = Counter(statuses), Counter(kinds)
    correct = status[CORRECT] + status[SELF_CORRECTED]
    attempted = correct + status[MISREAD] + status[OMITTED]
    miscues = attempted - correct + kind[INSERTION]
    return {
        "wcpm": MINUTE * correct / seconds if correct else 0,
        "percent_correct": 100 * correct / attempted if attempted else math.nan,
        "percent_miscue": 100 * miscues / attempted if attempted else math.nan,
        "words_attempted": attempted,
        "words_correct": correct,
        "misread": status[MISREAD],
        "omitted": status[OMITTED],
        "hesitations": sum(late),
        "self_corrections": status[SELF_CORRECTED],
        "repetitions": kind[REPETITION],
        "insertions": kind[INSERTION],
        "not_reached": status[NOT_REACHED],
    }


def whole_reading_seconds(statuses: Iterable[str], first_to_last: float) -> float:
    """Return the duration of a reading with no time limit, given the seconds from its first word to its last.

    A child who gives up in the first line is timed over at least a minute. Otherwise two quick words followed by
    silence could score 200 words a minute.
    """
    status = Counter(statuses)
    attempted = status.total() - status[NOT_REACHED] - status[OPTIONAL]
    if attempted < FIRST_LINE <= status[NOT_REACHED]:
        return max(first_to_last, MINUTE)
    return first_to_last


def _kind_of_extra(spoken: Sequence[Spoken], place: int) -> str:
    """Classify an item that matches no passage word, by comparing it with the words attempted on either side."""
    said = spoken[place].said.replace(" ", "")
    before = next((spoken[p].form for p in range(place - 1, -1, -1) if spoken[p].form), "")
    after = next((spoken[p].form for p in range(place + 1, len(spoken)) if spoken[p].form), "")
    if len(said) < 2 and said not in ("a", "i"):
        return NOISE
    if after.startswith(said) or max(similarity(said, before), similarity(said, after)) > 0.85:
        return REPETITION  # A false start also counts as a repetition.
    if similarity(said, after) >= max(MIN_SIMILARITY, similarity(said, before)):
        return TRY
    return REPETITION if similarity(said, before) >= MIN_SIMILARITY else INSERTION
