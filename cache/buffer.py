"""Gathering recordings into shards. Any number of processes may do so, since no two shards share a name."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from orfkit.cache import shards
from orfkit.cache.records import Contour, Features, Frames, Reading

SHARD_BYTES = 128 << 20
SHARD_SECONDS = 30  # about the most work that a crash can cost
LONG_BYTES = 8 << 20  # of one layer's frames: a longer recording gets a shard for each layer


class ShardBuffer:
    def __init__(self, folder: Path, recipe: Mapping[str, Any], written: Callable[[Path], object]) -> None:
        """`written` is told of each shard."""
        self.folder, self.recipe, self._written = folder, recipe, written
        self._empty()

    def _empty(self) -> None:
        self._features: dict[str, Features] = {}
        self._frames: dict[tuple[int, ...], dict[str, Mapping[int, Frames]]] = {}
        self._readings: dict[bool, dict[str, Reading]] = {}
        self._copies: dict[str, Contour] = {}
        self._bytes, self._flushed = 0, time.monotonic()

    def add(
        self,
        key: str,
        features: Features | None,
        frames: Iterable[tuple[int, Frames]],
        readings: Mapping[str, Reading],
        copies: Mapping[str, Contour],
    ) -> None:
        """Take any of one recording's arrays: its features, layers' frames, readings and augmented copies."""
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
            self._bytes += 0 if reading.vectors is None else reading.vectors.nbytes
        if features is not None:
            self._features[key] = features
            self._bytes += features.mean.nbytes + features.sd.nbytes
            self._bytes += sum(contour.values.nbytes for contour in features.contours.values())
        self._copies |= copies
        self._bytes += sum(contour.values.nbytes for contour in copies.values())
        self.flush_if_due()

    def flush_if_due(self) -> None:
        if self._bytes >= SHARD_BYTES or time.monotonic() - self._flushed >= SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        features, frames, readings, copies = self._features, self._frames, self._readings, self._copies
        self._empty()
        for recordings in frames.values():
            self._written(shards.write_frames(self.folder, self.recipe, recordings))
        for group in readings.values():
            self._written(shards.write_readings(self.folder, self.recipe, group))
        if copies:
            self._written(shards.write_copies(self.folder, self.recipe, copies))
        if features:  # last, since they are what makes a recording usable
            self._written(shards.write_features(self.folder, self.recipe, features))
