"""Make the bundled sample again. It needs the `sample` extra, and downloads three Piper voices.

Piper reports how long each phoneme lasts, so the time of every word is known. The script is seeded, but
Piper's own noise is not: the audio and the times differ a little from one run to the next.
"""

import csv
from pathlib import Path
from typing import Any

import av
import numpy as np
import parselmouth
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.sample.readers import PASSAGES, Said, printed, script

HERE = Path(__file__).parent
VOICES = (
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en/en_US/john/medium/en_US-john-medium",
    "en/en_GB/cori/high/en_GB-cori-high",
)
READERS = 12
READINGS = 4  # The number of passages that each reader reads.
BIT_RATE = 20_000
WEAK_FORMS = {"a": "ɐ", "an": "ɐn", "the": "ðə", "to": "tə", "and": "ænd", "for": "fɔːɹ", "was": "wʌz"}


def speak(voice: Any, said: list[Said], slowness: float) -> tuple[Floats, list[tuple[float, float]]]:
    """Synthesise the words. Return the audio at the voice's own rate, and each word's start and end in seconds."""
    rate = voice.config.sample_rate
    id_of = voice.config.phoneme_id_map
    ids = [*id_of["^"], *id_of["_"]]
    spans = []
    for word in said:
        first = len(ids)
        for phoneme in WEAK_FORMS.get(word.word.lower()) or voice.phonemize(word.word)[0]:
            ids += [*id_of[phoneme], *id_of["_"]]
        last = len(ids) - 1
        for symbol in f"{word.mark} ":
            ids += [*id_of[symbol], *id_of["_"]]
        spans.append((first, last, len(ids) - 2))
    config = SynthesisConfig(length_scale=slowness, noise_scale=0.5, noise_w_scale=0.5)
    audio, lengths = voice.phoneme_ids_to_audio([*ids, *id_of["$"]], config, include_alignments=True)
    boundaries = np.concatenate([[0], np.cumsum(lengths)])
    pieces = [np.zeros(rate // 2)]
    times = []
    copied = 0  # How many samples of `audio` are already in `pieces`.
    added = rate // 2  # How many samples of silence have been inserted.
    for word, (first, last, space) in zip(said, spans, strict=True):
        times.append(((boundaries[first] + added) / rate, (boundaries[last] + added) / rate))
        if word.pause:
            # The pause is inserted at the quietest 10 ms of the gap that the voice left.
            gap = audio[boundaries[last] : boundaries[space + 2]]
            cut = (
                boundaries[last]
                + int(np.convolve(gap**2, np.ones(rate // 100), "valid").argmin())
                + rate // 200
            )
            pieces += [audio[copied:cut], np.zeros(round(word.pause * rate))]
            copied = cut
            added += len(pieces[-1])
    return np.concatenate([*pieces, audio[copied:], np.zeros(rate // 2)]), times


def as_child(audio: Floats, rate: int, formants: float, pitch: float, expression: float) -> Floats:
    """Return the audio in a child-like voice, resampled to `SAMPLE_RATE`.

    `formants` scales the formants, `pitch` is the new median pitch in Hz, and `expression` scales the pitch range.
    """
    sound = parselmouth.Sound(audio, rate)
    shifted = parselmouth.praat.call(sound, "Change gender", 75, 500, formants, pitch, expression, 1.0)
    samples: Floats = shifted.resample(SAMPLE_RATE).values[0]
    return 0.6 * samples / float(np.abs(samples).max())


def write_opus(path: Path, samples: Floats) -> None:
    """Write mono samples as an Opus file."""
    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream("libopus", rate=SAMPLE_RATE, layout="mono")
        stream.bit_rate = BIT_RATE
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="flt", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])


def word_rows(
    id: str, passage: str, said: list[Said], times: list[tuple[float, float]]
) -> list[dict[str, Any]]:
    """Return one recording's rows of words.csv: the true status and time of each passage word."""
    rows = []
    for index, word in enumerate(printed(passage)):
        attempts = [(s.word, *span) for s, span in zip(said, times, strict=True) if s.index == index]
        row: dict[str, Any] = {"id": id, "index": index, "word": word, "status": "omitted"}
        row |= {"said": " ".join(spoken for spoken, _, _ in attempts), "start": None, "end": None}
        if attempts:
            spoken, start, end = attempts[-1]
            status = "correct" if spoken == word.rstrip(".,") else "misread"
            row |= {"status": status, "start": round(start, 3), "end": round(end, 3)}
        rows.append(row)
    return rows


def main() -> None:
    """Synthesise every reading, and write the audio, ratings.csv and words.csv beside this file."""
    voices = []
    for name in VOICES:
        model, _ = (hf_hub_download("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json"))
        voices.append(PiperVoice.load(model, include_alignments=True))
    (HERE / "audio").mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    recordings, words = [], []
    for reader, ability in enumerate(random.permutation(np.linspace(0.1, 0.95, READERS))):
        speaker = f"reader{reader + 1:02}"
        voice = voices[reader % len(voices)]
        formants = random.uniform(1.05, 1.15) + (0.1 if "john" in VOICES[reader % len(voices)] else 0)
        pitch = random.uniform(210, 290)
        for reading in range(READINGS):
            passage = list(PASSAGES)[(reader + reading) % len(PASSAGES)]
            id = f"{speaker}-{passage}"
            skill = float(np.clip(ability + random.normal(0, 0.07), 0, 1))
            said = script(passage, skill, random)
            audio, times = speak(voice, said, slowness=1.5 - 0.5 * skill)
            audio = as_child(audio, voice.config.sample_rate, formants, pitch, 0.4 + 0.8 * skill)
            write_opus(HERE / "audio" / f"{id}.opus", audio + random.normal(0, 0.001, len(audio)))
            words += word_rows(id, passage, said, times)
            ratings = np.clip(np.round(1 + 9 * skill + random.normal(0, 0.5, 2)), 0, 10).astype(int)
            recordings.append(
                {"id": id, "file": f"audio/{id}.opus", "speaker": speaker, "grade": 2 + reader % 2}
                | {"season": "winter", "passage": passage, "text": " ".join(printed(passage))}
                | {"fluency_script1": ratings[0], "fluency_script2": ratings[1]}
            )
    for name, rows in (("ratings.csv", recordings), ("words.csv", words)):
        with (HERE / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
