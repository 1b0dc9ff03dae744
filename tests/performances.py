"""Made-up recognitions of a reading, where every answer is known by hand."""

import string

import numpy as np

from orfkit.cache import Contour

VOCABULARY = ("<pad>", "|", *string.ascii_uppercase)
TEXT = "The small frog sleeps all day. At night he sings very loudly, and my brother wants to catch him."
READ = "the small frog sleeps all day at night he sings very loudly and my brother wants to catch him"
# Each speaker's level in dB, pitch in Hz, and place in the space of voice embeddings.
VOICES = {"child:": (70, 200, 0), "teacher:": (72, 130, 5), "neighbour:": (50, 210, -3)}


def perform(said):
    """Contours and word times for a reading. A number is seconds of silence; a letter takes 80 ms.

    A key of `VOICES` changes the speaker.
    """
    silence, voice = (25, np.nan, 0), VOICES["child:"]
    frames, sounds, timed = [0] * 15, [silence] * 15, []
    for word in said.split():
        if word in VOICES:
            voice = VOICES[word]
        elif word[0].isdigit():
            frames += [0] * round(float(word) * 50)
        else:
            start = len(frames) / 50
            frames += [column for letter in word for column in (0, VOCABULARY.index(letter.upper()), 0, 0)]
            frames[-1] = 1
            timed.append((word, start, len(frames) / 50))
        sounds += [silence if word[0].isdigit() else voice] * (len(frames) - len(sounds))
    frames += [0] * 15
    level, pitch, place = np.repeat(sounds + [silence] * 15, 2, axis=0).T[:, :, None]
    embedding = place + np.random.default_rng(0).normal(0, 5, (len(place), 24))
    log_probs = np.where(np.eye(len(VOCABULARY))[frames], 0, -14).astype(np.float32)
    contours = {
        "log_probs": Contour(log_probs, VOCABULARY, 0.01, 0.02),
        "voice": Contour(embedding, tuple(map(str, range(24))), 0.005, 0.01),
        "pitch": Contour(pitch, ("hz",), 0.005, 0.01),
        "intensity": Contour(level, ("db",), 0.005, 0.01),
        "bands": Contour(np.tile(level - 10, 4), ("band1", "band2", "band3", "band4"), 0.005, 0.01),
    }
    return contours, tuple(timed)


def errors(reading):
    return {
        str(w): str(s)
        for w, s in zip(reading.words["word"], reading.words["status"], strict=True)
        if s != "correct"
    }
