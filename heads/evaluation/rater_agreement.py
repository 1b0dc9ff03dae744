"""How well the raters agree with each other."""

import numpy as np

from orfkit.cache.records import Floats
from orfkit.heads.data.levels import Levels
from orfkit.heads.data.raters import shared_ratings
from orfkit.heads.evaluation import ordinal_metrics
from orfkit.heads.evaluation.metrics import correlations


def agreement(ratings: Floats, levels: Levels | None = None) -> dict[str, float]:
    """Return the agreement between two raters, and the ICCs, from (recordings, raters).

    Each metric is averaged over the pairs of raters, weighted by how many recordings a pair shares. The result is
    empty if no pair shares enough.
    """

    def compare(a: Floats, b: Floats) -> dict[str, float]:
        on_levels = ordinal_metrics.metrics(levels.index(a), levels.index(b), len(levels)) if levels else {}
        return correlations(a, b) | on_levels

    pairs = [(len(a), compare(a, b)) for _, _, a, b in shared_ratings(ratings)]
    if not pairs:
        return {}
    weights = [count for count, _ in pairs]
    means = {
        name: float(np.average([values[name] for _, values in pairs], weights=weights))
        for name in pairs[0][1]
    }
    return means | intraclass(ratings)


def intraclass(ratings: Floats) -> dict[str, float]:
    """Return the one-way ICC of a single rating and of the mean. Each recording may have different raters."""
    ratings = ratings[np.isfinite(ratings).sum(axis=1) > 1]
    counts, means = np.isfinite(ratings).sum(axis=1), np.nanmean(ratings, axis=1)
    if len(ratings) < 2 or np.ptp(means) == 0:
        return {"icc": 0.0, "icc_of_mean": 0.0}
    between = (counts * (means - np.nanmean(ratings)) ** 2).sum() / (len(ratings) - 1)
    within = np.nansum((ratings - means[:, None]) ** 2) / (counts.sum() - len(ratings))
    effective_raters = (counts.sum() - (counts**2).sum() / counts.sum()) / (len(ratings) - 1)
    return {
        "icc": float((between - within) / (between + (effective_raters - 1) * within)),
        "icc_of_mean": float(1 - within / between),
    }
