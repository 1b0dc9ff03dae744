"""What people run today on a class: whisper-small's batched transcripts in float32, and an edit distance."""

import csv
import re
import sys
from pathlib import Path
from typing import Any

import soundfile
from rapidfuzz.distance import Levenshtein
from transformers import WhisperForConditionalGeneration, WhisperProcessor

MODEL = "openai/whisper-small"
BATCH = 12


def main(manifest: Path) -> None:
    processor: Any = WhisperProcessor.from_pretrained(MODEL)
    model: Any = WhisperForConditionalGeneration.from_pretrained(MODEL)
    rows = list(csv.DictReader(manifest.read_text("utf-8").splitlines()))
    for first in range(0, len(rows), BATCH):
        batch = rows[first : first + BATCH]
        audio = [soundfile.read(manifest.parent / row["file"], dtype="float32")[0] for row in batch]
        inputs = processor(
            audio,
            sampling_rate=16_000,
            return_tensors="pt",
            truncation=False,
            padding="longest",
            return_attention_mask=True,
        )
        tokens = model.generate(**inputs, language="en", return_timestamps=True)
        for row, said in zip(batch, processor.batch_decode(tokens, skip_special_tokens=True), strict=True):
            printed, heard = (re.findall(r"[a-z']+", text.lower()) for text in (row["text"], said))
            print(row["file"], len(printed) - Levenshtein.distance(printed, heard))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
