"""Where orfkit keeps things by default, and which files it ignores."""

import os
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

DEFAULT_CACHE = "work/cache"
SCORE_CACHES = "work/score/caches"  # `score` keeps a cache here for each model and its settings.
RESULTS_LIST = "results.txt"  # This file in a cache lists the results that name its recordings, for `erase`.
SAMPLE = Path(__file__).resolve().parent / "sample" / "ratings.csv"
BUNDLED = Path(__file__).parent / "classroom" / "bundled"  # `rebuild/scorer.py` makes this scorer.
HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini", "~$")  # Word and Excel lock files start with "~$".


def is_hidden(name: str) -> bool:
    """Return whether a file manager would hide a file of this name."""
    return name.lower().startswith((".", *HIDDEN_ON_WINDOWS))
