"""The frames of a long recording, kept on disk so that only one layer is ever in memory."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from orfkit.cache.records import Frames


class FramesOnDisk(Mapping[int, Frames]):
    """Windows are added in order, and a layer is read whole. The file has no name, and goes with this object."""

    def __init__(self, folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._windows: dict[int, list[tuple[int, int, Frames]]] = {}  # place, count, and all but the values

    def add(self, window: Mapping[int, Frames]) -> None:
        for layer, frames in window.items():
            bare = replace(frames, values=frames.values[:0].copy())
            self._windows.setdefault(layer, []).append(
                (self._file.seek(0, os.SEEK_END), len(frames.values), bare)
            )
            self._file.write(frames.values.tobytes())

    def __getitem__(self, layer: int) -> Frames:
        windows = self._windows[layer]
        like = windows[0][2].values
        whole = Frames(np.empty((sum(count for _, count, _ in windows), like.shape[1]), like.dtype))
        ranges = [
            (f.offset, f.offset + 255 * f.scale)
            for *_, f in windows
            if f.scale is not None and f.offset is not None
        ]
        if ranges:  # each window was quantised over its own
            lowest, highest = np.min(ranges, axis=(0, 1)), np.max(ranges, axis=(0, 1))
            whole = replace(
                whole, scale=np.maximum((highest - lowest) / 255, np.float32(1e-30)), offset=lowest
            )
        first = 0
        for place, count, bare in windows:
            part = whole.values[first : (first := first + count)]
            self._file.seek(place)
            self._file.readinto(part.data)
            if whole.scale is not None and whole.offset is not None:
                part[:] = (
                    ((replace(bare, values=part).decode() - whole.offset) / whole.scale).round().clip(0, 255)
                )
        return whole

    def __iter__(self) -> Iterator[int]:
        return iter(self._windows)

    def __len__(self) -> int:
        return len(self._windows)
