"""The records that a cache holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

FORMAT_VERSION = 1
# These are the kinds of shard (HDF5 file), each in a folder of that name. COPIES holds features of augmented audio.
FEATURES, FRAMES, READINGS, COPIES = KINDS = ("features", "frames", "readings", "copies")
SAMPLE_RATE = 16_000  # In Hz.


def same_weights(one: tuple[str, str], other: tuple[str, str]) -> bool:
    """Return whether two checkpoints, each a pair of `Model.fingerprint` and `Model.weights`, are the same."""
    fingerprint, weights = one
    other_fingerprint, other_weights = other
    if fingerprint == other_fingerprint:
        return True
    return weights != "" and weights == other_weights


@dataclass(frozen=True)
class Model:
    """An encoder's checkpoint. `has_weights_of` tells whether two are the same, whatever their names."""

    name: str
    fingerprint: str  # A checksum of its weight files and architecture.
    layers: int
    dim: int
    front_end_norm: str  # The normalisation in the convolutional front end: "group", "layer" or "no".
    pre_norm: bool
    weights: str = ""  # A checksum of the tensors themselves, whatever the file format. Empty if unknown.

    def has_weights_of(self, other: "Model") -> bool:
        """Return whether `other` is the same checkpoint, under any name and in any file format."""
        return same_weights((self.fingerprint, self.weights), (other.fingerprint, other.weights))

    def __str__(self) -> str:
        blocks = "pre-norm" if self.pre_norm else "post-norm"
        return f"{self.name} ({self.layers} layers × {self.dim}, {self.front_end_norm} norm, {blocks})"


@dataclass(frozen=True)
class Settings:
    """The choices that change a recording's features. All recordings in one cache share them."""

    precision: str = "fast"
    trim: bool = True
    egemaps: bool = True
    aligner: str = ""  # The fingerprint of a separate CTC checkpoint used for alignment, if there is one.


@dataclass(frozen=True)
class Contour:
    """Named values that are sampled at regular times, such as a pitch track."""

    values: Floats  # (steps, len(names))
    names: tuple[str, ...]
    start: float  # The centre of the first step, in seconds of the original file.
    shift: float  # The seconds between steps.

    @property
    def times(self) -> Floats:
        return self.start + self.shift * np.arange(len(self.values))

    def __getitem__(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)]


@dataclass(frozen=True)
class Frames:
    """One layer's frames for one recording, in float32 or as uint8 with a scale and offset for each channel."""

    values: NDArray[Any]  # (frames, dim)
    scale: Floats | None = None  # (dim,)
    offset: Floats | None = None  # (dim,)

    def decode(self) -> Floats:
        """Return the frames as floats, (frames, dim)."""
        if self.scale is None or self.offset is None:
            return self.values
        decoded: Floats = self.values * self.scale
        decoded += self.offset
        return decoded


@dataclass(frozen=True)
class Features:
    """Everything that is computed from one recording's audio, except its layer frames."""

    duration: float  # The length of the original file, in seconds.
    start: float  # The start and end of the part that trimming kept.
    end: float
    frame_start: float  # The centre of the first layer frame.
    frame_shift: float
    mean: Floats  # Each layer's mean over time, (layers + 1, dim). Layer 0 is the first block's input.
    sd: Floats  # (layers + 1, dim)
    functionals: Mapping[str, float]
    contours: Mapping[str, Contour]
    # With the listener as the aligner, its own layers' means and SDs, as (2, layers + 1, dim).
    aligner_moments: Floats | None = None


@dataclass(frozen=True)
class Reading:
    """Everything that depends on a recording's text.

    Each table maps column names to arrays of equal length. docs/cache.md describes the columns.
    """

    words: Mapping[str, NDArray[Any]]  # One row for each word of the passage.
    spoken: Mapping[str, NDArray[Any]]  # One row for each thing that the reader said.
    measures: Mapping[str, float]
    problem: str  # A message for the user about what went wrong, or empty.
    vectors: Floats | None = None  # Each layer's embedding of each spoken item, (layers + 1, spoken, dim).
