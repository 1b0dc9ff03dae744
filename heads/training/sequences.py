"""Recordings of different lengths, read one at a time, so that memory does not grow with the corpus."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats, Ints
from orfkit.heads.training.layer_weights import weigh_layers

SAMPLE = 200


@dataclass(frozen=True)
class Sequences:
    source: Callable[[int], Floats]  # (steps, layers, dim) of item `row * versions + version` of the whole
    rows: Ints
    usual_length: float
    versions: int = 1  # the original, then its augmented copies, which thus go wherever it goes

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Ints) -> "Sequences":
        return replace(self, rows=self.rows[rows])

    def read(self, row: int, version: int = 0) -> Floats:
        return self.source(int(self.rows[row]) * self.versions + version)

    def sample(self) -> Iterator[Floats]:
        """Enough of them to fit an input scaling on."""
        return map(self.read, range(0, len(self), len(self) // SAMPLE + 1))


def layer_sequences(
    read: Callable[[str, int], Floats], cache: FeatureCache, layer: int | str, spooled: bool
) -> Sequences:
    """`read(id, layer)` under the chosen layer weights."""

    def mixed(row: int) -> Floats:
        return weigh_layers(partial(read, cache.ids[row]), layer, cache.model.layers)

    lengths = [len(mixed(row)) for row in range(0, len(cache), len(cache) // 10 + 1)]
    sequences = Sequences(mixed, np.arange(len(cache)), float(np.mean(lengths)))
    return spool(sequences, cache.path) if spooled else sequences


def spool(sequences: Sequences, beside: Path) -> Sequences:
    """Compute each sequence once, into a nameless file that the system keeps in memory as far as it fits."""
    edges, shape = [0], sequences.read(0).shape[1:]
    try:
        file = tempfile.TemporaryFile(dir=beside)  # noqa: SIM115
    except OSError:  # a read-only cache
        file = tempfile.TemporaryFile()  # noqa: SIM115
    with file:
        for row in range(len(sequences)):
            values = sequences.read(row)
            file.write(values.tobytes())
            edges.append(edges[-1] + len(values))
        file.flush()
        stored = np.asarray(np.memmap(file, np.float32, "r", shape=(edges[-1], *shape)))
    return Sequences(
        lambda row: stored[edges[row] : edges[row + 1]], np.arange(len(sequences)), sequences.usual_length
    )
