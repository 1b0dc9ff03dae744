"""Buffering recordings and writing them as shards.

Any number of processes may do so at once, since different shards never share a name.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from orfkit.cache import shards
from orfkit.cache.records import Contour, Features, Frames, Reading

SHARD_BYTES = 128 << 20
SHARD_SECONDS = 30  # This is about the most work that a crash can lose.
LONG_BYTES = 8 << 20  # If one layer's frames are larger, the recording gets a shard for each layer.


class ShardBuffer:
    """Collects recordings' arrays in memory, and writes them as shards when they are large or old enough."""

    def __init__(self, folder: Path, recipe: Mapping[str, Any], written: Callable[[Path], object]) -> None:
        """Buffer for the cache in `folder`. `written` is called with the path of each new shard."""
        self.folder, self.recipe, self._written = folder, recipe, written
        self._clear()

    def _clear(self) -> None:
        self._features: dict[str, Features] = {}
        self._frames: dict[tuple[int, ...], dict[str, Mapping[int, Frames]]] = {}
        self._readings: dict[bool, dict[str, Reading]] = {}
        self._copies: dict[str, Contour] = {}
        self._bytes = 0
        self._last_flush = time.monotonic()

    def add(
        self,
        key: str,
        features: Features | None,
        frames: Iterable[tuple[int, Frames]],
        readings: Mapping[str, Reading],
        copies: Mapping[str, Contour],
    ) -> None:
        """Add whichever of one recording's features, layer frames, readings and augmented copies are given."""
        held = {}
        for layer, values in frames:
            if values.values.nbytes > LONG_BYTES:
                self._written(shards.write_frames(self.folder, self.recipe, {key: {layer: values}}))
            else:
                held[layer] = values
                self._bytes += values.values.nbytes
        if held:
            self._frames.setdefault(tuple(held), {})[key] = held
        for name, reading in readings.items():
            self._readings.setdefault(reading.vectors is None, {})[name] = reading
            if reading.vectors is not None:
                self._bytes += reading.vectors.nbytes
        if features is not None:
            self._features[key] = features
            self._bytes += features.mean.nbytes + features.sd.nbytes
            self._bytes += sum(contour.values.nbytes for contour in features.contours.values())
        self._copies |= copies
        self._bytes += sum(contour.values.nbytes for contour in copies.values())
        self.flush_if_due()

    def flush_if_due(self) -> None:
        """Flush if the buffer holds `SHARD_BYTES`, or was last flushed `SHARD_SECONDS` ago."""
        if self._bytes >= SHARD_BYTES or time.monotonic() - self._last_flush >= SHARD_SECONDS:
            self._flush_on_the_way()

    def _flush_on_the_way(self) -> None:
        self.flush()

    def flush(self) -> None:
        """Write everything in the buffer as shards, and empty it."""
        features, frames, readings, copies = self._features, self._frames, self._readings, self._copies
        self._clear()
        for recordings in frames.values():
            self._written(shards.write_frames(self.folder, self.recipe, recordings))
        for group in readings.values():
            self._written(shards.write_readings(self.folder, self.recipe, group))
        if copies:
            self._written(shards.write_copies(self.folder, self.recipe, copies))
        if features:  # Features are written last, since they are what makes a recording usable.
            self._written(shards.write_features(self.folder, self.recipe, features))
