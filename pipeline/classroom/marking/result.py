"""The counts, interval and remarks of one reading. `score`, `serve` and `report` all take them from here."""

from dataclasses import dataclass, field

from orfkit.pipeline.classroom.benchmarks import Benchmarks
from orfkit.pipeline.classroom.marking.corrections import Corrections, time_corrected
from orfkit.pipeline.classroom.marking.hearing import Hearing, Score
from orfkit.pipeline.reading.clock import TimedReading
from orfkit.pipeline.reading.counting import FIRST_LINE
from orfkit.pipeline.reading.uncertainty import wcpm_interval

TOO_LITTLE = "read too little to rate the fluency; the WCPM holds"
HARD_TO_FOLLOW = "many words were not recognised"
TOO_QUICK = "unusually quick"
TOO_NOISY = "too much noise"
SECOND_VOICE = "a second voice reads words of the passage"
UNSURE = "the count is unsure"

# A teacher is asked to listen to a reading below this percent correct, or above this WCPM.
LOW_ACCURACY = 70
HIGH_WCPM = 260
MIN_SIGNAL_TO_NOISE = 10  # In dB, as the measure `signal_to_noise` has it.
FAR_OFF_WCPM, FAR_OFF_SHARE = 10, 0.1  # A count is unsure if its interval reaches further than both of these.


@dataclass(frozen=True)
class Result:
    """What is reported of one reading."""

    problem: str = ""  # Why it gets no score, if it gets none.
    scores: dict[str, Score] = field(default_factory=dict)
    timed: TimedReading | None = None  # None if there is no WCPM.
    counts: dict[str, float] = field(default_factory=dict)  # WCPM, its interval, the miscues and the times.
    listen: str = ""  # Why a teacher should listen to it, if there is a reason.

    def category(self, benchmarks: Benchmarks, grade: str, season: str) -> str:
        """Return the WCPM's category, or "" if it has no benchmark or the recording was cut short."""
        if self.timed is None or self.timed.cut_short:
            return ""
        benchmark = benchmarks.find(grade, season, self.timed.limit)
        return benchmark.names[benchmark.band(self.counts["wcpm"])] if benchmark else ""


def count_reading(hearing: Hearing, limit: float, corrections: Corrections | None = None) -> Result:
    """Return the result of a reading within `limit` seconds."""
    if not hearing.words.get("word"):
        return Result(hearing.problem, hearing.scores)
    timed = time_corrected(hearing, limit, corrections or Corrections())
    low, high = wcpm_interval(timed, hearing.signal_to_noise)
    counts = timed.counts | {"wcpm_low": low, "wcpm_high": high}
    counts |= {"seconds": timed.seconds, "time_remaining": timed.time_remaining}
    listen = list(timed.listen)
    far_off = max(FAR_OFF_WCPM, FAR_OFF_SHARE * counts["wcpm"])
    if hearing.signal_to_noise < MIN_SIGNAL_TO_NOISE:
        listen.append(TOO_NOISY)
    elif counts["percent_correct"] < LOW_ACCURACY:
        listen.append(HARD_TO_FOLLOW)
    elif len(timed.words) > FIRST_LINE and (high - low) / 2 > far_off:
        listen.append(UNSURE)
    if hearing.second_voice:
        listen.append(SECOND_VOICE)
    if counts["wcpm"] > HIGH_WCPM and timed.seconds > 5:
        listen.append(TOO_QUICK)
    rounded = {name: round(float(value), 1) for name, value in counts.items()}
    if timed.barely_read:
        return Result(TOO_LITTLE, {}, timed, rounded, "; ".join(listen))
    return Result("", hearing.scores, timed, rounded, "; ".join(listen))
