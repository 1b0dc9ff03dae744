"""Decoding a file to mono samples at 16 kHz, or explaining why it cannot be used."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from orfkit.cache import OrfkitError
from orfkit.cache.records import SAMPLE_RATE, Floats

MIN_SECONDS = 0.25
MAX_MINUTES = 60
# A recording is silent if its loudest tenth of a second is below this: −80 dBFS, or three steps of 16-bit audio.
SILENT_RMS = 1e-4
DEAD_CHANNEL = 0.01  # A channel is ignored if it has less than this share of the loudest channel's power.
PRE_ROLL = 0.5  # This many seconds are decoded before a segment, so that the codec has settled.
# A recorder that cannot know a WAV file's final size puts a placeholder in the header: 0, or at least this many bytes.
UNFINISHED_WAV = 500_000_000
# An MP3 may have this many undecodable packets, such as padding or the tag of a second file joined on.
STRAY_PACKETS = 3
# Before version 19, PyAV refuses a tag that is not UTF-8 unless it is given this. Later versions refuse the option.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

CUT_OFF = "cut off or damaged, so it cannot be read to its end; copy it again from the recorder"
TOO_LONG = f"too long (the limit is {MAX_MINUTES} minutes); split it into single readings"


class UnusableAudio(OrfkitError):
    """A recording cannot be used. The message gives the cause and the remedy, and the caller names the file."""


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    # FFmpeg gets an open file and no protocols, so a file name or a playlist cannot make it open a URL or another file.
    with path.open("rb") as file:
        if not (head := file.peek(12)):
            raise UnusableAudio("empty (0 bytes); copy it again from the recorder")
        try:
            container = av.open(file, "r", options={"protocol_whitelist": "none"}, **LENIENT_TAGS)
        except (av.FFmpegError, OSError) as error:
            # A file with the signature of MP4, WAV, Ogg or FLAC is taken to be damaged audio.
            if head[4:8] == b"ftyp" or head[:4] in (b"RIFF", b"OggS", b"fLaC"):
                raise UnusableAudio(CUT_OFF) from error
            raise UnusableAudio("not audio in any known format; check that it plays") from error
        with container:
            if not container.streams.audio:
                raise UnusableAudio("not audio: it has no sound track; check that it plays")
            try:
                yield container
            except av.FFmpegError as error:
                raise UnusableAudio(CUT_OFF) from error


def may_hold_sound(path: Path) -> bool:
    """Return whether a file of unknown kind should be treated as a recording, even a damaged one."""
    try:
        with _opened(path) as container:
            return next(_frames(container), None) is not None
    except UnusableAudio as error:
        # HEIC and WebP pictures have the same signatures as MP4 and WAV, so they look like damaged audio.
        return str(error) == CUT_OFF and path.suffix.lower() not in (".heic", ".heif", ".avif", ".webp")
    except OSError:
        return True  # Keep the file, so that its row of the results says why it cannot be read.


def _stated_seconds(container: InputContainer) -> float:
    stream = container.streams.audio[0]
    return float((stream.duration or 0) * (stream.time_base or 0))


def _expected_seconds(container: InputContainer, path: Path) -> float:
    """Return the duration according to the file's header, which is used to detect a truncated file.

    Return 0 if there is nothing to check: FFmpeg can only estimate the duration, or a WAV file is not truncated.
    """
    kind = container.format.name.partition(",")[0]
    seconds = _stated_seconds(container)
    with path.open("rb") as file:
        head = file.read(4096)
    if kind == "wav" and head[:4] == b"RIFF":
        stated_size = int.from_bytes(head[4:8], "little")
        actual_size = path.stat().st_size
        if actual_size < stated_size < UNFINISHED_WAV:
            # FFmpeg reports only the audio that is present, so scale it up to the size in the header.
            return seconds * stated_size / actual_size
    if kind == "matroska" and len(container.streams) == 1:
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    # An MP3 records its length only if it has a Xing or Info header.
    if kind in ("mov", "flac") or (kind == "mp3" and (b"Xing" in head or b"Info" in head)):
        return seconds
    return 0.0


def estimate_seconds(path: Path, start: float = 0, end: float = 0) -> float:
    """Return the duration from `start` to `end` without decoding. An `end` of 0 means the end of the file."""
    if end - start > MAX_MINUTES * 60:
        raise UnusableAudio(TOO_LONG)
    if end:
        return end - start
    with _opened(path) as container:
        seconds = _stated_seconds(container) - start
        # A recorder that stopped early states no duration or a wrong one, so add up the packets instead.
        if not 0 < seconds <= MAX_MINUTES * 60:
            seconds = -start
            for packet in container.demux(container.streams.audio[0]):
                seconds += float((packet.duration or 0) * (packet.time_base or 0))
                if seconds > MAX_MINUTES * 60 + 1:
                    raise UnusableAudio(TOO_LONG)
    return max(0, seconds)


def load(path: Path, start: float = 0, end: float = 0) -> Floats:
    """Return mono float32 samples within ±1, from `start` to `end` seconds. An `end` of 0 means the file's end."""
    with _opened(path) as container:
        parts = [_mono(part) for part in _decode(container, start, end)]
        expected_seconds = _expected_seconds(container, path)
    samples = parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.float32), *parts])
    seconds = len(samples) / SAMPLE_RATE
    expected_end = end if end else expected_seconds
    if start + seconds < expected_end - 0.5:
        raise UnusableAudio("it ends before its segment does; correct the segment" if end else CUT_OFF)
    if seconds < MIN_SECONDS:
        raise UnusableAudio(f"too short ({seconds:.2f} s; the least is {MIN_SECONDS} s); record it again")
    block = SAMPLE_RATE // 10
    whole_blocks = samples[: len(samples) // block * block].reshape(-1, block)
    if whole_blocks.std(axis=1).max() < SILENT_RMS:
        raise UnusableAudio("silent; check the microphone and record it again")
    # Float files and lossy codecs overshoot full scale. Scaling keeps the shape that clipping would spoil.
    samples /= max(1.0, float(samples.max()), -float(samples.min()))
    return samples


def _decode(container: InputContainer, start: float, end: float) -> Iterator[Floats]:
    """Yield a (samples, channels) array for each run of frames that share a sample format, layout and rate.

    There is usually one run, but files that were joined end to end may have several.
    """
    stream = container.streams.audio[0]
    first, last = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
    frames = _frames(container)
    position = 0
    if start > PRE_ROLL and stream.time_base:
        origin = (stream.start_time or 0) * stream.time_base
        container.seek(int((origin + start - PRE_ROLL) / stream.time_base), stream=stream)
        frame = next(frames, None)
        if frame is None or frame.time is None:
            return
        frames = itertools.chain([frame], frames)
        position = round((frame.time - origin) * SAMPLE_RATE)
    for _, stretch in itertools.groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        resampler = av.AudioResampler(format="flt", rate=SAMPLE_RATE)
        blocks = []
        # The final None flushes the resampler.
        for block in (b for frame in itertools.chain(stretch, [None]) for b in resampler.resample(frame)):
            wanted = slice(max(0, first - position), last - position if end else None)
            blocks.append(block.to_ndarray().reshape(block.samples, -1)[wanted])
            position += block.samples
            if position - first > (MAX_MINUTES * 60 + 1) * SAMPLE_RATE:
                raise UnusableAudio(TOO_LONG)
            if end and position >= last:
                break
        if sum(map(len, blocks)):
            yield np.concatenate(blocks, dtype=np.float32)
        if end and position >= last:
            return


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    allowed = STRAY_PACKETS if container.format.name == "mp3" else 0
    for packet in container.demux(container.streams.audio[0]):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            allowed -= 1
            if allowed < 0:
                raise


def _mono(channels: Floats) -> Floats:
    """Return the average of the channels that carry sound, after flipping any whose polarity is inverted.

    A plain downmix would cancel inverted stereo, and halve the level of audio that is on one side only.
    """
    if not np.isfinite(channels).all():
        raise UnusableAudio("invalid samples (not a number, or infinite); export it again")
    if channels.shape[1] == 1:
        return channels[:, 0]
    covariance = np.cov(channels.T) if len(channels) > 1 else np.eye(channels.shape[1])
    power = covariance.diagonal()
    live = power >= DEAD_CHANNEL * power.max()
    polarity = np.where(covariance[power.argmax()] < 0, -1, 1)
    weights = np.where(live, polarity, 0) / live.sum()
    mixed: Floats = channels @ weights.astype(np.float32)
    return mixed
