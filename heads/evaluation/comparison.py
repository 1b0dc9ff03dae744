"""Whether one set of held-out predictions is better than another, from resampling speakers in pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from orfkit.cache.records import Floats
from orfkit.heads.evaluation import metrics, ordinal_metrics


class Difference(NamedTuple):
    """A metric of one run, and how far it lies above the same metric of a baseline."""

    value: float
    difference: float
    low: float  # The ends of the difference's 95% interval.
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def differences(baseline: pd.DataFrame, other: pd.DataFrame, ordinal: bool) -> dict[str, Difference]:
    """Return each metric's difference. Both tables have `speaker`, `target` and `prediction` for the same rows.

    The resamples' percentiles would find too many differences among few speakers. So the interval is Student's, on
    their standard deviation.
    """
    speakers = baseline["speaker"].to_numpy()
    count = len(set(speakers))
    (first, first_resamples), (second, second_resamples) = (
        _measure(rows, speakers, ordinal) for rows in (baseline, other)
    )
    widening = (
        stdtrit(count - 1, (1 + metrics.CONFIDENCE) / 2) * np.sqrt(count / (count - 1))
        if count > 1
        else np.nan
    )
    result = {}
    for name, value in second.items():
        gap, reach = (
            value - first[name],
            float(widening * np.std(second_resamples[name] - first_resamples[name])),
        )
        result[name] = Difference(value, gap, gap - reach, gap + reach)
    return result


def _measure(
    rows: pd.DataFrame, speakers: Floats, ordinal: bool
) -> tuple[dict[str, float], dict[str, Floats]]:
    values = rows[["target", "prediction"]].to_numpy(float)
    if not ordinal:
        target, prediction = values.T
        return metrics.metrics(target, prediction), metrics.resampled(target, prediction, speakers)
    rated, predicted = (values - values.min()).round().astype(int).T
    levels = round(np.ptp(values)) + 1
    return ordinal_metrics.metrics(rated, predicted, levels), ordinal_metrics.resampled(
        rated, predicted, levels, speakers
    )


def tied_with_best(
    predictions: Sequence[pd.DataFrame], validation: Sequence[float], ordinal: bool
) -> list[bool]:
    """Return, for each design, whether it is not clearly worse on the test data than the best one.

    The best is picked by `validation`, since picking it on the test data would exaggerate its lead.
    """
    best = predictions[int(np.argmax(validation))]
    metric = "linear_kappa" if ordinal else "ccc"
    return [not differences(best, rows, ordinal)[metric].high < 0 for rows in predictions]
