"""The clock: which part of a reading counts towards its words correct per minute (WCPM).

The norms, DIBELS and EGRA all time one minute from the child's first attempt at the passage. The cache holds
the whole reading, so another limit needs no new extraction.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.counting import FIRST_LINE, MINUTE
from orfkit.pipeline.reading.following.spoken import EXTRA

NO_LIMIT = math.inf
LAST_TENTH = 0.9  # Where the last tenth of the passage, or of the time limit, begins.
STOPPED_SECONDS = 5.0  # A child who does not read for this long has stopped.
# A restart goes back to one of this many opening words, and then reads this many words in order.
OPENING_WORDS = 3
MIN_RESTART = 6  # Going back over fewer words than this is only a repetition.

CUT_SHORT = "cut short: the recording ends while the child is still reading"
STARTED_AGAIN = "started again from the top, and the clock ran on"
VERY_LITTLE = "read very little"


@dataclass(frozen=True)
class TimedReading:
    """The part of a reading that the clock counts."""

    # Like `FeatureCache.words`, but words read after the time limit are marked as not reached.
    words: pd.DataFrame
    spoken: pd.DataFrame  # The rows of `FeatureCache.spoken` that fall within the time.
    seconds: float  # The time that counted.
    finished: bool  # Whether the child reached the end of the passage in time.
    limit: float  # The time that was allowed.
    stopped: bool  # Whether the child gave up with time to spare.
    cut_short: bool  # Whether the recording ends while the child is still reading.
    barely_read: bool  # Whether the child stopped too soon for a fluency score to mean anything.
    listen: tuple[str, ...]  # Reasons why a person should listen to the recording.

    @property
    def has_norms(self) -> bool:
        """Whether the WCPM can be compared with one-minute norms."""
        return self.limit == MINUTE and not self.cut_short

    @property
    def time_remaining(self) -> float:
        """EGRA's seconds left on the clock: 0 unless the child finished, and NaN if they cannot be known."""
        if self.limit == NO_LIMIT or self.cut_short:
            return math.nan
        return max(0, self.limit - self.seconds) if self.finished else 0

    @property
    def counts(self) -> dict[str, float]:
        """WCPM and the other accuracy measures, by name."""
        return counting.tally(self.words["status"], self.words["late"], self.spoken["kind"], self.seconds)


def parse_limit(seconds: float | str) -> float:
    """Return the value of --seconds as a number. "all" gives `NO_LIMIT`."""
    text = str(seconds).strip().lower()
    if text == "all":
        return NO_LIMIT
    try:
        limit = float(text)
    except ValueError:
        limit = math.nan
    if not 1 <= limit < math.inf:
        raise OrfkitError(f"--seconds {seconds}: give a number of seconds from 1 up, or all.")
    return limit


def time_cached_reading(cache: FeatureCache, id: str, limit: float) -> TimedReading | None:
    """Apply the clock to one recording of a cache. Returns None if it was not compared with a passage."""
    words = cache.words(id)
    if words.empty:
        return None
    return time_reading(words, cache.spoken(id), cache.recording_end(id), limit)


