"""`orfkit demo`: every stage on the bundled sample."""

import logging
from dataclasses import dataclass
from pathlib import Path

from orfkit.pipeline.classroom.export import export
from orfkit.pipeline.classroom.scoring import score
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.experiments.layer_sweep import sweep
from orfkit.pipeline.experiments.probe_layers import probe
from orfkit.pipeline.experiments.train_head import train
from orfkit.pipeline.extraction.contents import SAMPLE_NOTE
from orfkit.pipeline.extraction.extract import extract
from orfkit.pipeline.output.formatting import aligned
from orfkit.pipeline.paths import SAMPLE, PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    wrote: dict[Path, str]

    def __str__(self) -> str:
        return (
            f"The demo wrote:\n{aligned([('', *row) for row in self.wrote.items()])}\n"
            f"It ran on {SAMPLE_NOTE},\nso its figures say nothing of real children. "
            "Next: `make extract DATA=your.csv`, or `orfkit extract your.csv`."
        )


def demo(*, model: PathLike = BASE_MODEL, cache: PathLike | None = None, out: PathLike = "work/demo") -> Demo:
    """Extract, export, train, sweep, probe and score, with a cache of the demo's own."""
    folder = Path(out).expanduser()
    cache = Path(cache or folder / "cache")
    log.info("== extract\n%s\n", extract(SAMPLE, cache=cache, model=model))
    log.info("== export\n%s\n", export(cache=cache, out=folder / "export"))
    log.info("== train\n%s\n", run := train(cache=cache, out=folder / "train"))
    log.info("== sweep\n%s\n", sweep(cache=cache, out=folder / "sweep"))
    log.info("== probe\n%s\n", probe(cache=cache, out=folder / "probe"))
    scorer = None if model == BASE_MODEL else run.path  # the bundled one is of the base model
    log.info("== score\n%s\n", score(SAMPLE, scorer=scorer, cache=cache, out=folder / "score"))
    return Demo(
        {
            cache: "every layer and contour, in HDF5",
            folder / "export": "measures.csv (WCPM, miscues, pauses), words.csv, textgrids/",
            folder / "train": "scatter.png, layer_weights.png, metrics.json, predictions.csv, the scorer",
            folder / "sweep": "sweep.png, sweep.csv: every layer and mix, W2VAligned and the forest",
            folder / "probe": "probe.png, layers.png, probe.csv: what the layers encode",
            folder / "score": "report.html for a teacher, scores.csv, words.csv",
        }
    )
