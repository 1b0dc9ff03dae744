"""The interface that every head implements, and its options."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeAlias

import pandas as pd
from numpy.typing import NDArray

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.training.layer_weights import WEIGHTINGS
from orfkit.heads.training.rating_scale import State

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Report: TypeAlias = "dict[str, Figure | pd.DataFrame]"  # Keyed by file name.


@dataclass(frozen=True)
class Options:
    """The user's choice of a head and its design. `registry.choose_options` checks it and fills in defaults."""

    head: str = "vanilla"
    layer: int | str = "gaussian"
    frame_stack: tuple[int, ...] = ()  # The widths of the layers applied to each frame before pooling.
    loss: str = "ccc"
    # Only the x-vector head takes these two: how it pools over time, and which features it reads.
    pooling: str = ""
    input: str = ""
    seed: int = 0

    @property
    def ordinal(self) -> bool:
        """Whether the head predicts levels rather than scores."""
        return self.loss != "ccc"


class Learner(Protocol):
    """Anything that can be cross-validated."""

    def fit(self, x: Any, labels: Labels) -> Floats:
        """Train, and return for each row a prediction from a model that did not train on it, or NaN if none."""

    def predict(self, x: Any) -> Floats:
        """Return a prediction for each recording, on the raters' scale."""


class Head(ABC):
    """A model that learns ratings from a cache. Its attributes declare which options and features it uses."""

    state: State  # Everything that the head learned.
    accepts: ClassVar[frozenset[str]] = frozenset()  # The options it takes, besides the layer and the seed.
    defaults: ClassVar[Mapping[str, str]] = {}
    # The losses that predict levels, if the head accepts a loss. The first is the default.
    ordinal_losses: ClassVar[tuple[str, ...]] = ("cce", "qwk")
    layer_weightings: ClassVar[tuple[str, ...]] = WEIGHTINGS
    trains_in_bfloat16 = False  # Whether the frame stack's matrix products use bfloat16 during training.
    reads_layers: bool = True  # Whether it reads the encoder's hidden states, pooled or not.
    reads_frames: bool = False  # Whether it needs those hidden states frame by frame.
    reads_egemaps: bool = False
    # Whether it reads words, measures or anything else that depends on the alignment.
    reads_words: ClassVar[bool] = False
    reads_word_vectors: ClassVar[bool] = False
    needs_text: ClassVar[bool] = False  # Whether every reading needs a text, if it was trained with texts.

    def __init__(self, options: Options, device: str = "cpu") -> None:
        self.options, self.device = options, device

    @abstractmethod
    def fit(self, x: Any, labels: Labels) -> Floats:
        """Train, and return for each row a prediction from a model that did not train on it, or NaN if none."""

    @abstractmethod
    def predict(self, x: Any) -> Floats:
        """Return a prediction for each recording, on the raters' scale."""

    @abstractmethod
    def inputs(self, cache: FeatureCache) -> Any:
        """Return the head's inputs, with a row for each of `cache.ids`. They can be indexed by an array of rows."""

    @abstractmethod
    def describe(self) -> str:
        """Return the architecture in a few words."""

    def report(self, fitted: Sequence[Self], cache: FeatureCache, caption: Sequence[str]) -> Report:
        """Return plots and tables of what the `fitted` heads, one for each test fold, learned."""
        return {}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> Self:
        """Load a saved `state` into this head, and return the head."""
        self.state = dict(state)
        return self
