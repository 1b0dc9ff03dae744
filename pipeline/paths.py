"""Where orfkit keeps things by default, and which files it ignores."""

import os
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

DEFAULT_CACHE = "work/cache"
SCORE_CACHES = "work/score/caches"  # `score` keeps a cache here for each model and its settings.
RESULTS_LIST = "results.txt"  # This file in a cache lists the results that name its recordings, for `erase`.
DEFAULT_RECORDS = "work/classroom"
DEMO_RECORDS = "work/demo/classroom"
RECORDS_FILE = "records.sqlite"
SCRATCH = "scratch"  # The folder, within the records, for files that are being worked on.
SAMPLE = Path(__file__).resolve().parent / "sample" / "ratings.csv"
BUNDLED = Path(__file__).parent / "classroom" / "bundled"  # `rebuild/scorer.py` makes this scorer.
HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini", "~$")  # Word and Excel lock files start with "~$".


def sound_copy(reading: int) -> str:
    """Return the path of a reading's compact sound, within the records' folder."""
    return f"sounds/{reading}.mp3"


def own_recording(reading: int) -> str:
    """Return the path of the sound that the app recorded or was given for a reading, within the records' folder."""
    return f"recordings/{reading}.wav"


def is_hidden(name: str) -> bool:
    """Return whether a file manager would hide a file of this name."""
    return name.lower().startswith((".", *HIDDEN_ON_WINDOWS))
