"""Agreement on ordinal levels, which are given here by their index from 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache.records import Floats, Ints
from orfkit.heads.evaluation.metrics import TINY, interval, resample_speakers


def confusion(target: Ints, prediction: Ints, levels: int) -> Ints:
    """Return the confusion matrix, with the raters' levels as rows and the predicted levels as columns."""
    return np.bincount(target * levels + prediction, minlength=levels**2).reshape(levels, levels)


def metrics(target: Ints, prediction: Ints, levels: int) -> dict[str, float]:
    """Return `accuracy`, `adjacent` (accuracy within one level), `linear_kappa` and `quadratic_kappa`."""
    counts = confusion(target, prediction, levels).astype(np.float64)
    return {name: float(value) for name, value in _from_counts(counts).items()}


def intervals(target: Ints, prediction: Ints, levels: int, speakers: NDArray[Any]) -> dict[str, list[float]]:
    """Return a 95% bootstrap interval for each metric, from resampling whole speakers."""
    return {
        name: interval(values) for name, values in resampled(target, prediction, levels, speakers).items()
    }


def resampled(target: Ints, prediction: Ints, levels: int, speakers: NDArray[Any]) -> dict[str, Floats]:
    """Return each metric in each resample of the speakers."""
    counts = resample_speakers(np.eye(levels**2)[target * levels + prediction], speakers)
    return _from_counts(counts.reshape(-1, levels, levels))


def _from_counts(counts: Floats) -> dict[str, Floats]:
    observed = counts / counts.sum(axis=(-2, -1), keepdims=True)
    expected = observed.sum(axis=-1, keepdims=True) * observed.sum(axis=-2, keepdims=True)
    levels = np.arange(counts.shape[-1])
    distance = np.abs(np.subtract.outer(levels, levels))

    def total(shares: Floats, weights: NDArray[Any]) -> Floats:
        return np.asarray((shares * weights).sum(axis=(-2, -1)))

    def kappa(weights: NDArray[Any]) -> Floats:
        chance = total(expected, weights)
        return np.asarray((chance - total(observed, weights)) / np.maximum(chance, TINY))

    return {
        "accuracy": total(observed, distance == 0),
        "adjacent": total(observed, distance <= 1),
        "linear_kappa": kappa(distance),
        "quadratic_kappa": kappa(distance**2),
    }
