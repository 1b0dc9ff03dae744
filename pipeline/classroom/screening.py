"""Which recordings get no score, and which a teacher should listen to."""

from dataclasses import dataclass

import numpy as np

from orfkit.cache import FeatureCache
from orfkit.pipeline.reading.clock import TimedReading
from orfkit.pipeline.reading.counting import FIRST_LINE
from orfkit.pipeline.reading.following.phones import cached_recognition
from orfkit.pipeline.reading.following.viterbi import BLANK
from orfkit.pipeline.reading.measures import room
from orfkit.pipeline.reading.read_along import NO_TIMES
from orfkit.pipeline.reading.text.lexicon import is_word
from orfkit.pipeline.reading.uncertainty import wcpm_interval

NO_SPEECH = "no speech: only noise was heard; check the microphone and record it again"
TOO_LITTLE = "read too little to rate the fluency; the WCPM holds"
HARD_TO_FOLLOW = "many words were not recognised"
TOO_QUICK = "unusually quick"
TOO_NOISY = "too much noise"
SECOND_VOICE = "a second voice reads words of the passage"
UNSURE = "the count is unsure"

# This many real words of three letters or more show that there is speech, since noise does not decode to them.
MIN_REAL_WORDS = 3
# The recogniser heard nothing if it decoded nothing and its mean probability of the CTC blank is above this.
BLANK_PROBABILITY = 0.9
MIN_VOICED_SECONDS = 0.1
# A voice's loud and quiet moments differ by at least this much. A fan or a hum is steadier.
MIN_LOUDNESS_RANGE_DB = 8
# The median pitch change between frames, in semitones. A voice never holds its pitch as a beep or a note does.
MIN_PITCH_STEP = 0.04
# A teacher is asked to listen to a reading below this percent correct, or above this WCPM.
LOW_ACCURACY = 70
HIGH_WCPM = 260
MIN_SIGNAL_TO_NOISE = 10  # In dB, as the measure `signal_to_noise` has it.
OTHER_VOICE_WORDS = 3  # Fewer words of the passage than this turn up in any talk.
FAR_OFF_WCPM, FAR_OFF_SHARE = 10, 0.1  # A count is unsure if its interval reaches further than both of these.


@dataclass(frozen=True)
class Finding:
    """The result of screening one recording."""

    problem: str = ""  # Why the recording gets no score, if it gets none.
    listen: str = ""  # Why a teacher should listen to it, if there is a reason.
    counted: bool = True  # Whether the WCPM and the miscue counts are valid.


def screen(cache: FeatureCache, id: str, reading: TimedReading | None) -> Finding:
    """Check one recording for problems. `reading` is None if the recording was not compared with a passage."""
    recognised = cached_recognition(cache, id)
    heard = recognised.spell(0, len(recognised.best)) if recognised else None
    real_words = sum(len(word) > 2 and is_word(word) for word in (heard or "").split())
    hears_nothing = (
        recognised and not heard and np.exp(recognised.log_probs[:, BLANK]).mean() > BLANK_PROBABILITY
    )
    if real_words < MIN_REAL_WORDS and (hears_nothing or not _sounds_like_a_voice(cache, id)):
        return Finding(NO_SPEECH, counted=False)
    problem = cache.problems.get(id, "")
    if problem and problem != NO_TIMES:
        return Finding(problem, counted=False)
    if reading is None:
        return Finding()
    counts = reading.counts
    listen = list(reading.listen)
    measures = {name: cache.measures[name][id] for name in room.NAMES}
    low, high = wcpm_interval(reading, measures["signal_to_noise"])
    if measures["signal_to_noise"] < MIN_SIGNAL_TO_NOISE:
        listen.append(TOO_NOISY)
    elif counts["percent_correct"] < LOW_ACCURACY:
        listen.append(HARD_TO_FOLLOW)
    elif len(reading.words) > FIRST_LINE and (high - low) / 2 > max(
        FAR_OFF_WCPM, FAR_OFF_SHARE * counts["wcpm"]
    ):
        listen.append(UNSURE)
    if measures["words_told"] or measures["other_voice_words"] >= OTHER_VOICE_WORDS:
        listen.append(SECOND_VOICE)
    if counts["wcpm"] > HIGH_WCPM and reading.seconds > 5:
        listen.append(TOO_QUICK)
    return Finding(TOO_LITTLE if reading.barely_read else "", "; ".join(listen))


def _sounds_like_a_voice(cache: FeatureCache, id: str) -> bool:
    pitch, loudness = cache.contour(id, "pitch"), cache.contour(id, "intensity")["db"]
    steps = np.abs(np.diff(12 * np.log2(pitch["hz"])))
    steps = steps[np.isfinite(steps)]
    return bool(
        len(steps) * pitch.shift >= MIN_VOICED_SECONDS
        and np.median(steps) >= MIN_PITCH_STEP
        and loudness.max() - np.percentile(loudness, 10) >= MIN_LOUDNESS_RANGE_DB
    )
