"""Dividing speakers into folds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache.errors import RowError
from orfkit.cache.records import Floats, Ints

FOLDS = 6
TEST = "test"  # the fold of a `split` column's test rows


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


def person(speaker: str) -> str:
    """ "Anna B" and "anna  b" are one child."""
    return " ".join(speaker.casefold().split())


def same_bytes(
    ids: Iterable[str], keys: Mapping[str, str], speakers: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Pairs of ids that are one audio under two speakers."""
    first: dict[str, str] = {}
    pairs = ((first.setdefault(keys[id], id), id) for id in ids if speakers.get(id))
    return [(a, b) for a, b in pairs if a != b and person(speakers[a]) != person(speakers[b])]


def check_division(table: Mapping[str, Sequence[str]], source: object) -> None:
    """Refuse a `split` or `fold` column that puts one speaker in two parts."""
    blanks = [""] * len(table["id"])
    speakers, splits = (table.get(name, blanks) for name in ("speaker", "split"))
    for column in ("split", "fold"):
        first: dict[str, str] = {}
        for id, speaker, split, cell in zip(
            table["id"], speakers, splits, table.get(column, blanks), strict=True
        ):
            if not (speaker and cell) or (column == "fold" and split.lower() == TEST):
                continue
            if (part := first.setdefault(person(speaker), cell.lower())) != cell.lower():
                places = (
                    "two folds"
                    if column == "fold"
                    else " and ".join(sorted([part, cell.lower()], reverse=True))
                )
                raise RowError(
                    source,
                    id,
                    f"puts speaker '{speaker}' in {places}, by column '{column}'. Keep each speaker in one, or "
                    "remove the column.",
                )
