"""Which recordings share a passage, and holding passages out."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def identify_passages(names: Sequence[str], texts: Sequence[str]) -> NDArray[Any]:
    """Recordings are of one passage if they share its name or its words. Blank where neither is given."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while parent.setdefault(key, key) != key:
            key = parent[key]
        return key

    keys = []
    for name, text in zip(names, texts, strict=True):
        known = {"name": name.casefold(), "text": " ".join(re.findall(r"[^\W_]+", text.casefold()))}
        own = [f"{kind}:{value}" for kind, value in known.items() if value] or [""]
        parent[root(own[-1])] = root(own[0])
        keys.append(own[0])
    return np.array([root(key) for key in keys], object)


def passage_folds(passages: NDArray[Any], folds: NDArray[Any]) -> NDArray[Any]:
    """For each recording, the fold that holds its passage out: where most of its readers are, shared out evenly."""
    (fold_names, fold), (names, passage) = (
        np.unique(labels, return_inverse=True) for labels in (folds, passages)
    )
    counts = np.zeros((len(names), len(fold_names)), int)
    np.add.at(counts, (passage, fold), 1)
    home, shared = counts.argmax(axis=1), np.flatnonzero((counts > 0).sum(axis=1) > 1)
    room = np.full(len(fold_names), math.ceil(len(shared) / len(fold_names)))
    for number in shared[np.argsort(-counts[shared].sum(axis=1), kind="stable")]:
        home[number] = np.where(room > 0, counts[number], -1).argmax()
        room[home[number]] -= 1
    return np.asarray(fold_names[home[passage]])
