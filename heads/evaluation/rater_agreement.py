"""How well the raters agree with each other."""

import numpy as np

from orfkit.cache.records import Floats
from orfkit.heads.data.levels import Levels
from orfkit.heads.data.raters import MIN_SHARED, RaterScale, shared_ratings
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


def ceiling(ratings: Floats) -> float | None:
    """Return the Pearson correlation with the raters' corrected mean that a perfect scorer would reach.

    It is the square root of that mean's reliability, taking the raters' errors to be independent. It is None if too
    few recordings have several raters.
    """
    counts = np.isfinite(ratings).sum(axis=1)
    if (counts > 1).sum() < MIN_SHARED:
        return None
    scale = RaterScale.fit(ratings)
    corrected = ratings * scale.gain + scale.shift
    means = np.nanmean(corrected, axis=1)
    one_raters_error = np.nansum((corrected - means[:, None]) ** 2) / (counts - 1).sum()
    return float(np.sqrt(max(0, 1 - one_raters_error * np.mean(1 / counts) / means.var(ddof=1))))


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
