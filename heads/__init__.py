"""Models over the cache, and their honest evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orfkit.heads.evaluation import Evaluation, evaluate
    from orfkit.heads.layers import pooled_mix
    from orfkit.heads.scorer import Scorer
else:

    def __getattr__(name: str) -> object:
        # Imported on first use, so that checking a manifest's ratings does not wait for torch.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = {"Scorer": "scorer", "pooled_mix": "layers"}
        return getattr(import_module(f"{__name__}.{modules.get(name, 'evaluation')}"), name)


__all__ = ["Evaluation", "Scorer", "evaluate", "pooled_mix"]
