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

SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Sequences:
    """A lazy collection of sequences, one for each recording. Indexing it by an array of rows gives a subset."""

    # Given the index `row * versions + version` in the whole corpus, this returns a (steps, layers, dim) array.
    source: Callable[[int], Floats]
    rows: Ints  # The rows of the whole corpus that this subset holds.
    usual_length: float  # The typical number of steps in a sequence, which is used to size batches.
    # Each recording has this many versions: the original and its augmented copies. They share a row, and so a fold.
    versions: int = 1

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Ints) -> "Sequences":
        return replace(self, rows=self.rows[rows])

    def read(self, row: int, version: int = 0) -> Floats:
        """Return one recording's (steps, layers, dim). Version 0 is the original, and others are augmented copies."""
        return self.source(int(self.rows[row]) * self.versions + version)

    def sample(self) -> Iterator[Floats]:
        """Return up to `SAMPLE_SIZE` evenly spaced sequences, for estimating how to normalise the inputs."""
        return map(self.read, range(0, len(self), len(self) // SAMPLE_SIZE + 1))


def layer_sequences(
    read: Callable[[str, int], Floats], cache: FeatureCache, layer: int | str, spooled: bool
) -> Sequences:
    """Return each recording's `read(id, layer)` under the chosen layer weights.

    If `spooled`, they are computed once and buffered on disk.
    """

    def weighted(row: int) -> Floats:
        return weigh_layers(partial(read, cache.ids[row]), layer, cache.model.layers)

    # The typical length is estimated from up to ten evenly spaced recordings.
    lengths = [len(weighted(row)) for row in range(0, len(cache), len(cache) // 10 + 1)]
    sequences = Sequences(weighted, np.arange(len(cache)), float(np.mean(lengths)))
    return spool(sequences, cache.path) if spooled else sequences


def spool(sequences: Sequences, beside: Path) -> Sequences:
    """Return the same sequences, computed once into an unnamed temporary file in the folder `beside`.

    The file is memory-mapped, so the system keeps as much of it in memory as fits.
    """
    offsets = [0]
    shape = sequences.read(0).shape[1:]
    try:
        file = tempfile.TemporaryFile(dir=beside)  # noqa: SIM115
    except OSError:  # The cache is read-only.
        file = tempfile.TemporaryFile()  # noqa: SIM115
    with file:
        for row in range(len(sequences)):
            values = sequences.read(row)
            file.write(values.tobytes())
            offsets.append(offsets[-1] + len(values))
        file.flush()
        stored = np.asarray(np.memmap(file, np.float32, "r", shape=(offsets[-1], *shape)))
    return Sequences(
        lambda row: stored[offsets[row] : offsets[row + 1]], np.arange(len(sequences)), sequences.usual_length
    )
