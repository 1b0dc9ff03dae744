"""The caches that `score` keeps for itself. They hold nothing that cannot be computed again."""

import logging
from pathlib import Path

from orfkit.cache.catalog import Catalog, is_cache
from orfkit.cache.errors import DamagedIndex
from orfkit.cache.writer import empty_cache

log = logging.getLogger(__name__)


def discard_if_damaged(folder: Path) -> None:
    """Empty the cache in `folder` if its index cannot be read.

    The shards are deleted too. Without the index nobody knows whose voices they hold, so `erase` could never find
    them.
    """
    if not is_cache(folder):
        return
    try:
        Catalog.load(folder)
    except DamagedIndex:
        log.warning("%s: the index of this cache was damaged, so the cache was emptied.", folder)
        empty_cache(folder)
