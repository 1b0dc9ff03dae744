"""The one shape that every head has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

from numpy.typing import NDArray

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads.study import Labels

State = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Options:
    head: str = "vanilla"
    layer: int | str = "gaussian"
    frame_stack: tuple[int, ...] = ()
    seed: int = 0


class Learner(Protocol):
    def fit(self, x: Any, labels: Labels) -> Floats:
        """Learn, and return a validation prediction for each row, from a model that did not train on it."""

    def predict(self, x: Any) -> Floats:
        """(recordings,), on the raters' scale."""


class Head(Learner, Protocol):
    state: State  # all that was learned

    def __init__(self, options: Options, device: str = "cpu") -> None: ...

    def inputs(self, cache: FeatureCache) -> Any:
        """What the head reads, with a row for each of `cache.ids`. An array of rows selects from it."""

    def describe(self) -> str:
        """The architecture, in a few words."""

    def restore(self, state: Mapping[str, NDArray[Any]]) -> Self:
        self.state = dict(state)
        return self
