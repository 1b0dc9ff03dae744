"""Evidence that comes from the words round an attempt. Both judges use it."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from orfkit.cache.records import Floats
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken


def surroundings(spoken: Sequence[Spoken], place: int) -> dict[str, float]:
    """Return the features of the gaps, extras and jumps on either side of an attempt."""
    item, values = spoken[place], {}
    for side, step in (("before", -1), ("after", 1)):
        other = spoken[place + step] if 0 <= place + step < len(spoken) else None
        gap = max(other.start - item.end, item.start - other.end) if other else 1.0
        values[f"gap_{side}"] = np.log(0.02 + np.clip(gap, 0, 1))
        values[f"extra_{side}"] = (
            np.log1p(len(other.said)) if other and other.index == EXTRA and gap < 0.3 else 0
        )
        values[f"jump_{side}"] = bool(other and other.index not in (EXTRA, item.index + step))
    return values


def mean_of_others(values: Floats, reach: int) -> Floats:
    """Return, for each word, the mean over the other words within `reach`. A lone word keeps its own value."""
    if len(values) == 1:
        return values
    total, count = (
        sliding_window_view(np.pad(v, reach), 2 * reach + 1).sum(1) - v
        for v in (values, np.ones(len(values)))
    )
    return np.asarray(total / count)
