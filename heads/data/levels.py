"""Ratings as ordinal levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from orfkit.cache import OrfkitError
from orfkit.cache.records import Floats, Ints

MAX_LEVELS = 11


@dataclass(frozen=True)
class Levels:
    """A division of the rating scale into ordinal levels."""

    cuts: tuple[float, ...]  # The lowest rating of each level but the first.
    first: int  # The first level's number. The others count on from it.
    floored: bool  # Whether the levels are the whole points of the raters' own scale.

    @classmethod
    def of(cls, ratings: Floats, cuts: Sequence[float], source: str) -> "Levels":
        """Return levels for (recordings, raters), numbered from 1 and divided at `cuts`.

        If `cuts` is empty, a recording's level is the floor of its raters' mean, as in the paper.
        """
        means = np.nanmean(ratings, axis=1)
        if not cuts:
            lowest, highest = (int(np.floor(mean + 1e-9)) for mean in (means.min(), means.max()))
            if not 2 <= highest - lowest + 1 <= MAX_LEVELS:
                raise OrfkitError(
                    f"{source}: the mean ratings run from {means.min():g} to {means.max():g}, which does not floor "
                    f"to between 2 and {MAX_LEVELS} levels. Give the cuts between levels, as in --levels 5,7,9."
                )
            return cls(tuple(map(float, range(lowest + 1, highest + 1))), lowest, floored=True)
        levels = cls(tuple(cuts), 1, floored=False)
        if empty := set(range(len(levels))) - set(levels.index(means).tolist()):
            raise OrfkitError(
                f"{source}: no recording's mean rating falls in level {levels.names()[min(empty)]}. They run "
                f"from {means.min():g} to {means.max():g}: change --levels."
            )
        return levels

    @classmethod
    def from_names(cls, names: Sequence[str]) -> "Levels":
        """Return the levels that have these `names`, which a scorer stores."""
        if all(name.lstrip("-").isdecimal() for name in names):
            return cls(tuple(map(float, names[1:])), int(names[0]), floored=True)
        return cls(tuple(float(name.partition("(")[2].split()[0]) for name in names[1:]), 1, floored=False)

    def nearest(self, values: Floats) -> Floats:
        """Return the number of the level that is nearest to each value, with halves going up."""
        return np.asarray(np.floor(values + 0.5).clip(self.first, self.first + len(self.cuts)))

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def index(self, ratings: Floats) -> Ints:
        """Return the index of each rating's level, counting from 0."""
        return np.searchsorted(self.cuts, ratings + 1e-9, side="right")

    def targets(self, ratings: Floats) -> Floats:
        """Take (recordings, raters), and return the number of the level of each recording's mean rating."""
        return np.asarray(self.first + self.index(np.nanmean(ratings, axis=1)), float)

    def votes(self, ratings: Floats) -> Floats:
        """Return (recordings, levels): the share of each recording's raters who put it in each level."""
        counts = (np.eye(len(self))[self.index(ratings)] * np.isfinite(ratings)[..., None]).sum(axis=1)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def spread(self, ratings: Floats) -> Floats:
        """Return how many levels apart each recording's highest and lowest ratings are.

        Floored levels use the ratings themselves, so half points count.
        """
        values = ratings if self.floored else np.where(np.isfinite(ratings), self.index(ratings), np.nan)
        return np.asarray(np.nanmax(values, axis=1) - np.nanmin(values, axis=1))

    def names(self) -> list[str]:
        """Return each level's name: its number and, unless the levels are floored, its range of ratings."""
        if self.floored:
            return [str(self.first + i) for i in range(len(self))]
        between = (f"{low:g} to under {high:g}" for low, high in pairwise(self.cuts))
        ranges = [f"under {self.cuts[0]:g}", *between, f"{self.cuts[-1]:g} or more"]
        return [f"{number} ({text})" for number, text in enumerate(ranges, 1)]


def parse_cuts(levels: str | Sequence[float] | None) -> tuple[float, ...]:
    """Return the cuts that the user gave, as numbers or as text such as "5,7,9". They must be rising."""
    try:
        cuts = tuple(map(float, levels.split(",") if isinstance(levels, str) else levels or ()))
    except ValueError:
        cuts = (np.nan,)
    if not (np.isfinite(cuts).all() and (np.diff(cuts) > 0).all() and len(cuts) < MAX_LEVELS):
        raise OrfkitError(
            f"--levels {levels}: give up to ten rising numbers with commas between, as in 5,7,9."
        )
    return cuts
