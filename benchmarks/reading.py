"""The accuracy of the letter judge's verdicts and WCPM: `python -m benchmarks.reading CORPUS`.

It takes the same options as `orfkit.pipeline.rebuild.letter_judge`.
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
from orfkit.pipeline.rebuild.judge_training import GOOD_FROM, WRONG_AT_MOST, fit
from orfkit.pipeline.rebuild.letter_judge import Material
from orfkit.pipeline.rebuild.miscues import CHANGED, Changes, Vocabulary, change_text

VERSIONS = 3  # The number of changed texts made for each passage.


def read_many(cache: FeatureCache, work: Sequence[tuple[str, str, Judge]]) -> list[Reading]:
    """Return the reading of each (recording id, text, judge) in `work`, computed in parallel."""

    def contours(id: str) -> dict[str, Contour]:
        return {name: cache.contour(id, name) for name in ("log_probs", "pitch", "intensity", "bands")}

    jobs = (delayed(read_along)(contours(id), np.inf, Annotation(text), judge) for id, text, judge in work)
    return list(Parallel(n_jobs=-1)(jobs))


def judged_words(material: Material, judges: dict[str, Judge], changes: Changes) -> pd.DataFrame:
    """Return a row for each word of each changed passage, with the judge's verdict and the truth.

    In a reading that was flagged with a problem, every word counts as marked wrong.
    """
    random = np.random.default_rng(1)
    vocabulary = Vocabulary(material.passages)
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
    """Format the error rates of the rows of `judged_words`, for all readers, children and adults."""
    rows: list[Sequence[object]] = [
        ("", "well-read, marked wrong", "changed, caught", "% correct off, a reader", "a passage", "flagged")
    ]
    groups = {"all": words, "children": words[words["child"]], "adults": words[~words["child"]]}
    for name, group in groups.items():
        false_alarms = 1 - group["right"][group["score"] >= GOOD_FROM].mean()
        caught = 1 - group["right"][group["score"] == CHANGED].mean()
        miss = 100 * (group["right"].astype(int) - group["truth"].astype(int))
        errors = (miss.groupby(group[unit]).mean().abs().mean() for unit in ("speaker", "case"))
        flagged = group[group["flagged"]]["case"].nunique()
        rows.append((name, f"{false_alarms:.1%}", f"{caught:.1%}", *(f"{e:.2f}" for e in errors), flagged))
    return aligned(rows)


def wrong_passages(material: Material, judges: dict[str, Judge]) -> str:
    """Return a line that says how many passages are flagged when compared with another reader's text."""
    pairs = zip(material.passages, np.roll(np.arange(len(material.passages)), 7), strict=True)
    work = [(p.id, " ".join(material.passages[other].words), judges[p.speaker]) for p, other in pairs]
    flagged = [bool(reading.problem) for reading in read_many(material.passage_cache, work)]
    return f"Against another reader's text, {sum(flagged)} of {len(flagged)} passages are flagged."


def forest_with_unseen_speakers(cache: FeatureCache, dataset: RatedDataset, judges: dict[str, Judge]) -> str:
    """Return a line with the random forest's held-out Pearson correlation on fluency.

    Each test fold's forest gets all its measures from the judge that never saw that fold.
    """
    texts = cache.table["text"]
    truth, predictions = [], []
    for split in dataset.splits():
        judge = judges[dataset.speakers[split.test[0]]]
        readings = read_many(cache, [(id, texts[id], judge) for id in dataset.ids])
        table = pd.DataFrame([reading.measures for reading in readings], index=dataset.ids).join(
            cache.functionals
        )
        forest = Forest(Options())
        forest.fit(FeatureTable(table)[split.train], split.labels)
        truth.append(split.truth)
        predictions.append(forest.predict(FeatureTable(table)[split.test]))
    pearson = correlations(np.concatenate(truth), np.concatenate(predictions))["pearson"]
    return f"Forest on fluency: Pearson {pearson:.3f}"


def sample_errors(cache: FeatureCache) -> tuple[float, float]:
    """Return the mean error of WCPM and the median error of word starts in seconds, against the sample's script."""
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
    dataset = RatedDataset.of(material.sentence_cache, "fluency")
    judges: dict[str, Judge] = {}
    for split in dataset.splits():
        unseen = set(dataset.speakers[split.test])
        judges |= dict.fromkeys(unseen, fit(material.examples, without=unseen))
    for name, changes in (
        ("any other word", {"swapped": 0.05}),
        ("one spelt much like it", {"spelt alike": 0.05}),
    ):
        print(
            f"\n5% of the words swapped for {name}\n{word_table(judged_words(material, judges, changes))}",
            flush=True,
        )
    print(wrong_passages(material, judges), flush=True)
    print(forest_with_unseen_speakers(material.sentence_cache, dataset, judges))


if __name__ == "__main__":
    main()
