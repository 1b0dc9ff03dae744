"""The caches that `score` keeps for itself. They hold nothing that cannot be computed again."""

import logging
import shutil
from pathlib import Path

from orfkit.cache.errors import DamagedIndex
from orfkit.cache.index import INDEX_NAME, Index
from orfkit.cache.records import KINDS
from orfkit.cache.writer import locked

log = logging.getLogger(__name__)


def discard_if_damaged(folder: Path) -> None:
    """Empty one of these caches if its index cannot be read.

    The shards go too. Without the index nobody knows whose voices they hold, so `erase` could never find them.
    """
    if not (folder / INDEX_NAME).exists():
        return
    try:
        Index.load(folder)
    except DamagedIndex:
        log.warning("%s: the index of this cache was damaged, so the cache was emptied.", folder)
        with locked(folder):
            for kind in KINDS:
                shutil.rmtree(folder / kind, ignore_errors=True)
            (folder / INDEX_NAME).unlink()
