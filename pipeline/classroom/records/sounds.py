"""Compact copies of the recordings, as MP3, which any browser can play."""

import io
from pathlib import Path

import av

from orfkit.cache.files import publish, temporary_file
from orfkit.cache.records import SAMPLE_RATE
from orfkit.pipeline.audio import decode

BIT_RATE = 40_000  # A constant bit rate lets a browser seek to a word exactly.


def write_sound(source: Path, segment: tuple[float, float], target: Path) -> bool:
    """Write a segment of `source` to `target` as an MP3. Return False if the recording can no longer be read."""
    try:
        samples = decode.load(source, *segment)
    except (OSError, decode.UnusableAudio):
        return False
    samples *= 0.9 / abs(samples).max()
    frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    target.parent.mkdir(mode=0o700, exist_ok=True)
    # Encode in memory, because FFmpeg would report a full disk as a traceback from its callback.
    encoded = io.BytesIO()
    with av.open(encoded, "w", format="mp3") as container:
        stream = container.add_stream(
            "mp3", rate=SAMPLE_RATE, layout="mono", options={"compression_level": "7"}
        )
        stream.bit_rate = BIT_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with temporary_file(target.parent) as temporary:
        temporary.touch(0o600)
        temporary.write_bytes(encoded.getvalue())
        publish(temporary, target)
    return True
