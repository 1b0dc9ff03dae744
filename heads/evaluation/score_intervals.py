"""90% prediction intervals, estimated from the errors on held-out speakers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from orfkit.cache.records import Floats

COVERAGE = 0.9
KNOTS = 21
NEIGHBOURHOOD = 0.07  # A knot's interval comes from the errors within this share of the predictions' range.
MIN_ERRORS = 100  # At least this many errors are used for each knot, however far away they are.


@dataclass(frozen=True)
class ScoreIntervals:
    """Intervals whose width depends on the prediction, since weak readings are harder to rate than good ones."""

    knots: Sequence[float]  # The predictions at which the interval is estimated.
    below: Sequence[float]  # How far the interval extends below and above each knot.
    above: Sequence[float]
    scale: Sequence[float]  # The lowest and highest rating.

    @classmethod
    def fit(cls, held_out: pd.DataFrame) -> "ScoreIntervals":
        """Return intervals fitted to the `speaker`, `target` and `prediction` columns of held-out recordings."""
        target, prediction = held_out["target"].to_numpy(), held_out["prediction"].to_numpy()
        speaker = pd.factorize(held_out["speaker"])[0]
        knots = np.linspace(prediction.min(), prediction.max(), KNOTS)
        margins = []
        for knot in knots:
            distance = np.abs(prediction - knot)
            near = distance <= max(NEIGHBOURHOOD * np.ptp(prediction), np.sort(distance)[:MIN_ERRORS][-1])
            # One speaker's errors are alike, so the interval is wider where there are few speakers.
            speakers = near.sum() ** 2 / np.square(np.bincount(speaker[near])).sum()
            tail = max(0, 1 - COVERAGE * (1 + 0.5 / speakers)) / 2
            # Weibull's method gives unbiased coverage.
            low, high = np.quantile((target - prediction)[near], [tail, 1 - tail], method="weibull")
            margins.append((-low, high))
        below, above = np.maximum(margins, 0).T.tolist()
        return cls(knots.tolist(), below, above, [float(target.min()), float(target.max())])

    def bounds(self, prediction: Floats) -> tuple[Floats, Floats]:
        """Return each prediction's lower and upper bound, clipped to the scale but never past the prediction."""
        low = np.maximum(prediction - np.interp(prediction, self.knots, self.below), self.scale[0])
        high = np.minimum(prediction + np.interp(prediction, self.knots, self.above), self.scale[1])
        return np.minimum(low, prediction), np.maximum(high, prediction)
