"""Made-up recognitions of a reading, where every answer is known by hand."""

import string

import numpy as np

from orfkit.cache import Contour

VOCABULARY = ("<pad>", "|", *string.ascii_uppercase)
TEXT = "The small frog sleeps all day. At night he sings very loudly, and my brother wants to catch him."
READ = "the small frog sleeps all day at night he sings very loudly and my brother wants to catch him"


def perform(said):
    """Contours and word times for a reading. A number is seconds of silence; a letter takes 80 ms."""
    frames, loud, timed = [0] * 15, [False] * 15, []
    for word in said.split():
        if word[0].isdigit():
            frames += [0] * round(float(word) * 50)
        else:
            start = len(frames) / 50
            frames += [column for letter in word for column in (0, VOCABULARY.index(letter.upper()), 0, 0)]
            frames[-1] = 1
            timed.append((word, start, len(frames) / 50))
        loud += [not word[0].isdigit()] * (len(frames) - len(loud))
    frames, loud = frames + [0] * 15, np.repeat(loud + [False] * 15, 2)[:, None]
    log_probs = np.where(np.eye(len(VOCABULARY))[frames], 0, -14).astype(np.float32)
    contours = {
        "log_probs": Contour(log_probs, VOCABULARY, 0.01, 0.02),
        "pitch": Contour(np.where(loud, 200, np.nan), ("hz",), 0.005, 0.01),
        "intensity": Contour(np.where(loud, 70.0, 25), ("db",), 0.005, 0.01),
        "bands": Contour(np.where(loud, [60.0] * 4, 15), ("band1", "band2", "band3", "band4"), 0.005, 0.01),
    }
    return contours, tuple(timed)


def errors(reading):
    return {
        str(w): str(s)
        for w, s in zip(reading.words["word"], reading.words["status"], strict=True)
        if s != "correct"
    }
