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
    """A mapping from layer to frames, which is written window by window and read one whole layer at a time.

    Its temporary file has no name, and is deleted with this object.
    """

    def __init__(self, folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # For each layer, this lists every window's file position, frame count, and `Frames` without the values.
        self._windows: dict[int, list[tuple[int, int, Frames]]] = {}

    def add(self, window: Mapping[int, Frames]) -> None:
        """Append the next window's frames, given by layer."""
        for layer, frames in window.items():
            metadata = replace(frames, values=frames.values[:0].copy())
            position = self._file.seek(0, os.SEEK_END)
            self._windows.setdefault(layer, []).append((position, len(frames.values), metadata))
            self._file.write(frames.values.tobytes())

    def __getitem__(self, layer: int) -> Frames:
        windows = self._windows[layer]
        template = windows[0][2].values
        whole = Frames(np.empty((sum(count for _, count, _ in windows), template.shape[1]), template.dtype))
        ranges = [
            (f.offset, f.offset + 255 * f.scale)
            for *_, f in windows
            if f.scale is not None and f.offset is not None
        ]
        if ranges:
            # Each window was quantised over its own range, so all are requantised over a common one.
            lowest, highest = np.min(ranges, axis=(0, 1)), np.max(ranges, axis=(0, 1))
            whole = replace(
                whole, scale=np.maximum((highest - lowest) / 255, np.float32(1e-30)), offset=lowest
            )
        first = 0
        for position, count, metadata in windows:
            part = whole.values[first : first + count]
            first += count
            self._file.seek(position)
            self._file.readinto(part.data)
            if whole.scale is not None and whole.offset is not None:
                decoded = replace(metadata, values=part).decode()
                part[:] = ((decoded - whole.offset) / whole.scale).round().clip(0, 255)
        return whole

    def __iter__(self) -> Iterator[int]:
        return iter(self._windows)

    def __len__(self) -> int:
        return len(self._windows)
