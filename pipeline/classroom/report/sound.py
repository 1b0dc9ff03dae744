"""Copies of the recordings that any browser plays. They lie beside the page, so a mailed page carries no voice."""

import io
from pathlib import Path

import av

from orfkit.cache.records import SAMPLE_RATE
from orfkit.pipeline.audio import decode

BIT_RATE = 40_000  # constant, so that a browser can seek to a word exactly


def write_sound(source: Path, segment: tuple[float, float], target: Path) -> bool:
    """False if the recording is no longer there to copy."""
    try:
        samples = decode.load(source, *segment)
    except (OSError, decode.UnusableAudio):
        return False
    samples *= 0.9 / abs(samples).max()
    frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    target.parent.mkdir(exist_ok=True)
    encoded = io.BytesIO()  # FFmpeg would report a full disk as a traceback from its callback.
    with av.open(encoded, "w", format="mp3") as container:
        stream = container.add_stream(
            "mp3", rate=SAMPLE_RATE, layout="mono", options={"compression_level": "7"}
        )
        stream.bit_rate = BIT_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    target.write_bytes(encoded.getvalue())
    return True
