"""Models that are trained from the cache, and their evaluation on unseen speakers."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orfkit.heads.evaluation.cross_validation import Evaluation
    from orfkit.heads.evaluation.own_model import evaluate
    from orfkit.heads.scorer import Scorer
    from orfkit.heads.training.layer_weights import pooled_layers

__all__ = ["Evaluation", "Scorer", "evaluate", "pooled_layers"]

_MODULES = {
    "Evaluation": "evaluation.cross_validation",
    "Scorer": "scorer",
    "evaluate": "evaluation.own_model",
    "pooled_layers": "training.layer_weights",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a name on first use, so that checking a manifest's ratings does not wait for torch."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
