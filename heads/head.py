"""The one shape that every head has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeAlias

import pandas as pd
import torch
from numpy.typing import NDArray

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.training.layer_weights import WEIGHTINGS
from orfkit.heads.training.objectives import State

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CPU = torch.device("cpu")

Report: TypeAlias = "dict[str, Figure | pd.DataFrame]"  # by file name


@dataclass(frozen=True)
class Options:
    head: str = "vanilla"
    layer: int | str = "gaussian"
    frame_stack: tuple[int, ...] = ()
    loss: str = "ccc"
    pooling: str = ""
    input: str = ""
    seed: int = 0

    @property
    def ordinal(self) -> bool:
        return self.loss != "ccc"


class Learner(Protocol):
    def fit(self, x: Any, labels: Labels) -> Floats:
        """Learn, and return a validation prediction for each row, from a model that did not train on it, or NaN."""

    def predict(self, x: Any) -> Floats:
        """(recordings,), on the raters' scale."""


class Head(ABC):
    state: State  # all that was learned
    accepts: ClassVar[frozenset[str]] = frozenset()  # its options, besides the layer and the seed
    defaults: ClassVar[Mapping[str, str]] = {}
    ordinal_losses: ClassVar[tuple[str, ...]] = (
        "cce",
        "qwk",
    )  # if it accepts a loss; the first is the default
    layer_weightings: ClassVar[tuple[str, ...]] = WEIGHTINGS
    training_dtype = torch.float32  # The precision of a frame stack's products during training.
    reads_layers: bool = True
    reads_frames: bool = False
    reads_egemaps: bool = False
    reads_words: ClassVar[bool] = False  # or measures: whatever the alignment decides
    reads_word_vectors: ClassVar[bool] = False
    needs_text: ClassVar[bool] = False  # for every reading, if it learned with texts

    def __init__(self, options: Options, device: torch.device = CPU) -> None:
        self.options, self.device = options, device

    @abstractmethod
    def fit(self, x: Any, labels: Labels) -> Floats:
        """As a `Learner` does."""

    @abstractmethod
    def predict(self, x: Any) -> Floats: ...

    @abstractmethod
    def inputs(self, cache: FeatureCache) -> Any:
        """What the head reads, with a row for each of `cache.ids`. An array of rows selects from it."""

    @abstractmethod
    def describe(self) -> str:
        """The architecture, in a few words."""

    def report(self, fitted: Sequence[Self], cache: FeatureCache, caption: Sequence[str]) -> Report:
        """Plots and tables of what the heads of all test folds learned."""
        return {}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> Self:
        self.state = dict(state)
        return self
