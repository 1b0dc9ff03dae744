"""90% intervals round a prediction, from the errors on held-out speakers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from orfkit.cache.records import Floats

COVERAGE = 0.9
KNOTS = 21
REACH = 0.07  # of the predictions' range: errors this near a knot set its interval
FEWEST = 100  # errors, however far away they are


@dataclass(frozen=True)
class ScoreIntervals:
    """Weak readings are harder to rate than good ones, so the width follows the prediction."""

    knots: Sequence[float]  # predictions
    below: Sequence[float]  # how far the interval reaches at each
    above: Sequence[float]
    scale: Sequence[float]  # the lowest and highest rating

    @classmethod
    def fit(cls, held_out: pd.DataFrame) -> "ScoreIntervals":
        """From the `speaker`, `target` and `prediction` of recordings that the models did not learn from."""
        target, prediction = held_out["target"].to_numpy(), held_out["prediction"].to_numpy()
        speaker = pd.factorize(held_out["speaker"])[0]
        knots, reaches = np.linspace(prediction.min(), prediction.max(), KNOTS), []
        for knot in knots:
            distance = np.abs(prediction - knot)
            near = distance <= max(REACH * np.ptp(prediction), np.sort(distance)[:FEWEST][-1])
            # One speaker's errors are alike, so where few speakers are seen the tails reach further.
            speakers = near.sum() ** 2 / np.square(np.bincount(speaker[near])).sum()
            tail = max(0, 1 - COVERAGE * (1 + 0.5 / speakers)) / 2
            low, high = np.quantile(
                (target - prediction)[near], [tail, 1 - tail], method="weibull"
            )  # unbiased
            reaches.append((-low, high))
        below, above = np.maximum(reaches, 0).T.tolist()
        return cls(knots.tolist(), below, above, [float(target.min()), float(target.max())])

    def bounds(self, prediction: Floats) -> tuple[Floats, Floats]:
        low = np.maximum(prediction - np.interp(prediction, self.knots, self.below), self.scale[0])
        high = np.minimum(prediction + np.interp(prediction, self.knots, self.above), self.scale[1])
        return np.minimum(low, prediction), np.maximum(high, prediction)
