"""One recording saved as two files under two speakers, which would leak across folds."""

import numpy as np

from orfkit.cache import FeatureCache
from orfkit.cache.speakers import speaker_key

DIRECTIONS = 12  # few enough for a tree to search
SLACK = 10  # steps of 10 ms by which a codec may move or lengthen the sound
ALIKE = 0.99  # correlation of loudness; two readings of one sentence stay well below it
CHECKED = 200  # of the nearest pairs


def find_duplicates(cache: FeatureCache) -> list[tuple[str, str]]:
    """Pairs in different files, such as a WAV and an MP3 made from it."""
    from scipy.spatial import KDTree

    listed = cache.listing.column("speaker")
    ids, speakers = cache.ids, [speaker_key(listed.get(id, "")) for id in cache.ids]
    if len(set(speakers) - {""}) < 2:
        return []
    means = cache.pooled(cache.model.layers // 2)
    points = means @ np.random.default_rng(0).normal(size=(means.shape[1], DIRECTIONS))
    distances, nearest = KDTree(points).query(points, k=2, eps=1)
    pairs: dict[tuple[str, str], None] = {}
    for a, b in np.sort(nearest[distances[:, 1].argsort()]):
        keys = cache.listing.keys[ids[a]], cache.listing.keys[ids[b]]
        if speakers[a] != speakers[b] and keys[0] != keys[1] and len(pairs) < CHECKED:
            pairs[ids[a], ids[b]] = None
    return [pair for pair in pairs if _alike(cache, *pair)]


def _alike(cache: FeatureCache, *pair: str) -> bool:
    a, b = sorted((cache.contour(id, "intensity")["db"] for id in pair), key=len)
    if len(b) - len(a) > 2 * SLACK or len(a) < 10 * SLACK:
        return False
    a, b = (np.maximum(levels, levels.max() - 35) for levels in (a, b))  # codecs differ in the quiet
    shifted = np.lib.stride_tricks.sliding_window_view(b, len(a) - 2 * SLACK)
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(np.corrcoef(a[SLACK:-SLACK], shifted)[0, 1:].max() >= ALIKE)
