"""Finding one recording that was saved as two files under two speakers, which would leak across folds."""

import numpy as np

from orfkit.cache import FeatureCache
from orfkit.cache.speakers import speaker_key

PROJECTED_DIMS = 12  # Embeddings are randomly projected to few enough dimensions for a k-d tree to search.
MAX_SHIFT = 10  # A codec may shift or lengthen the audio by this many frames of 10 ms.
MIN_CORRELATION = 0.99  # The intensity contours of two readings of one sentence correlate well below this.
MAX_PAIRS = 200  # Only this many of the nearest pairs have their contours compared.


def find_duplicates(cache: FeatureCache) -> list[tuple[str, str]]:
    """Return pairs of ids that have the same sound but different files and speakers, such as a WAV and its MP3."""
    from scipy.spatial import KDTree

    listed = cache.listing.column("speaker")
    ids = cache.ids
    speakers = [speaker_key(listed.get(id, "")) for id in ids]
    if len(set(speakers) - {""}) < 2:
        return []
    means = cache.pooled(cache.model.layers // 2)
    points = means @ np.random.default_rng(0).normal(size=(means.shape[1], PROJECTED_DIMS))
    distances, nearest = KDTree(points).query(points, k=2, eps=1)
    pairs: dict[tuple[str, str], None] = {}
    for a, b in np.sort(nearest[distances[:, 1].argsort()]):
        keys = cache.listing.keys[ids[a]], cache.listing.keys[ids[b]]
        if speakers[a] != speakers[b] and keys[0] != keys[1] and len(pairs) < MAX_PAIRS:
            pairs[ids[a], ids[b]] = None
    return [pair for pair in pairs if _same_intensity(cache, *pair)]


def _same_intensity(cache: FeatureCache, *pair: str) -> bool:
    a, b = sorted((cache.contour(id, "intensity")["db"] for id in pair), key=len)
    if len(b) - len(a) > 2 * MAX_SHIFT or len(a) < 10 * MAX_SHIFT:
        return False
    # Codecs differ in the quiet parts, so levels more than 35 dB below the peak are raised to that floor.
    a, b = (np.maximum(levels, levels.max() - 35) for levels in (a, b))
    shifted = np.lib.stride_tricks.sliding_window_view(b, len(a) - 2 * MAX_SHIFT)
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(np.corrcoef(a[MAX_SHIFT:-MAX_SHIFT], shifted)[0, 1:].max() >= MIN_CORRELATION)
