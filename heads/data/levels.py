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
    cuts: tuple[float, ...]  # the lowest rating of each level but the first
    first: int  # the first level's number; the others count on from it
    floored: bool  # whether they are the raters' own whole points

    @classmethod
    def of(cls, ratings: Floats, cuts: Sequence[float], source: str) -> "Levels":
        """Levels from 1 at the given cuts or, with none, the floor of the raters' mean, as in the paper."""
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

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def index(self, ratings: Floats) -> Ints:
        """From 0."""
        return np.searchsorted(self.cuts, ratings + 1e-9, side="right")

    def targets(self, ratings: Floats) -> Floats:
        """(recordings, raters) → the number of the level of each mean rating."""
        return np.asarray(self.first + self.index(np.nanmean(ratings, axis=1)), float)

    def votes(self, ratings: Floats) -> Floats:
        """(recordings, levels): the share of a recording's raters who put it in each."""
        counts = (np.eye(len(self))[self.index(ratings)] * np.isfinite(ratings)[..., None]).sum(axis=1)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def spread(self, ratings: Floats) -> Floats:
        """(recordings,): how many levels apart its furthest two raters are. Half points count on their own scale."""
        values = ratings if self.floored else np.where(np.isfinite(ratings), self.index(ratings), np.nan)
        return np.asarray(np.nanmax(values, axis=1) - np.nanmin(values, axis=1))

    def names(self) -> list[str]:
        if self.floored:
            return [str(self.first + i) for i in range(len(self))]
        between = (f"{low:g} to under {high:g}" for low, high in pairwise(self.cuts))
        ranges = [f"under {self.cuts[0]:g}", *between, f"{self.cuts[-1]:g} or more"]
        return [f"{number} ({text})" for number, text in enumerate(ranges, 1)]


def parse_cuts(levels: str | Sequence[float] | None) -> tuple[float, ...]:
    try:
        cuts = tuple(map(float, levels.split(",") if isinstance(levels, str) else levels or ()))
    except ValueError:
        cuts = (np.nan,)
    if not (np.isfinite(cuts).all() and (np.diff(cuts) > 0).all() and len(cuts) < MAX_LEVELS):
        raise OrfkitError(
            f"--levels {levels}: give up to ten rising numbers with commas between, as in 5,7,9."
        )
    return cuts
