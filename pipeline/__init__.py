"""Everything that touches audio or a user's files. Each command of the command line is one function here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orfkit.pipeline.classroom.app.server import serve
    from orfkit.pipeline.classroom.erasure.erase import erase
    from orfkit.pipeline.classroom.export import export
    from orfkit.pipeline.classroom.loaded_scorer import LoadedScorer
    from orfkit.pipeline.classroom.report import report
    from orfkit.pipeline.classroom.scoring import score
    from orfkit.pipeline.experiments.compare_runs import compare
    from orfkit.pipeline.experiments.probe_layers import probe
    from orfkit.pipeline.experiments.sweep import sweep
    from orfkit.pipeline.experiments.train_head import train
    from orfkit.pipeline.experiments.transfer import transfer
    from orfkit.pipeline.extraction.contents import info
    from orfkit.pipeline.extraction.extract import extract
    from orfkit.pipeline.sample.demo import demo

__all__ = [
    "LoadedScorer",
    "compare",
    "demo",
    "erase",
    "export",
    "extract",
    "info",
    "probe",
    "report",
    "score",
    "serve",
    "sweep",
    "train",
    "transfer",
]

_MODULES = {
    "LoadedScorer": "classroom.loaded_scorer",
    "compare": "experiments.compare_runs",
    "demo": "sample.demo",
    "erase": "classroom.erasure.erase",
    "export": "classroom.export",
    "extract": "extraction.extract",
    "info": "extraction.contents",
    "probe": "experiments.probe_layers",
    "report": "classroom.report",
    "score": "classroom.scoring",
    "serve": "classroom.app.server",
    "sweep": "experiments.sweep",
    "train": "experiments.train_head",
    "transfer": "experiments.transfer",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a command on first use, so that `info` does not wait for torch."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
