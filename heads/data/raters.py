"""Putting raters on one scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from orfkit.cache.records import Floats

MIN_SHARED = 10  # On fewer shared recordings, a difference between two raters is mostly chance.


@dataclass(frozen=True)
class RaterScale:
    """A gain and shift for each rater, such that any two have the same mean and SD on what both rated.

    When every rater rates every recording, this is the paper's z-scoring, mapped back to the raters' scale. A rater
    who shares no recordings is not corrected, since that rater's class may really be better or worse than another.
    """

    gain: Floats
    shift: Floats
    lowest: float
    highest: float

    @classmethod
    def fit(cls, ratings: Floats) -> "RaterScale":
        """Return the corrections for (recordings, raters), which has NaN where a rater gave no rating."""
        pairs = list(shared_ratings(ratings))
        raters = ratings.shape[1]
        spreads = [
            (r, q, len(a), np.log(b.std() / a.std())) for r, q, a, b in pairs if np.ptp(a) and np.ptp(b)
        ]
        gain = np.exp(_solve_offsets(spreads, raters))
        centre = np.nansum(ratings, axis=0) / np.maximum(1, np.isfinite(ratings).sum(axis=0))
        pivot = centre * (1 - gain)  # Each rater's ratings are stretched about that rater's own mean.
        gaps = [
            (r, q, len(a), (gain[q] * b.mean() + pivot[q]) - (gain[r] * a.mean() + pivot[r]))
            for r, q, a, b in pairs
        ]
        return cls(
            gain, pivot + _solve_offsets(gaps, raters), float(np.nanmin(ratings)), float(np.nanmax(ratings))
        )

    def targets(self, ratings: Floats) -> Floats:
        """Return each recording's mean corrected rating, clipped so that no correction takes it off the scale."""
        corrected = np.nanmean(ratings * self.gain + self.shift, axis=1)
        lowest = np.minimum(self.lowest, np.nanmin(ratings, axis=1))
        targets: Floats = np.clip(corrected, lowest, np.maximum(self.highest, np.nanmax(ratings, axis=1)))
        return targets


def shared_ratings(ratings: Floats) -> Iterator[tuple[int, int, Floats, Floats]]:
    """Yield two raters' columns and their ratings of what both rated, for each pair that shares enough."""
    rated = np.isfinite(ratings)
    for r, q in combinations(range(ratings.shape[1]), 2):
        both = rated[:, r] & rated[:, q]
        if both.sum() >= min(MIN_SHARED, len(ratings)):
            yield r, q, ratings[both, r], ratings[both, q]


def some_raters(ratings: Floats, count: int, random: np.random.Generator) -> Floats:
    """Return the ratings of `count` random raters, with NaN for the rest. Where one is missing, another stands in."""
    order = random.permutation(ratings.shape[1])
    is_spare = np.empty(ratings.shape, bool)
    is_spare[:, order] = np.isfinite(ratings[:, order]).cumsum(axis=1) > count
    return np.where(is_spare, np.nan, ratings)


def _solve_offsets(differences: list[tuple[int, int, int, float]], raters: int) -> Floats:
    """Return the least-norm x that best fits x[r] - x[q] = difference, for each (r, q, weight, difference)."""
    laplacian, right_side = np.zeros((raters, raters)), np.zeros(raters)
    for r, q, weight, difference in differences:
        laplacian[[r, q, r, q], [r, q, q, r]] += weight * np.array([1, 1, -1, -1])
        right_side[[r, q]] += weight * difference * np.array([1, -1])
    return np.linalg.lstsq(laplacian, right_side, rcond=1e-10)[0]
