"""The things that a cache holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

FORMAT_VERSION = 1
# The kinds of shard, each in a folder of that name.
FEATURES, FRAMES, READINGS, COPIES = KINDS = ("features", "frames", "readings", "copies")
SAMPLE_RATE = 16_000  # Hz


def same_weights(one: tuple[str, str], other: tuple[str, str]) -> bool:
    """Compare two checkpoints, each given as its `Model.fingerprint` and its `Model.weights`."""
    return one[0] == other[0] or (one[1] != "" and one[1] == other[1])


@dataclass(frozen=True)
class Model:
    """An encoder's checkpoint. `has_weights_of` tells whether two are the same, whatever their names."""

    name: str
    fingerprint: str  # A checksum of its weight files and architecture.
    layers: int
    dim: int
    front_end_norm: str  # "group", "layer" or "no"
    pre_norm: bool
    weights: str = ""  # A checksum of the tensors themselves, in whichever format. It may be unknown.

    def has_weights_of(self, other: "Model") -> bool:
        return same_weights((self.fingerprint, self.weights), (other.fingerprint, other.weights))

    def __str__(self) -> str:
        blocks = "pre-norm" if self.pre_norm else "post-norm"
        return f"{self.name} ({self.layers} layers × {self.dim}, {self.front_end_norm} norm, {blocks})"


@dataclass(frozen=True)
class Settings:
    """The choices that change a recording's features, and so never mix in one cache."""

    precision: str = "fast"
    trim: bool = True
    egemaps: bool = True
    aligner: str = ""  # the fingerprint of a second checkpoint that gives the log-probabilities


@dataclass(frozen=True)
class Contour:
    """Named values at regular times."""

    values: Floats  # (steps, len(names))
    names: tuple[str, ...]
    start: float  # centre of the first step, in seconds of the original file
    shift: float  # seconds between steps

    @property
    def times(self) -> Floats:
        return self.start + self.shift * np.arange(len(self.values))

    def __getitem__(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)]


@dataclass(frozen=True)
class Frames:
    """One layer of one recording: float32 as it is, or uint8 with a scale and offset for each channel."""

    values: NDArray[Any]  # (frames, dim)
    scale: Floats | None = None  # (dim,)
    offset: Floats | None = None  # (dim,)

    def decode(self) -> Floats:
        if self.scale is None or self.offset is None:
            return self.values
        decoded: Floats = self.values * self.scale
        decoded += self.offset
        return decoded


@dataclass(frozen=True)
class Features:
    """All that the audio of one recording gives, but for its layer frames."""

    duration: float  # of the original file, in seconds
    start: float  # the part that trimming kept
    end: float
    frame_start: float  # centre of the first layer frame
    frame_shift: float
    mean: Floats  # (layers + 1, dim)
    sd: Floats  # (layers + 1, dim)
    functionals: Mapping[str, float]
    contours: Mapping[str, Contour]


@dataclass(frozen=True)
class Reading:
    """All that depends on a recording's text. Tables are columns of equal length; docs/cache.md has them."""

    words: Mapping[str, NDArray[Any]]  # a row for each word of the passage
    spoken: Mapping[str, NDArray[Any]]  # a row for each thing said
    measures: Mapping[str, float]
    problem: str
    vectors: Floats | None = None  # (layers + 1, spoken, dim)
