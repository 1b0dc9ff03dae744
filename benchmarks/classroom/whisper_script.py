"""What people do today: whisper-small's transcript, compared with the text by edit distance."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import transformers
from rapidfuzz.distance import Levenshtein

from benchmarks.classroom.cases import Case
from orfkit.pipeline.audio import decode
from orfkit.pipeline.encoders.families.listener import LISTENER_ENCODER
from orfkit.pipeline.reading.counting import MINUTE
from orfkit.pipeline.reading.text.lexicon import pronunciations
from orfkit.pipeline.reading.text.passage import parse_words


def transcripts(files: Sequence[str], work: Path) -> dict[str, str]:
    """Return each file's transcript. They are slow to make, so they are kept in the folder `work`."""
    kept = work / "transcripts.json"
    texts: dict[str, str] = json.loads(kept.read_text()) if kept.exists() else {}
    if missing := [file for file in files if file not in texts]:
        recogniser: Any = transformers.pipeline("automatic-speech-recognition", LISTENER_ENCODER)
        options = {"language": "en", "num_beams": 1}
        for file in missing:
            texts[file] = recogniser(
                decode.load(work / file), return_timestamps=True, generate_kwargs=options
            )["text"]
            kept.write_text(json.dumps(texts))
    return {file: texts[file] for file in files}


def script_wcpm(case: Case, transcript: str) -> float:
    """Count the words that the edit distance matches, with orfkit's rules for numerals and homophones.

    The script is given the examiner's time, so only its count can be wrong. orfkit must find the time as well.
    """
    printed, said = (
        [pronunciations(word.forms[0])[0] for word in parse_words(text)]
        for text in (" ".join(case.words), transcript)
    )
    return (
        MINUTE
        * sum(block.size for block in Levenshtein.editops(printed, said).as_matching_blocks())
        / case.seconds
    )
