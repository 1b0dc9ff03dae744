"""Dividing speakers into folds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache.records import Floats, Ints

FOLDS = 6


def speaker_folds(speakers: NDArray[Any], scores: Floats, count: int = FOLDS) -> Ints:
    """A fold from 0 for each recording, with no speaker in two and a like spread of scores.

    Speakers are ranked by mean score and dealt in rounds, one to each fold. In a round, the speaker with
    most recordings goes to the fold with fewest; ties run forwards and backwards in turn.
    """
    _, speaker, sizes = np.unique(speakers, return_inverse=True, return_counts=True)
    ranked = np.argsort((np.bincount(speaker, scores) / sizes).round(9), kind="stable")
    fold_of, filled = np.empty(len(sizes), int), np.zeros(count, int)
    for turn, first in enumerate(range(0, len(ranked), count)):
        dealt = ranked[first : first + count]
        dealt = dealt[np.argsort(-sizes[dealt], kind="stable")]
        order = np.arange(count)[:: -1 if turn % 2 else 1]
        folds = order[np.argsort(filled[order], kind="stable")][: len(dealt)]
        fold_of[dealt] = folds
        filled[folds] += sizes[dealt]
    return fold_of[speaker]
