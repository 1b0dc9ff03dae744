"""The acoustic features that are probed for, from cached contours and functionals."""

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache

FUNCTIONALS = {
    "loudness_peaks_per_second": "loudnessPeaksPerSec",
    "voiced_segments_per_second": "VoicedSegmentsPerSec",
    "unvoiced_segment_length": "MeanUnvoicedSegmentLength",
    "jitter": "jitterLocal_sma3nz_amean",
    "shimmer": "shimmerLocaldB_sma3nz_amean",
    "harmonics_to_noise": "HNRdBACF_sma3nz_amean",
}


def acoustic_features(cache: FeatureCache) -> pd.DataFrame:
    """A row for each of `cache.ids`. What cannot be measured, such as a whisper's pitch, is NaN."""
    features = pd.DataFrame([_of_contours(cache, id) for id in cache.ids], index=cache.table.index)
    if cache.settings.egemaps:
        for name, functional in FUNCTIONALS.items():
            features[name] = cache.functionals[functional]
    return features


def _of_contours(cache: FeatureCache, id: str) -> dict[str, float]:
    hertz, bands = cache.contour(id, "pitch")["hz"], cache.contour(id, "bands")
    series = {
        "pitch": 12 * np.log2(hertz[np.isfinite(hertz)] / 100),  # semitones
        "intensity": np.maximum(cache.contour(id, "intensity")["db"], 0),
        **{name: bands[name] for name in bands.names},
    }
    features = {"voiced_share": float(np.isfinite(hertz).mean())}
    for name, values in series.items():
        features[f"{name}_mean"] = float(values.mean()) if len(values) > 1 else np.nan
        features[f"{name}_sd"] = float(values.std()) if len(values) > 1 else np.nan
    return features
