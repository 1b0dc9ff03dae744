"""Real audio files and manifests for tests, cut from the bundled sample."""

import csv
import functools
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import soundfile

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.pipeline.audio import decode
from orfkit.pipeline.paths import SAMPLE

RATE = 16_000
ORFKIT = str(Path(sys.executable).with_name("orfkit"))


@functools.cache
def _reading(number):
    return decode.load(sorted((SAMPLE.parent / "audio").iterdir())[number % 48])


def speech(number=0, seconds=3.0):
    """From the first word of one of the sample's readings."""
    return _reading(number)[RATE // 2 :][: int(seconds * RATE)].copy()


def write_wav(path, samples, rate=RATE, subtype="PCM_16"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype, format="WAV")
    return Path(path)


def encode(path, samples, codec, rate=48_000, **container_options):
    with av.open(str(path), "w", **container_options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        stream.bit_rate = 64_000
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return Path(path)


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return Path(path)


def edit_rows(path, change, to=None):
    """Merge `change(number, row)` into each row."""
    return write_rows(to or path, [row | change(i, row) for i, row in enumerate(read_rows(path))])


def write_corpus(folder, speakers=2, each=2, seconds=1.0):
    """The rating is how little hum a recording has, which even a random encoder can tell."""
    random, rows = np.random.default_rng(0), []
    for number in range(speakers * each):
        samples, rating = speech(number, seconds + number / 1000), random.uniform(0, 10)
        hum = np.sin(2 * np.pi * 3000 * np.arange(len(samples)) / RATE) * samples.std() * (10 - rating) / 3
        write_wav(folder / f"audio/{number:04}.wav", (samples + hum) / 2)
        rows.append(
            {"id": f"{number:04}", "file": f"audio/{number:04}.wav", "speaker": f"s{number // each:02}"}
            | {"age": 6 + number // each % 3, "fluency_1": round(rating), "fluency_2": round(0.8 * rating)}
        )
    return write_rows(folder / "ratings.csv", rows)


def wait_until(condition, seconds=180, pause=0.005):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)


def assert_same_cache(folder, expected):
    """Whole, tidy and with the same contents, but for the rounding that another batch gives."""
    ours, theirs = FeatureCache(folder), FeatureCache(expected)
    assert ours.ids == theirs.ids and ours.functionals.equals(theirs.functionals)
    np.testing.assert_allclose(ours.pooled(2), theirs.pooled(2), atol=1e-3)
    np.testing.assert_allclose(ours.measures["pitch_mean"], theirs.measures["pitch_mean"], atol=0.5)
    for id in ours.ids:
        np.testing.assert_allclose(ours.frames(id, 1), theirs.frames(id, 1), atol=0.1)
    assert pipeline.info(cache=folder, verify=True) and not list(Path(folder).rglob("*.tmp"))


def orfkit(*arguments, prefix=(), **options):
    return subprocess.run([*prefix, ORFKIT, *map(str, arguments)], capture_output=True, text=True, **options)
