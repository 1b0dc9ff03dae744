"""Agreement between predictions and targets, with intervals from resampling speakers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache.records import Floats

RESAMPLES = 2000
CONFIDENCE = 0.95
TINY = 1e-12


def correlations(target: Floats, prediction: Floats) -> dict[str, float]:
    """Return Lin's concordance (`ccc`) and `pearson`. Both are 0 if either input is constant."""
    values = _from_sums(_terms(target, prediction).sum(axis=0))
    return {name: float(values[name]) for name in ("ccc", "pearson")}


def metrics(target: Floats, prediction: Floats) -> dict[str, float]:
    """Return `ccc` and `pearson`, and also `mae`, `rmse` and `bias` on the raters' scale."""
    return {name: float(value) for name, value in _from_sums(_terms(target, prediction).sum(axis=0)).items()}


def intervals(target: Floats, prediction: Floats, speakers: NDArray[Any]) -> dict[str, list[float]]:
    """Return a 95% bootstrap interval for each metric.

    Whole speakers are resampled, since one speaker's recordings are alike.
    """
    return {name: interval(values) for name, values in resampled(target, prediction, speakers).items()}


def resampled(target: Floats, prediction: Floats, speakers: NDArray[Any]) -> dict[str, Floats]:
    """Return each metric in each resample. The same speakers always give the same resamples, so two can be paired."""
    return _from_sums(resample_speakers(_terms(target, prediction), speakers))


def resample_speakers(terms: Floats, speakers: NDArray[Any]) -> Floats:
    """Sum (recordings, terms) over speakers that are drawn with replacement, and return (resamples, terms)."""
    names, speaker = np.unique(speakers, return_inverse=True)
    sums = np.zeros((len(names), terms.shape[1]))
    np.add.at(sums, speaker, terms)
    random = np.random.default_rng(0)
    draws = (random.integers(len(names), size=len(names)) for _ in range(RESAMPLES))
    return np.array([np.bincount(drawn, minlength=len(names)) @ sums for drawn in draws])


def interval(values: Floats) -> list[float]:
    """Return the bounds of the central 95% of `values`."""
    return [float(bound) for bound in np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])]


def _terms(target: Floats, prediction: Floats) -> Floats:
    """Return (recordings, 7) terms, whose sums over any set of recordings give that set's metrics."""
    if target.shape != prediction.shape or target.ndim != 1:
        raise ValueError(f"expected two vectors of one length, not {target.shape} and {prediction.shape}")
    centre = target.mean(dtype=np.float64)
    t, p = target - centre, prediction - centre
    return np.stack([np.ones_like(t), t, p, t * t, p * p, t * p, np.abs(p - t)], axis=1)


def _from_sums(sums: Floats) -> dict[str, Floats]:
    """Return the metrics from sums of `_terms`, in which `t` is the target and `p` is the prediction."""
    _, t, p, tt, pp, tp, absolute = (sums / sums[..., :1]).T
    target_variance = np.maximum(tt - t * t, 0)
    variance = np.maximum(pp - p * p, 0)
    covariance = tp - t * p
    # This mask makes both correlations 0 wherever the target or the prediction is constant.
    varies = (target_variance > TINY) & (variance > TINY)
    return {
        "ccc": varies * 2 * covariance / np.maximum(target_variance + variance + (t - p) ** 2, TINY),
        "pearson": varies * covariance / np.maximum(np.sqrt(target_variance * variance), TINY),
        "mae": absolute,
        "rmse": np.sqrt(np.maximum(tt + pp - 2 * tp, 0)),
        "bias": p - t,
    }
