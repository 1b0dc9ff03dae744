"""All that touches audio or a user's files. Each command of the command line is one function here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orfkit.pipeline.commands.demo import demo
    from orfkit.pipeline.commands.erase import erase
    from orfkit.pipeline.commands.export import export
    from orfkit.pipeline.commands.extract import extract
    from orfkit.pipeline.commands.info import info
    from orfkit.pipeline.commands.probe import probe
    from orfkit.pipeline.commands.score import score
    from orfkit.pipeline.commands.sweep import sweep
    from orfkit.pipeline.commands.train import train

__all__ = ["demo", "erase", "export", "extract", "info", "probe", "score", "sweep", "train"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Imported on first use, so that `info` does not wait for torch.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.commands.{name}"), name)
