"""A scorer's error and bias for each group of readers."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from orfkit.heads.evaluation import metrics

SHOWN = ("mae", "bias", "pearson")
MIN_SPEAKERS = 3  # Resampling fewer speakers says nothing about a new speaker.


def by_group(predictions: pd.DataFrame, groups: Mapping[str, Sequence[int]]) -> pd.DataFrame:
    """Return a table of metrics and intervals, with a row for each named group of rows of `predictions`.

    A positive bias means that the scorer rates the group higher than its raters do.
    """
    rows = []
    for name, members in groups.items():
        target, prediction, speakers = (
            predictions[column].to_numpy()[list(members)] for column in ("target", "prediction", "speaker")
        )
        row: dict[str, object] = {"group": name, "recordings": len(target), "speakers": len(set(speakers))}
        values = metrics.metrics(target, prediction)
        enough = len(set(speakers)) >= MIN_SPEAKERS
        bounds = metrics.intervals(target, prediction, speakers) if enough else {}
        for metric in SHOWN:
            low, high = bounds.get(metric, (np.nan, np.nan))
            row |= {metric: values[metric], f"{metric}_low": low, f"{metric}_high": high}
        rows.append(row | {"mean_rating": target.mean()})
    return pd.DataFrame(rows)
