"""Named features with a row for each recording."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats, Ints


def hand_crafted(cache: FeatureCache) -> pd.DataFrame:
    """Return a table of the reading measures, and of the eGeMAPS functionals if the cache has them."""
    return cache.measures.join(cache.functionals) if cache.settings.egemaps else cache.measures


@dataclass(frozen=True)
class FeatureTable:
    """A table of features that, like any head's inputs, can be indexed by an array of rows."""

    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Ints) -> "FeatureTable":
        return FeatureTable(self.table.iloc[rows])

    def take(self, names: Sequence[str]) -> Floats:
        """Return the named columns as (recordings, names), or raise `OrfkitError` if one is missing."""
        if missing := [name for name in names if name not in self.table]:
            raise OrfkitError(
                f"This scorer needs '{missing[0]}', which the cache lacks. Extract into a new cache without "
                "--no-egemaps."
            )
        return self.table[list(names)].to_numpy(np.float32)


def pack_names(names: Sequence[str]) -> NDArray[np.uint8]:
    """Return names as an array of bytes, which safetensors can hold."""
    return np.frombuffer(json.dumps(list(names)).encode(), np.uint8)


def unpack_names(packed: NDArray[Any]) -> list[str]:
    """Return the names that `pack_names` packed."""
    return list(json.loads(packed.tobytes()))
