"""The interface that a family of encoders must implement."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orfkit.pipeline.encoders.shape import Shape

if TYPE_CHECKING:
    import torch

    from orfkit.pipeline.encoders.listener_heads import ListenerHeads
    from orfkit.pipeline.encoders.network import TransformersNetwork
    from orfkit.pipeline.encoders.tuned.transformer import TunedNetwork


class Family(ABC):
    """Encoders of one architecture. Import torch only inside `load` and `tune`, since it takes seconds."""

    @abstractmethod
    def shape(self, config: Mapping[str, Any], preprocessor: Mapping[str, Any]) -> Shape:
        """Describe a checkpoint from its JSON files. Raise `ValueError`, with the reason, if it cannot be run."""

    @abstractmethod
    def load(self, folder: Path, shape: Shape, device: "torch.device") -> "TransformersNetwork":
        """Load a checkpoint into transformers' own modules."""

    def tune(self, plain: "TransformersNetwork", dtype: "torch.dtype") -> "TunedNetwork | None":
        """Return a faster equivalent of `plain` with matrix products in `dtype`, or None if there is none."""
        return None

    def contour_names(self) -> dict[str, tuple[str, ...]]:
        """Return the column names of each contour that `load_heads` gives."""
        return {}

    def load_heads(self, device: "torch.device") -> "ListenerHeads | None":
        """Return heads that orfkit ships for this family's layers, if it has any."""
        return None
