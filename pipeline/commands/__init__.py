"""One module and one public function for each command."""

import os
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

DEFAULT_CACHE = "work/cache"
SCORE_CACHES = "work/score/caches"  # one for each model and its settings
RESULTS_LIST = "results.txt"  # in a cache: the folders of results that name its recordings, for `erase`