def time_reading(
    words: pd.DataFrame, spoken: pd.DataFrame, recording_end: float, limit: float, began: float | None = None
) -> TimedReading:
    """Apply the clock to a reading's tables of passage words and of spoken items.

    `recording_end` is in the same seconds as the tables' times, and `limit` is the time allowed. The clock starts at
    `began`, which by default is the first spoken item.
    """
    length = int((words["status"] != counting.OPTIONAL).sum())
    if spoken.empty:
        seconds = MINUTE if limit == NO_LIMIT else limit
        remark = f"{VERY_LITTLE}: no word of the passage was heard"
        return TimedReading(words, spoken, seconds, False, limit, True, False, True, (remark,))

    if began is None:
        began = float(spoken["start"].iloc[0])
    first_reading = spoken.iloc[: _second_reading_starts(spoken["index"].tolist(), len(words))]
    in_time = first_reading[first_reading["end"] <= began + limit + 1e-6]
    if len(in_time) < len(spoken):
        words = words_marked_so_far(words, spoken, len(in_time))
    attempted = words[~words["status"].isin(counting.UNCOUNTED)]
    last_word_end = float(np.nanmax([began, *words["end"]]))
    last_heard = float(np.max([began, *in_time["end"]]))
    recorded = min(limit, recording_end - began)

    later = first_reading.iloc[len(in_time) :]
    went_on = later[later["index"] > max(attempted.index, default=EXTRA)]
    still_reading = len(went_on) > 0 and went_on["start"].iloc[0] - last_heard < STOPPED_SECONDS
    finished = len(attempted) > LAST_TENTH * length and not still_reading
    very_little = len(attempted) <= FIRST_LINE <= length - len(attempted)
    fell_silent = began + recorded - last_heard >= STOPPED_SECONDS
    stopped = not finished and went_on.empty and (very_little or fell_silent)
    cut_short = not (finished or stopped) and recorded < LAST_TENTH * limit

    if finished:
        seconds = last_word_end - began
        in_time = in_time[in_time["start"] < last_word_end]
        words = words.assign(status=words["status"].replace(counting.NOT_REACHED, counting.OMITTED))
    elif limit == NO_LIMIT:
        seconds = counting.whole_reading_seconds(words["status"], last_heard - began)
    elif stopped:
        seconds = limit
    else:
        seconds = recorded

    listen = []
    if stopped:
        last_word = "".join(attempted["word"].tail(1))
        place = f"stopped after word {len(attempted)} of {length} (“{last_word}”)"
        listen.append(f"{VERY_LITTLE}: {place}" if very_little else place)
    elif very_little:
        listen.append(VERY_LITTLE)
    if cut_short:
        listen.append(CUT_SHORT)
    if _find_restart(in_time["index"].tolist()) is not None:
        listen.append(STARTED_AGAIN)
    stopped_soon = stopped and last_heard - began < min(limit, MINUTE) / 2
    words_heard = words["start"].count()
    barely_read = stopped_soon or words_heard <= FIRST_LINE <= length - words_heard
    return TimedReading(
        words, in_time, seconds, finished, limit, stopped, cut_short, barely_read, tuple(listen)
    )


def _find_restart(indices: list[int], after: int = 0) -> int | None:
    """Return where the child first starts again from the top, at position `after` or later.

    `indices` has the passage word that each spoken item attempted.
    """
    attempts = [(position, index) for position, index in enumerate(indices) if index != EXTRA]
    furthest = EXTRA
    for number, (position, index) in enumerate(attempts):
        run = [later for _, later in attempts[number : number + OPENING_WORDS]]
        goes_back = position >= after and index < OPENING_WORDS and furthest - index >= MIN_RESTART - 1
        if goes_back and run == list(range(index, index + OPENING_WORDS)):
            return position
        furthest = max(furthest, index)
    return None


def _second_reading_starts(indices: list[int], length: int) -> int:
    """Return the position at which a child who has finished goes back, or the number of items if never."""
    seen: set[int] = set()
    for finish, index in enumerate(indices):
        seen.add(index)
        # A passage may end with the words that it begins with, so reaching the last words counts as finishing only
        # after most of the others have been attempted.
        if index + 1 > LAST_TENTH * length and len(seen) > length / 2:
            far_back = (p for p in range(finish, len(indices)) if EXTRA < indices[p] < index - FIRST_LINE)
            return min(next(far_back, len(indices)), _find_restart(indices, finish) or len(indices))
    return len(indices)


def words_marked_so_far(words: pd.DataFrame, spoken: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the words' marks as an examiner would have had them after the first `count` spoken items."""
    heard = spoken.iloc[:count]
    counted = heard["index"][heard["kind"] == counting.WORD]
    unsettled = ~words.index.isin(counted) & (words["status"] != counting.OPTIONAL)
    reached = words.index <= max(heard["index"], default=EXTRA)
    unsettled &= ~(reached & words["told"])
    words = words.copy()
    words.loc[unsettled, ["start", "end", "confidence", "pause_after"]] = np.nan
    words.loc[unsettled, ["said", "late", "told"]] = "", False, False
    words.loc[unsettled, "status"] = np.where(reached, counting.OMITTED, counting.NOT_REACHED)[unsettled]
    # A wrong attempt counts as a misreading if it was corrected only after those items.
    tries = heard[(heard["kind"] == counting.TRY) & heard["index"].isin(words.index[unsettled])]
    tries = tries.drop_duplicates("index").set_index("index")
    words.loc[tries.index, ["said", "start", "end"]] = tries[["said", "start", "end"]]
    words.loc[tries.index, "status"] = counting.MISREAD
    return words
