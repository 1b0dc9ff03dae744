"""The fusion head with `--aligner listener`: `python -m benchmarks.fusion CORPUS CACHE`.

CACHE holds CORPUS through wav2vec2. The shipped listener and judges learned from these speakers, so each recording is
heard by a stand-in phone head, and judged by a stand-in judge, that were fitted without its speaker.
"""

import math
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.cache.catalog import is_cache
from orfkit.cache.records import Features, Floats
from orfkit.cache.writer import CacheWriter, locked
from orfkit.heads.evaluation.metrics import metrics
from orfkit.pipeline.encoders.checkpoint import find_listener
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.judge.network import Judge
from orfkit.pipeline.reading.read_along import read_along
from orfkit.pipeline.reading.version import reading_version
from orfkit.pipeline.rebuild.listener.cross_fitting import heard_by_strangers, speakers_by_half
from orfkit.pipeline.rebuild.listener.judge import fit_phone_judge, judge_examples
from orfkit.pipeline.rebuild.listener.material import Material

ADULT_AGE = 16
# These come from the letter judge, which has no stand-in.
UNFAIR = {"word_confidence_mean": math.nan, "word_confidence_lowest": math.nan}


def store_with_stand_ins(source: FeatureCache, material: Material, work: Path, folder: Path) -> None:
    """Make the cache that `extract --aligner listener` would, had the listener never met these speakers."""
    examples = judge_examples(material, work)
    judges: dict[str, Judge] = {}
    for speakers in speakers_by_half(material):
        judge = fit_phone_judge(examples[~np.isin(examples.speakers, list(speakers))])
        judges |= dict.fromkeys(speakers, judge)
    listener, listing = find_listener().model, source.listing
    own_layers, listener_layers = _pooled_layers(source), _pooled_layers(material.cache)
    with locked(folder):
        writer = CacheWriter(
            folder, new=(source.model, replace(source.settings, egemaps=False, aligner=listener.fingerprint))
        )
        writer.note_aligner(listener)
        for rated, heard in heard_by_strangers(material, work, material.sentences):
            id = rated.id
            contours = {
                name: source.contour(id, name) for name in source.contours(id) if name != "egemaps"
            } | heard
            times = {name: float(source.times[name][id]) for name in source.times.columns}
            mean, sd = own_layers[id]
            features = Features(
                **times,
                mean=mean,
                sd=sd,
                functionals={},
                contours=contours,
                aligner_moments=listener_layers[id],
            )
            reading = read_along(
                contours, times["duration"], Annotation(source.table["text"][id]), judges.get(rated.speaker)
            )
            reading = replace(reading, measures={**reading.measures, **UNFAIR})
            writer.add(listing.keys[id], features, [], {listing.readings[id]: reading}, {})
        writer.set_listing(replace(listing, frames=[], reading_version=reading_version()))
        writer.flush()


def _pooled_layers(cache: FeatureCache) -> dict[str, Floats]:
    """Return each recording's means and SDs, as (2, layers + 1, dim)."""
    layers = range(cache.model.layers + 1)
    stacked = np.array([[read(layer) for layer in layers] for read in (cache.pooled, cache.pooled_sd)])
    return dict(zip(cache.ids, np.moveaxis(stacked, 2, 0), strict=True))


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.argument("cache", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--work", type=Path, default="work/listener", help="What orfkit.pipeline.rebuild.listener left."
)
def main(corpus: Path, cache: Path, work: Path) -> None:
    folder = work / "stand-in-cache"
    if not is_cache(folder):
        store_with_stand_ins(FeatureCache(cache), Material.prepare(corpus, work), work, folder)
    run = pipeline.train(cache=folder, head="fusion", target="fluency,prosodic", out=work / "stand-in-run")
    ages = FeatureCache(folder).table["age"].astype(int)
    for target, outcome in run.outcomes.items():
        rows = outcome.evaluation.predictions
        children = rows[rows["id"].map(ages) < ADULT_AGE]
        pearson = metrics(children["target"].to_numpy(), children["prediction"].to_numpy())["pearson"]
        print(
            f"{target}: Pearson {outcome.evaluation.test['pearson']:.3f}, and {pearson:.3f} on the children"
        )


if __name__ == "__main__":
    main()
