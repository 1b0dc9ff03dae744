"""Putting raters on one scale, and how well they agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from orfkit.cache.records import Floats
from orfkit.heads import ordinal_metrics
from orfkit.heads.levels import Levels
from orfkit.heads.metrics import correlations

MIN_SHARED = 10  # recordings: on fewer, a difference between two raters is mostly chance


@dataclass(frozen=True)
class RaterScale:
    """A gain and shift for each rater, such that any two have the same mean and SD on what both rated.

    When all rate everything, this is the paper's z-scoring, mapped back to the raters' scale. A rater who
    shares nothing stays raw: her class may really be better or worse than another's.
    """

    gain: Floats
    shift: Floats
    lowest: float
    highest: float

    @classmethod
    def fit(cls, ratings: Floats) -> "RaterScale":
        pairs, raters = list(_shared(ratings)), ratings.shape[1]
        spreads = [
            (r, q, len(a), np.log(b.std() / a.std())) for r, q, a, b in pairs if np.ptp(a) and np.ptp(b)
        ]
        gain = np.exp(_settle(spreads, raters))
        centre = np.nansum(ratings, axis=0) / np.maximum(1, np.isfinite(ratings).sum(axis=0))
        pivot = centre * (1 - gain)  # stretch each rater about her own mean
        gaps = [
            (r, q, len(a), (gain[q] * b.mean() + pivot[q]) - (gain[r] * a.mean() + pivot[r]))
            for r, q, a, b in pairs
        ]
        return cls(gain, pivot + _settle(gaps, raters), float(np.nanmin(ratings)), float(np.nanmax(ratings)))

    def targets(self, ratings: Floats) -> Floats:
        """(recordings,): the mean corrected rating, which no correction carries off the scale."""
        corrected = np.nanmean(ratings * self.gain + self.shift, axis=1)
        lowest = np.minimum(self.lowest, np.nanmin(ratings, axis=1))
        targets: Floats = np.clip(corrected, lowest, np.maximum(self.highest, np.nanmax(ratings, axis=1)))
        return targets


def agreement(ratings: Floats, levels: Levels | None = None) -> dict[str, float]:
    """Between two raters, averaged over pairs by what they share. Empty if no pair shares enough."""

    def compare(a: Floats, b: Floats) -> dict[str, float]:
        on_levels = ordinal_metrics.metrics(levels.index(a), levels.index(b), len(levels)) if levels else {}
        return correlations(a, b) | on_levels

    if not (pairs := [(len(a), compare(a, b)) for _, _, a, b in _shared(ratings)]):
        return {}
    weights = [count for count, _ in pairs]
    means = {
        name: float(np.average([values[name] for _, values in pairs], weights=weights))
        for name in pairs[0][1]
    }
    return means | intraclass(ratings)


def intraclass(ratings: Floats) -> dict[str, float]:
    """The one-way ICC of a single rating and of the mean, which allows different raters for each recording."""
    ratings = ratings[np.isfinite(ratings).sum(axis=1) > 1]
    counts, means = np.isfinite(ratings).sum(axis=1), np.nanmean(ratings, axis=1)
    if len(ratings) < 2 or np.ptp(means) == 0:
        return {"icc": 0.0, "icc_of_mean": 0.0}
    between = (counts * (means - np.nanmean(ratings)) ** 2).sum() / (len(ratings) - 1)
    within = np.nansum((ratings - means[:, None]) ** 2) / (counts.sum() - len(ratings))
    usual = (counts.sum() - (counts**2).sum() / counts.sum()) / (len(ratings) - 1)
    return {
        "icc": float((between - within) / (between + (usual - 1) * within)),
        "icc_of_mean": float(1 - within / between),
    }


def _shared(ratings: Floats) -> Iterator[tuple[int, int, Floats, Floats]]:
    rated = np.isfinite(ratings)
    for r, q in combinations(range(ratings.shape[1]), 2):
        both = rated[:, r] & rated[:, q]
        if both.sum() >= min(MIN_SHARED, len(ratings)):
            yield r, q, ratings[both, r], ratings[both, q]


def _settle(differences: list[tuple[int, int, int, float]], raters: int) -> Floats:
    """The smallest x that best gives x[r] - x[q] = difference, for each (r, q, weight, difference)."""
    laplacian, pull = np.zeros((raters, raters)), np.zeros(raters)
    for r, q, weight, difference in differences:
        laplacian[[r, q, r, q], [r, q, q, r]] += weight * np.array([1, 1, -1, -1])
        pull[[r, q]] += weight * difference * np.array([1, -1])
    return np.linalg.lstsq(laplacian, pull, rcond=1e-10)[0]
