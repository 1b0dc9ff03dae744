"""How far the bundled scorer can be trusted: `python -m benchmarks.scorer CORPUS`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.cache.records import SAMPLE_RATE
from orfkit.heads.evaluation.score_intervals import ScoreIntervals
from orfkit.pipeline.audio import decode
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.experiments.run_results import Run
from orfkit.pipeline.extraction.audio_identity import list_recordings
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.extraction.run import extraction_run
from orfkit.pipeline.output.formatting import aligned
from orfkit.pipeline.rebuild import scorer
from orfkit.pipeline.rebuild.joined_readings import ADULT, write_wav

LEVELS = [-np.inf, 5, 6, 7, 8, 9, np.inf]
CHANGE_EVERY = 21  # The audio of one sentence in this many is changed.


def coverage(rows: pd.DataFrame, tested: pd.DataFrame) -> "pd.Series[bool]":
    """Return whether each rating in `tested` is inside its interval, calibrated on the other folds of `rows`."""
    parts = []
    for fold, group in tested.groupby("fold"):
        calibration = ScoreIntervals.fit(rows[rows["fold"] != fold])
        parts.append(group["target"].between(*calibration.bounds(group["prediction"].to_numpy())))
    return pd.concat(parts)


def without_texts(folder: Path) -> FeatureCache:
    """Return a view of the cache's recordings as if they had no texts. The cache keeps its own corpus."""
    with extraction_run(folder, Request(word_vectors=False)) as run:
        corpus = read_corpus(run.writer.catalog.listing.source)
        corpus, found = run.identify(
            replace(corpus, table={name: corpus.table[name] for name in ("id", "file")})
        )
        listing, recordings = list_recordings(corpus, found, run.writer.catalog)
        run.store_readings(recordings)
    return FeatureCache.of(run.writer.catalog, listing)


def predicted_from(cache: FeatureCache, run: Run, target: str) -> pd.DataFrame:
    """Return the sentences' rows, each predicted from the features in `cache` by the model that held it out."""
    rows = scorer.sentences(run, target)
    x = run.scorer.head.inputs(cache)
    folds = zip(run.outcomes[target].evaluation.folds, run.scorer.targets[target].heads, strict=True)
    by_fold = {fold.split.name: dict(zip(cache.ids, head.predict(x), strict=True)) for fold, head in folds}
    return rows.assign(
        prediction=[by_fold[fold][id] for fold, id in zip(rows["fold"], rows["id"], strict=True)]
    )


def held_out(run: Run, target: str, table: pd.DataFrame, no_text: pd.DataFrame) -> dict[str, object]:
    """Return one target's held-out results, by label.

    `table` is the cache's manifest, and `no_text` holds the predictions that were made without texts.
    """
    rows = scorer.sentences(run, target)
    predicted = run.outcomes[target].evaluation.predictions.set_index("id")
    children = rows[table["age"][rows["id"]].to_numpy(int) < ADULT]
    covered = coverage(rows, rows)
    # These are the differences between each joined passage's score and the mean score of its sentences.
    gaps = np.array(
        [
            predicted["prediction"][str(id)] - predicted["prediction"][parts.split()].mean()
            for id, parts in table["sentences"].to_dict().items()
            if parts
        ]
    )
    by_level = covered.groupby(pd.cut(rows["prediction"], LEVELS), observed=True).mean()
    return {
        "Pearson": rows["target"].corr(rows["prediction"]),
        "Pearson, children": children["target"].corr(children["prediction"]),
        "intervals cover": covered.mean(),
        "  by predicted level": " ".join(f"{share:.2f}" for share in by_level),
        "no text: Pearson": no_text["target"].corr(no_text["prediction"]),
        "  bias": (no_text["prediction"] - no_text["target"]).mean(),
        "  intervals cover": coverage(rows, no_text).mean(),
        "passage less its sentences": gaps.mean(),
        "  absolute": np.abs(gaps).mean(),
    }


def changed(run: Run, cache: FeatureCache, work: Path) -> pd.DataFrame:
    """Change the audio of some sentences, and return how far each score moves, with the `change` that was made."""
    table = cache.table[cache.table["sentences"] == ""].iloc[7::CHANGE_EVERY][["file", "text"]]
    table["change"] = np.resize(["half the volume", "5 s of silence", "5 s of silence"], len(table))
    for id, file, change in zip(table.index, table["file"], table["change"], strict=True):
        samples = decode.load(Path(file))
        write_wav(work / f"{id}.wav", samples / 2 if "half" in change else np.pad(samples, 5 * SAMPLE_RATE))
    table.assign(file=table.index + ".wav").to_csv(work / "changed.csv")
    scores = pipeline.score(
        work / "changed.csv", scorer=run.path, cache=work / "cache", out=work / "out"
    ).table
    targets = list(run.scorer.targets)
    moves = scores.set_index("id")[targets] - run.scorer.predict(cache).loc[table.index, targets]
    return moves.abs().join(table["change"])


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--work", type=Path, default="work/listener", help="As for orfkit.pipeline.rebuild.scorer.")
def main(corpus: Path, work: Path) -> None:
    run = scorer.train(corpus, work)
    cache = FeatureCache(work / "rated-cache")
    no_text = without_texts(cache.path)
    columns = [
        held_out(run, target, cache.table, predicted_from(no_text, run, target)) for target in scorer.TARGETS
    ]
    rows: list[Sequence[object]] = [["", *scorer.TARGETS]]
    rows += [[name, *(column[name] for column in columns)] for name in columns[0]]
    for change, group in changed(run, cache, work / "changed").groupby("change"):
        moves = group[list(scorer.TARGETS)]
        rows += [[f"{change} ({len(group)}), mean", *moves.mean()], ["  most", *moves.max()]]
    print(aligned(rows))


if __name__ == "__main__":
    main()
