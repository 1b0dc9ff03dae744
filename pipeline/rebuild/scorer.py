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
from orfkit.cache.catalog import is_cache
from orfkit.heads.evaluation.score_intervals import ScoreIntervals
from orfkit.pipeline.audio import decode
from orfkit.pipeline.audio.trim import trim_points
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.experiments.run_results import Run
from orfkit.pipeline.extraction.extract import extract_corpus
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.paths import BUNDLED
from orfkit.pipeline.rebuild.joined_readings import write_wav

TRAINED_ON = "125 Mandarin-speaking learners, 58 of them children, reading single sentences (speechocean762)"
# bfloat16 changes the verdict on an occasional word, and a score must not depend on the processor.
PRECISION = "exact"
TARGETS = ("fluency", "prosodic")
PASSAGE_SENTENCES = (3, 5, 7, 10, 7)  # The number of sentences in a passage, cycled through the readers.
JOINED = "joined"  # The prefix of a joined passage's id.


def with_passages(corpus: Path, work: Path) -> Path:
    """Write a manifest of the sentences and of passages joined from them, and return its path.

    A passage gets the mean ratings of its sentences. From the passages the scorer learns that neither length nor a
    breath between sentences is a fault.
    """
    table = pd.read_csv(corpus / "ratings.csv", dtype={"id": str, "speaker": str})
    table["file"] = [str((corpus / file).resolve()) for file in table["file"]]
    ratings = [column for column in table.columns if column.rpartition("_")[0] in TARGETS]
    random = np.random.default_rng(0)
    rows = []
    for number, (speaker, group) in enumerate(table.groupby("speaker")):
        parts = group.sample(PASSAGE_SENTENCES[number % len(PASSAGE_SENTENCES)], random_state=random)
        id = f"{JOINED}-{speaker}"
        # Every other passage has full stops and only short breaths. The rest are joined just as they were recorded.
        punctuated = number % 2 == 1
        path = (work / f"{id}.wav").resolve()
        if not path.exists():
            clips = [decode.load(Path(file)) for file in parts["file"]]
            if punctuated:
                clips = [clip[slice(*trim_points(clip))] for clip in clips]
            write_wav(path, np.concatenate(clips))
        text = " ".join(sentence + "." if punctuated else sentence for sentence in parts["text"])
        row = {"id": id, "file": path, "speaker": speaker, "age": parts["age"].iloc[0], "text": text}
        rows.append(row | {"sentences": " ".join(parts["id"])} | dict(parts[ratings].mean()))
    joined = pd.DataFrame(rows)
    pd.concat([table, joined])[joined.columns].to_csv(work / "ratings.csv", index=False)
    return work / "ratings.csv"


def train(corpus: Path, work: Path) -> Run:
    """Extract the sentences and joined passages under `work`, and return the run of a fusion head trained on them."""
    manifest = with_passages(corpus, work)
    cache = work / "cache"
    request = Request(find_checkpoint(BASE_MODEL), frames="none", word_vectors=False)
    if not is_cache(cache):
        request = replace(request, precision=PRECISION, egemaps=False)
    extract_corpus(read_corpus(manifest), cache, request)
    return pipeline.train(cache=cache, head="fusion", target=TARGETS, out=work / "run")


def sentences(run: Run, target: str) -> pd.DataFrame:
    """Return the held-out predictions for single sentences.

    Joined passages are left out, because they have no rating of their own to calibrate on.
    """
    rows = run.outcomes[target].evaluation.predictions
    return rows[~rows["id"].str.startswith(JOINED)]


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--work", type=Path, default="work/bundled", help="For the joined passages, a cache and the run."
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
    settings = replace(run.scorer.settings, precision=PRECISION)
    replace(run.scorer, targets=targets, settings=settings, trained_on=TRAINED_ON).save(BUNDLED)
    click.echo(f"Wrote {BUNDLED}")


if __name__ == "__main__":
    main()
