"""Train the bundled scorer on speechocean762: `python -m orfkit.pipeline.rebuild.scorer CORPUS`.

CORPUS holds the training split's ratings.csv. The ratings are the work of its experts (Zhang et al.,
Interspeech 2021; CC BY 4.0).
"""

import logging
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from orfkit import pipeline
from orfkit.cache import Settings
from orfkit.cache.catalog import is_cache
from orfkit.cache.records import Features
from orfkit.cache.writer import CacheWriter, locked
from orfkit.heads.evaluation.score_intervals import ScoreIntervals
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.encoders.checkpoint import find_listener
from orfkit.pipeline.experiments.run_results import Run
from orfkit.pipeline.extraction.extract import extract_corpus
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.paths import BUNDLED
from orfkit.pipeline.rebuild.listener.cross_fitting import heard_by_strangers
from orfkit.pipeline.rebuild.listener.material import JOINED, PRECISION, Material

TRAINED_ON = "125 Mandarin-speaking learners, 58 of them children, reading single sentences (speechocean762)"
TARGETS = ("fluency", "prosodic")


def write_manifest(corpus: Path, material: Material, work: Path) -> Path:
    """Write a manifest of the sentences and of the passages joined from them, and return its path.

    A passage gets the mean ratings of its sentences. From the passages the scorer learns that neither length, nor a
    breath between sentences, nor a noisy room is the reader's fault.
    """
    table = pd.read_csv(corpus / "ratings.csv", dtype={"id": str, "speaker": str}).set_index("id", drop=False)
    table = table.loc[[rated.id for rated in material.sentences]]
    by_file = {rated.files[0]: rated.id for rated in material.sentences}
    ratings = [column for column in table.columns if column.rpartition("_")[0] in TARGETS]
    rows = []
    for number, passage in enumerate(material.passages):
        parts = table.loc[[by_file[file] for file in passage.files]]
        text = (". " if number % 2 else " ").join(parts["text"])  # Every other passage has full stops.
        row = {"id": passage.id, "speaker": passage.speaker, "age": parts["age"].iloc[0], "text": text}
        rows.append(row | {"sentences": " ".join(parts["id"])} | dict(parts[ratings].mean()))
    joined = pd.DataFrame(rows)
    manifest = pd.concat([table, joined])[joined.columns]
    manifest.assign(file=manifest["id"].map(material.cache.table["file"])).to_csv(
        work / "ratings.csv", index=False
    )
    return work / "ratings.csv"


def train(corpus: Path, work: Path) -> Run:
    """Return the run of a fusion head, trained on what `rebuild.listener` left in the folder `work`."""
    material = Material.prepare(corpus, work)
    cache = work / "rated-cache"
    if not is_cache(cache):
        _store_features(material, work, cache)
    extract_corpus(
        read_corpus(write_manifest(corpus, material, work)), cache, Request(frames="none", word_vectors=False)
    )
    return pipeline.train(cache=cache, head="fusion", target=TARGETS, out=work / "run")


def _store_features(material: Material, work: Path, folder: Path) -> None:
    """Make a cache like the listener's own, but with each recording heard by heads that never heard its speaker."""
    source = material.cache
    layers = range(source.model.layers + 1)
    means, sds = (
        np.stack([read(layer) for layer in layers], axis=1) for read in (source.pooled, source.pooled_sd)
    )
    rows = {id: row for row, id in enumerate(source.ids)}
    with locked(folder):
        writer = CacheWriter(folder, new=(find_listener().model, Settings(PRECISION, egemaps=False)))
        for rated, contours in heard_by_strangers(material, work, material.sentences + material.passages):
            row = rows[rated.id]
            times = {name: float(source.times[name][rated.id]) for name in source.times.columns}
            features = Features(
                **times, mean=means[row], sd=sds[row], functionals={}, contours=contours, aligner_moments=None
            )
            writer.add(source.listing.keys[rated.id], features, [], {}, {})
        writer.set_listing(replace(source.listing, frames=[]))
        writer.flush()


def sentences(run: Run, target: str) -> pd.DataFrame:
    """Return the held-out predictions for single sentences.

    Joined passages are left out, because they have no rating of their own to calibrate on.
    """
    rows = run.outcomes[target].evaluation.predictions
    return rows[~rows["id"].str.startswith(JOINED)]


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--work",
    type=Path,
    default="work/listener",
    help="As for orfkit.pipeline.rebuild.listener, which comes first.",
)
def main(corpus: Path, work: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("orfkit").setLevel(logging.INFO)
    run = train(corpus, work)
    targets = {}
    for name, target in run.scorer.targets.items():
        calibration = ScoreIntervals.fit(sentences(run, name))
        targets[name] = replace(target, calibration=replace(calibration, scale=[0, 10]))
    BUNDLED.mkdir(exist_ok=True)
    replace(run.scorer, targets=targets, trained_on=TRAINED_ON).save(BUNDLED)
    click.echo(f"Wrote {BUNDLED}")


if __name__ == "__main__":
    main()
