import av
import numpy as np
import pytest
from corpora import RATE, encode, speech, write_wav
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.signal import correlate, resample_poly

from orfkit.pipeline.audio import decode
from orfkit.pipeline.audio.trim import trim_points


def unfinished_header(path, samples):
    content = bytearray(write_wav(path, samples).read_bytes())
    content[4:8] = content[40:44] = bytes(4)
    path.write_bytes(content)
    return path


def video(path, samples):
    with av.open(str(path), "w") as container:
        pictures, sound = (
            container.add_stream("mpeg4", rate=1),
            container.add_stream("aac", RATE, layout="mono"),
        )
        pictures.width = pictures.height = 32
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = RATE
        container.mux([*pictures.encode(av.VideoFrame(32, 32, "yuv420p")), *pictures.encode(None)])
        container.mux([*sound.encode(frame), *sound.encode(None)])
    return path


SAME = {
    "44 kHz, 24 bits": lambda p, x: write_wav(p / "A.WAV", resample_poly(x, 441, 160), 44_100, "PCM_24"),
    "dual mono": lambda p, x: write_wav(p / "a.wav", np.c_[x, x]),
    "dead left": lambda p, x: write_wav(p / "a.wav", np.c_[0 * x, x]),
    "inverted right": lambda p, x: write_wav(p / "a.wav", np.c_[x, -x]),
    "ten channels": lambda p, x: write_wav(p / "a.wav", np.tile(x[:, None], 10)),
    "unfinished header": lambda p, x: unfinished_header(p / "a.wav", x),
    "mp3": lambda p, x: encode(p / "Zoë (take 2).mp3", x, "libmp3lame"),
    "m4a": lambda p, x: encode(p / "a.m4a", x, "aac"),
    "flac": lambda p, x: encode(p / "a.flac", x, "flac"),
    "live webm": lambda p, x: encode(p / "a.webm", x, "libopus", options={"live": "1"}),
    "wrong extension": lambda p, x: encode(p / "a.wav", x, "aac", format="mp4"),
    "webm": lambda p, x: encode(p / "a.webm", x, "libopus"),
    "8 bits": lambda p, x: write_wav(p / "a.wav", x, subtype="PCM_U8"),
    "wma": lambda p, x: encode(p / "a.wma", x, "wmav2", rate=44_100),
    "a video's sound": lambda p, x: video(p / "a.mp4", x),
    "name like an address": lambda p, x: write_wav(p / "concat:a%d.wav", x),
}


@pytest.mark.parametrize("kind", SAME)
def test_files_as_recorders_write_them_read_like_the_clean_one(tmp_path, kind):
    clean = speech()
    path = SAME[kind](tmp_path, clean)
    loaded = decode.load(path)
    assert abs(len(loaded) - len(clean)) < 0.1 * RATE
    assert decode.estimate_seconds(path) == pytest.approx(3, abs=0.1)
    assert loaded.std() == pytest.approx(clean.std(), rel=0.06)
    assert np.abs(correlate(loaded, clean)).max() > 0.95 * np.linalg.norm(loaded) * np.linalg.norm(clean)


def test_two_mp3_files_joined_end_to_end_are_read_whole(tmp_path):
    path = encode(tmp_path / "a.mp3", speech(), "libmp3lame")
    path.write_bytes(2 * path.read_bytes() + bytes(500))
    assert len(decode.load(path)) / RATE == pytest.approx(6, abs=0.2)


def test_overshoot_is_scaled_not_clipped(tmp_path):
    loaded = decode.load(write_wav(tmp_path / "a.wav", speech() * 5, subtype="FLOAT"))
    np.testing.assert_allclose(loaded, speech() / np.abs(speech()).max(), atol=1e-6)


def halved(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


UNUSABLE = [
    ("empty", lambda p: p.write_bytes(b"")),
    ("not audio", lambda p: p.write_text("<html>Upload failed</html>")),
    ("cut off", lambda p: halved(encode(p, speech(), "aac", format="mp4"))),
    ("cut off", lambda p: halved(encode(p, speech(), "flac", format="flac"))),
    ("cut off", lambda p: halved(write_wav(p, speech()))),
    ("cut off", lambda p: halved(encode(p, speech(), "libmp3lame", format="mp3"))),
    ("cut off", lambda p: halved(encode(p, speech(), "libopus", format="webm"))),
    ("too short", lambda p: write_wav(p, speech(seconds=0.02))),
    ("too long", lambda p: write_wav(p, np.resize(speech(), (decode.MAX_MINUTES + 1) * 60 * 500), rate=500)),
    ("silent", lambda p: write_wav(p, np.full(RATE, 0.01))),
    ("invalid samples", lambda p: write_wav(p, np.r_[speech(), np.nan], subtype="FLOAT")),
]


@pytest.mark.parametrize(("cause", "make"), UNUSABLE)
def test_unusable_audio_names_its_own_cause(tmp_path, cause, make):
    make(path := tmp_path / "a.wav")
    with pytest.raises(decode.UnusableAudio, match=f"^{cause}"):
        decode.estimate_seconds(path)
        decode.load(path)


def hiss(seconds, level=0.001):
    return np.random.default_rng(0).normal(0, level, int(seconds * RATE)).astype(np.float32)


def tone(seconds, level=0.2):
    return (level * np.sin(np.arange(int(seconds * RATE)) * 0.1)).astype(np.float32)


@given(st.floats(0, 5), st.floats(0, 5), st.sampled_from([0, 1e-4, 1e-3, 3e-3]), st.floats(0.01, 1))
@example(0.25, 0.25, 1e-4, 1)
@example(0, 0.53125, 3e-3, 1)
def test_trimming_keeps_a_quarter_second_and_every_inner_pause(before, after, level, gain):
    reading = np.r_[hiss(0.6), tone(1), hiss(4), tone(1), hiss(0.6)]
    first, last = trim_points(gain * np.r_[hiss(before, level), reading, hiss(after, level)])
    assert first / RATE == pytest.approx(before + 0.6 - 0.25, abs=0.03)
    assert (last - first) / RATE == pytest.approx(6.5, abs=0.05)


def test_trimming_keeps_a_soft_reader_before_a_loud_noise():
    first, _ = trim_points(np.r_[hiss(2, 1e-4), speech() / 30, tone(0.5, 0.9)])
    assert 1.6 < first / RATE < 2


def test_trimming_passes_over_a_click():
    first, _ = trim_points(np.r_[hiss(1), tone(0.02, 0.9), hiss(2), tone(1)])
    assert first / RATE == pytest.approx(2.77, abs=0.03)
