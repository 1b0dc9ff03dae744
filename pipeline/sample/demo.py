"""`orfkit demo`: run every stage on the bundled sample."""

import logging
from dataclasses import dataclass
from pathlib import Path

from orfkit.pipeline.classroom.export import export
from orfkit.pipeline.classroom.scoring import score
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.experiments.probe_layers import probe
from orfkit.pipeline.experiments.sweep import sweep
from orfkit.pipeline.experiments.train_head import train
from orfkit.pipeline.extraction.contents import SAMPLE_NOTE
from orfkit.pipeline.extraction.extract import extract
from orfkit.pipeline.output.formatting import aligned
from orfkit.pipeline.paths import SAMPLE, PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    """The result of `demo`: the folders that it wrote."""

    wrote: dict[Path, str]  # A description of what each folder holds.

    def __str__(self) -> str:
        return (
            f"The demo wrote:\n{aligned([('', *row) for row in self.wrote.items()])}\n"
            f"It ran on {SAMPLE_NOTE},\nso its figures say nothing of real children. "
            "Next: `make extract DATA=your.csv`, or `orfkit extract your.csv`."
        )


def demo(*, model: PathLike = BASE_MODEL, cache: PathLike | None = None, out: PathLike = "work/demo") -> Demo:
    """Run `extract`, `export`, `train`, `sweep`, `probe` and `score` on the bundled sample.

    Args:
        model: The name or folder of a wav2vec2 checkpoint.
        cache: The folder of the demo's own feature cache. By default it is `cache` inside `out`.
        out: The folder that all results go into.

    Returns:
        The folders that were written, with a description of each.
    """
    folder = Path(out).expanduser()
    cache = Path(cache or folder / "cache")
    log.info("== extract\n%s\n", extract(SAMPLE, cache=cache, model=model))
    log.info("== export\n%s\n", export(cache=cache, out=folder / "export"))
    run = train(cache=cache, out=folder / "train")
    log.info("== train\n%s\n", run)
    log.info("== sweep\n%s\n", sweep(cache=cache, out=folder / "sweep"))
    log.info("== probe\n%s\n", probe(cache=cache, out=folder / "probe"))
    records = folder / "classroom"
    if model == BASE_MODEL:  # The bundled scorer runs on the listener, so it needs a cache of its own.
        scores = score(SAMPLE, cache=folder / "listener-cache", records=records, out=folder / "score")
    else:
        scores = score(SAMPLE, scorer=run.path, cache=cache, records=records, out=folder / "score")
    log.info("== score\n%s\n", scores)
    return Demo(
        {
            cache: "every layer and contour, in HDF5",
            folder / "export": "measures.csv (WCPM, miscues, pauses), words.csv, textgrids/",
            folder / "train": "scatter.png, layer_weights.png, metrics.json, predictions.csv, the scorer",
            folder / "sweep": "sweep.png, sweep.csv: every layer and weighting, W2VAligned and the forest",
            folder / "probe": "probe.png, layers.png, probe.csv: what the layers encode",
            folder / "score": "report.html for a teacher, scores.csv, words.csv",
            records: f"the records: see them with `orfkit serve --records {records}`",
        }
    )
