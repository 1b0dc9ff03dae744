"""Which recordings get no score, and which a teacher should listen to."""

from dataclasses import dataclass

import numpy as np

from orfkit.cache import FeatureCache
from orfkit.pipeline.reading.clock import TimedReading
from orfkit.pipeline.reading.following.letters import cached_letters
from orfkit.pipeline.reading.following.viterbi import BLANK
from orfkit.pipeline.reading.read_along import NO_TIMES
from orfkit.pipeline.reading.text.lexicon import is_word

NO_SPEECH = "no speech: only noise was heard; check the microphone and record it again"
TOO_LITTLE = "read too little to rate the fluency; the WCPM holds"
HARD_TO_FOLLOW, TOO_QUICK = "many words were not recognised", "unusually quick"

PLAIN_WORDS = 3  # of three letters or more, which noise does not spell
SURE = 0.9  # the recogniser's mean probability that there is no letter
VOICED_SECONDS = 0.1
SWELL = 8  # dB between a voice's loud and quiet moments; a fan or a hum is steadier
GLIDE = 0.04  # semitones a step, at the median: a voice never holds its pitch as a beep or a note does
LOW_ACCURACY, HIGH_WCPM = 70, 260


@dataclass(frozen=True)
class Finding:
    problem: str = ""  # why there is no score
    listen: str = ""
    counted: bool = True  # whether WCPM and the miscues hold


def screen(cache: FeatureCache, id: str, reading: TimedReading | None) -> Finding:
    letters = cached_letters(cache, id)
    heard = letters.spell(0, len(letters.best)) if letters else None
    plain = sum(len(word) > 2 and is_word(word) for word in (heard or "").split())
    hears_nothing = letters and not heard and np.exp(letters.log_probs[:, BLANK]).mean() > SURE
    if plain < PLAIN_WORDS and (hears_nothing or not _sounds_like_a_voice(cache, id)):
        return Finding(NO_SPEECH, counted=False)
    if (problem := cache.problems.get(id, "")) and problem != NO_TIMES:
        return Finding(problem, counted=False)
    if reading is None:
        return Finding()
    counts, listen = reading.counts, list(reading.listen)
    if counts["percent_correct"] < LOW_ACCURACY:
        listen.append(HARD_TO_FOLLOW)
    if counts["wcpm"] > HIGH_WCPM and reading.seconds > 5:
        listen.append(TOO_QUICK)
    return Finding(TOO_LITTLE if reading.barely_read else "", "; ".join(listen))


def _sounds_like_a_voice(cache: FeatureCache, id: str) -> bool:
    pitch, loudness = cache.contour(id, "pitch"), cache.contour(id, "intensity")["db"]
    steps = np.abs(np.diff(12 * np.log2(pitch["hz"])))
    steps = steps[np.isfinite(steps)]
    return bool(
        len(steps) * pitch.shift >= VOICED_SECONDS
        and np.median(steps) >= GLIDE
        and loudness.max() - np.percentile(loudness, 10) >= SWELL
    )
