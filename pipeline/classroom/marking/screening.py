"""Finding the recordings that can have no score, because they hold no speech or not the passage."""

import numpy as np

from orfkit.cache import FeatureCache
from orfkit.pipeline.reading.following.phones import cached_recognition
from orfkit.pipeline.reading.following.viterbi import BLANK, FIRST_TOKEN
from orfkit.pipeline.reading.problems import NO_TIMES
from orfkit.pipeline.reading.text.lexicon import is_word

NO_SPEECH = "no speech: only noise was heard; check the microphone and record it again"

# This many real words of three letters or more show that there is speech, since noise does not decode to them.
MIN_REAL_WORDS = 3
# The recogniser heard nothing if it decoded nothing and its mean probability of the CTC blank is above this.
BLANK_PROBABILITY = 0.9
MIN_VOICED_SECONDS = 0.1
# A voice's loud and quiet moments differ by at least this much. A fan or a hum is steadier.
MIN_LOUDNESS_RANGE_DB = 8
# The median pitch change between frames, in semitones. A voice never holds its pitch as a beep or a note does.
MIN_PITCH_STEP = 0.04


def find_problem(cache: FeatureCache, id: str) -> str:
    """Return why a recording can have neither a score nor a WCPM, or "" if it can."""
    recognised = cached_recognition(cache, id)
    hears_nothing = (
        recognised is not None
        and recognised.best.max() < FIRST_TOKEN
        and np.exp(recognised.log_probs[:, BLANK]).mean() > BLANK_PROBABILITY
    )
    if hears_nothing or not _sounds_like_a_voice(cache, id):
        heard = recognised.spell(0, len(recognised.best)) if recognised else ""
        if sum(len(word) > 2 and is_word(word) for word in heard.split()) < MIN_REAL_WORDS:
            return NO_SPEECH
    problem = cache.problems.get(id, "")
    return "" if problem == NO_TIMES else problem


def _sounds_like_a_voice(cache: FeatureCache, id: str) -> bool:
    pitch, loudness = cache.contour(id, "pitch"), cache.contour(id, "intensity")["db"]
    steps = np.abs(np.diff(12 * np.log2(pitch["hz"])))
    steps = steps[np.isfinite(steps)]
    return bool(
        len(steps) * pitch.shift >= MIN_VOICED_SECONDS
        and np.median(steps) >= MIN_PITCH_STEP
        and loudness.max() - np.percentile(loudness, 10) >= MIN_LOUDNESS_RANGE_DB
    )
