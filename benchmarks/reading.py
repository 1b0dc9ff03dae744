"""How right the reading is: `python -m benchmarks.reading CORPUS`, with the options of the judge's script.

Every figure on speechocean762 comes from judges that were fitted without the speakers that they judge.
"""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from orfkit import pipeline
from orfkit.cache import Contour, FeatureCache
from orfkit.cache.records import Reading
from orfkit.heads.data.feature_table import FeatureTable
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.evaluation.metrics import correlations
from orfkit.heads.head import Options
from orfkit.heads.models.forest import Forest
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.output.formatting import aligned
from orfkit.pipeline.paths import SAMPLE
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.counting import CORRECT, SELF_CORRECTED
from orfkit.pipeline.reading.judge.network import Judge
from orfkit.pipeline.reading.read_along import read_along
from orfkit.pipeline.rebuild.joined_readings import CHANGED, Changes, Vocabulary, change_text
from orfkit.pipeline.rebuild.judge import WRONG_AT_MOST, Material, fit

VERSIONS = 3  # of each passage's text
WELL_READ = 8  # the experts' median


def read_many(cache: FeatureCache, work: Sequence[tuple[str, str, Judge]]) -> list[Reading]:
    def contours(id: str) -> dict[str, Contour]:
        return {name: cache.contour(id, name) for name in ("log_probs", "pitch", "intensity", "bands")}

    jobs = (delayed(read_along)(contours(id), np.inf, Annotation(text), judge) for id, text, judge in work)
    return list(Parallel(n_jobs=-1)(jobs))


def judged_words(material: Material, judges: dict[str, Judge], changes: Changes) -> pd.DataFrame:
    """A row for each word of each passage. In a reading that was flagged, every word counts as marked wrong."""
    random, vocabulary = np.random.default_rng(1), Vocabulary(material.passages)
    cases = [
        (p, *change_text(p, changes, vocabulary, random)) for p in material.passages for _ in range(VERSIONS)
    ]
    readings = read_many(material.passage_cache, [(p.id, text, judges[p.speaker]) for p, text, _ in cases])
    tables = []
    for number, ((passage, _, scores), reading) in enumerate(zip(cases, readings, strict=True)):
        right = False if reading.problem else np.isin(reading.words["status"], (CORRECT, SELF_CORRECTED))
        columns = {
            "case": number,
            "speaker": passage.speaker,
            "child": passage.child,
            "flagged": bool(reading.problem),
        }
        tables.append(pd.DataFrame(columns | {"score": scores, "right": right}))
    return pd.concat(tables).assign(truth=lambda words: words["score"] > WRONG_AT_MOST)


def word_table(words: pd.DataFrame) -> str:
    rows: list[Sequence[object]] = [
        ("", "well-read, marked wrong", "changed, caught", "% correct off, a reader", "a passage", "flagged")
    ]
    for name, own in (
        ("all", words),
        ("children", words[words["child"]]),
        ("adults", words[~words["child"]]),
    ):
        alarms, caught = (
            1 - own["right"][which].mean() for which in (own["score"] >= WELL_READ, own["score"] == CHANGED)
        )
        miss = 100 * (own["right"].astype(int) - own["truth"].astype(int))
        errors = (miss.groupby(own[unit]).mean().abs().mean() for unit in ("speaker", "case"))
        rows.append(
            (
                name,
                f"{alarms:.1%}",
                f"{caught:.1%}",
                *(f"{e:.2f}" for e in errors),
                own[own["flagged"]]["case"].nunique(),
            )
        )
    return aligned(rows)


def wrong_passages(material: Material, judges: dict[str, Judge]) -> str:
    pairs = zip(material.passages, np.roll(np.arange(len(material.passages)), 7), strict=True)
    work = [(p.id, " ".join(material.passages[other].words), judges[p.speaker]) for p, other in pairs]
    flagged = [bool(reading.problem) for reading in read_many(material.passage_cache, work)]
    return f"Against another reader's text, {sum(flagged)} of {len(flagged)} passages are flagged."


def forest_with_unseen_speakers(cache: FeatureCache, dataset: RatedDataset, judges: dict[str, Judge]) -> str:
    """Each test fold's forest gets all its measures from the judge that never saw that fold."""
    texts, truth, predictions = cache.table["text"], [], []
    for split in dataset.splits():
        judge = judges[dataset.speakers[split.test[0]]]
        readings = read_many(cache, [(id, texts[id], judge) for id in dataset.ids])
        table = pd.DataFrame([reading.measures for reading in readings], index=dataset.ids).join(
            cache.functionals
        )
        (forest := Forest(Options())).fit(FeatureTable(table)[split.train], split.labels)
        truth.append(split.truth)
        predictions.append(forest.predict(FeatureTable(table)[split.test]))
    pearson = correlations(np.concatenate(truth), np.concatenate(predictions))["pearson"]
    return f"Forest on fluency: Pearson {pearson:.3f}"


def sample_errors(cache: FeatureCache) -> tuple[float, float]:
    """Against the sample's script: the mean error of WCPM, and the median error of word starts in seconds."""
    wcpm, starts = [], []
    for id, truth in pd.read_csv(SAMPLE.with_name("words.csv")).groupby("id"):
        scripted = 60 * (truth["status"] == CORRECT).sum() / (truth["end"].max() - truth["start"].min())
        wcpm.append(abs(cache.measures["wcpm"][str(id)] - scripted))
        starts.append(np.abs(cache.words(str(id))["start"].to_numpy() - truth["start"].to_numpy()))
    return float(np.mean(wcpm)), float(np.nanmedian(np.concatenate(starts)))


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--cache", type=Path, default="work/speechocean762")
@click.option("--work", type=Path, default="work/passages")
def main(corpus: Path, cache: Path, work: Path) -> None:
    pipeline.extract(SAMPLE, cache="work/demo/cache", model=BASE_MODEL)
    wcpm, start = sample_errors(FeatureCache("work/demo/cache"))
    print(
        f"Sample: WCPM is off by {wcpm:.2f} on average, word starts by {1000 * start:.0f} ms at the median."
    )
    pipeline.extract(corpus / "ratings.csv", cache=cache, model=BASE_MODEL)
    material = Material.prepare(corpus, cache, work)
    dataset, judges = RatedDataset.of(material.sentence_cache, "fluency"), dict[str, Judge]()
    for split in dataset.splits():
        unseen = set(dataset.speakers[split.test])
        judges |= dict.fromkeys(unseen, fit(material.examples, without=unseen))
    for name, changes in (
        ("any other word", Changes(swapped=0.05)),
        ("one spelt much like it", Changes(0, near=0.05)),
    ):
        print(
            f"\n5% of the words swapped for {name}\n{word_table(judged_words(material, judges, changes))}",
            flush=True,
        )
    print(wrong_passages(material, judges), flush=True)
    print(forest_with_unseen_speakers(material.sentence_cache, dataset, judges))


if __name__ == "__main__":
    main()
