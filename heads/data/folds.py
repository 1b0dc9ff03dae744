"""Dividing speakers and passages into folds."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache.errors import RowError
from orfkit.cache.records import Floats, Ints
from orfkit.cache.speakers import speaker_key

FOLDS = 6
TEST = "test"  # This is the name of the fold that holds a `split` column's test rows.


def speaker_folds(speakers: NDArray[Any], scores: Floats, count: int = FOLDS) -> Ints:
    """Return a fold index for each recording, with no speaker in two folds and a similar spread of scores in each.

    Speakers are ranked by mean score and dealt in rounds, one to each fold. In a round, the speaker with the most
    recordings goes to the fold with the fewest. Ties between folds are broken forwards and backwards in turn.
    """
    _, speaker, sizes = np.unique(speakers, return_inverse=True, return_counts=True)
    ranked = np.argsort((np.bincount(speaker, scores) / sizes).round(9), kind="stable")
    fold_of, filled = np.empty(len(sizes), int), np.zeros(count, int)
    for turn, first in enumerate(range(0, len(ranked), count)):
        dealt = ranked[first : first + count]
        dealt = dealt[np.argsort(-sizes[dealt], kind="stable")]
        order = np.arange(count)
        if turn % 2:
            order = order[::-1]
        folds = order[np.argsort(filled[order], kind="stable")][: len(dealt)]
        fold_of[dealt] = folds
        filled[folds] += sizes[dealt]
    return fold_of[speaker]


def some_speakers(
    speakers: NDArray[Any], folds: NDArray[Any], count: int, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Return a mask of the recordings of `count` random speakers, taken from each fold in turn.

    With the same generator, a larger count includes the speakers of a smaller one.
    """
    in_folds = [random.permutation(np.unique(speakers[folds == fold])) for fold in np.unique(folds)]
    in_turn = [speaker for each in zip_longest(*in_folds) for speaker in each if speaker is not None]
    return np.isin(speakers, in_turn[:count])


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
            part = first.setdefault(speaker_key(speaker), cell.lower())
            if part != cell.lower():
                both_parts = " and ".join(sorted([part, cell.lower()], reverse=True))
                places = "two folds" if column == "fold" else both_parts
                raise RowError(
                    source,
                    id,
                    f"puts speaker '{speaker}' in {places}, by column '{column}'. Keep each speaker in one, or "
                    "remove the column.",
                )


def identify_passages(names: Sequence[str], texts: Sequence[str]) -> NDArray[Any]:
    """Return a passage label for each recording, which is blank if it has neither a name nor a text.

    Two recordings are of the same passage if they share its name or its words.
    """
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while parent.setdefault(key, key) != key:
            key = parent[key]
        return key

    keys = []
    for name, text in zip(names, texts, strict=True):
        known = {"name": name.casefold(), "text": " ".join(re.findall(r"[^\W_]+", text.casefold()))}
        aliases = [f"{kind}:{value}" for kind, value in known.items() if value] or [""]
        parent[root(aliases[-1])] = root(aliases[0])
        keys.append(aliases[0])
    return np.array([root(key) for key in keys], object)


def passage_folds(passages: NDArray[Any], folds: NDArray[Any]) -> NDArray[Any]:
    """Return, for each recording, the fold that holds its passage out.

    A passage goes to the fold that has most of its readers, but passages that are read in several folds are shared
    out evenly.
    """
    fold_names, fold = np.unique(folds, return_inverse=True)
    names, passage = np.unique(passages, return_inverse=True)
    counts = np.zeros((len(names), len(fold_names)), int)
    np.add.at(counts, (passage, fold), 1)
    fold_of = counts.argmax(axis=1)
    shared = np.flatnonzero((counts > 0).sum(axis=1) > 1)
    room = np.full(len(fold_names), math.ceil(len(shared) / len(fold_names)))
    for number in shared[np.argsort(-counts[shared].sum(axis=1), kind="stable")]:
        fold_of[number] = np.where(room > 0, counts[number], -1).argmax()
        room[fold_of[number]] -= 1
    return np.asarray(fold_names[fold_of[passage]])
