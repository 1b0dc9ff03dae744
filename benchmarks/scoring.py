"""How quickly a class is scored, scored again, and scored as it is recorded."""

import json
import sys
import time
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pandas as pd

from benchmarks.timing import ask, orfkit, run, serving
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.entering import add_passage
from orfkit.pipeline.classroom.records.pupils import add_pupil
from orfkit.pipeline.corpus.reader_names import Reader
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import SAMPLE
from orfkit.pipeline.reading.counting import MINUTE
from orfkit.pipeline.rebuild.joined_readings import write_wav

PIECE = SAMPLE_RATE // 2  # The browser sends this many samples at a time.


def long_reading(corpus: Corpus, speaker: str) -> tuple[Floats, str]:
    """Return one speaker's first recordings, joined until they pass a minute, and their text."""
    parts: list[Floats] = []
    texts = []
    for row in corpus.rows():
        if row["speaker"] == speaker and sum(map(len, parts)) < MINUTE * SAMPLE_RATE:
            parts.append(decode.load(corpus.path(row["file"])))
            texts.append(row["text"])
    return np.concatenate(parts), " ".join(texts)


def score_a_class(corpus: Corpus, readers: int, scratch: Path) -> None:
    """Time `score` on a long reading by each of some speakers, then again, and then Whisper's transcripts."""
    speakers = list(dict.fromkeys(corpus.column("speaker")))
    rows, seconds = [], 0.0
    for number, speaker in enumerate(speakers[:: max(1, len(speakers) // readers)][:readers]):
        samples, text = long_reading(corpus, speaker)
        write_wav(scratch / f"{number}.wav", samples)
        rows.append({"file": f"{number}.wav", "text": text})
        seconds += len(samples) / SAMPLE_RATE
    manifest = scratch / "class.csv"
    pd.DataFrame(rows).to_csv(manifest, index=False)
    command = orfkit(
        "score", manifest, *(f"--{name}={scratch / name}" for name in ("cache", "records", "out"))
    )
    first, again = run(command).seconds, run(command).seconds
    print(
        f"\nscore, {counted(len(rows), 'reading')} ({seconds / MINUTE:.1f} min): {first:.1f} s; "
        f"again: {again:.1f} s ({first / again:.1f}×)",
        flush=True,
    )
    script = run([sys.executable, "-m", "benchmarks.plain_transcripts", str(manifest)]).seconds
    print(f"Whisper's transcripts: {script:.1f} s; orfkit's lead: {script / first:.2f}×", flush=True)


def stop_to_result(scratch: Path) -> None:
    """Send a reading to `serve` in real time, as the browser does, and time the wait after it stops by itself."""
    with Records(scratch / "live", create=True) as records:
        pupil = add_pupil(records, Reader(name="A"), {})
        readings = [long_reading(read_corpus(SAMPLE), reader) for reader in ("reader02", "reader07")]
        passages = [add_passage(records, "", text) for _, text in readings]
    with serving("--records", scratch / "live") as (address, _):
        time.sleep(20)  # The model loads while the teacher picks a pupil.
        for (samples, _), passage in zip(readings, passages, strict=True):
            answer = json.loads(
                ask(
                    address + "recordings", "POST", {"pupil": pupil, "passage": passage, "rate": SAMPLE_RATE}
                )[1]
            )
            reading = urljoin(address, answer["address"])
            sound = (np.r_[samples, np.zeros(60 * SAMPLE_RATE)] * 32767).astype("<i2")
            began, sent = time.perf_counter(), 0
            while sent / SAMPLE_RATE < answer["stop_at"]:
                time.sleep(max(0, began + (sent + PIECE) / SAMPLE_RATE - time.perf_counter()))
                answer = json.loads(
                    ask(f"{reading}/sound?offset={2 * sent}", "PUT", sound[sent : sent + PIECE].tobytes())[1]
                )
                sent += PIECE
            stopped = time.perf_counter()
            ask(f"{reading}/sound?offset={2 * sent}&last=1", "PUT", b"")
            while "html" not in json.loads(ask(f"{reading}/body")[1]):
                time.sleep(0.15)
            print(
                f"serve, from Stop to the result of {sent / SAMPLE_RATE:.0f} s: {time.perf_counter() - stopped:.1f} s",
                flush=True,
            )
