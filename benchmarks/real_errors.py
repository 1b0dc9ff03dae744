"""How the listener marks children's and adults' real errors: `python -m benchmarks.real_errors CORPUS`.

It scores speechocean762's held-out speakers, whom neither the listener nor its judge has heard.
"""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.pipeline.encoders.families.listener import LISTENER
from orfkit.pipeline.reading.counting import CORRECT, SELF_CORRECTED
from orfkit.pipeline.rebuild.joined_readings import Rated, read_sentences
from orfkit.pipeline.rebuild.judge_training import GOOD_FROM, WRONG_AT_MOST
from orfkit.pipeline.rebuild.listener.material import held_out_speakers


def held_out_sentences(corpus: Path) -> list[Rated]:
    sentences = read_sentences(corpus)
    held_out = held_out_speakers(sentences)
    return [sentence for sentence in sentences if sentence.speaker in held_out]


def write_manifest(sentences: Sequence[Rated], path: Path) -> Path:
    rows = [
        {"id": rated.id, "file": rated.files[0].resolve(), "text": " ".join(rated.words)}
        for rated in sentences
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def marked_wrong(
    sentences: Sequence[Rated], cache: FeatureCache
) -> tuple["pd.Series[bool]", "pd.Series[bool]"]:
    """Return whether each word was marked wrong: for those that the experts found wrong, and for those read well."""
    statuses = [cache.words(rated.id)["status"].reindex(range(len(rated.words))) for rated in sentences]
    wrong, scores = (
        ~pd.concat(statuses).isin([CORRECT, SELF_CORRECTED]),
        np.concatenate([rated.scores for rated in sentences]),
    )
    return wrong[scores <= WRONG_AT_MOST], wrong[scores >= GOOD_FROM]


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--work", type=Path, default="work/real-errors")
@click.option("--model", default=LISTENER)
def main(corpus: Path, work: Path, model: str) -> None:
    sentences = held_out_sentences(corpus)
    pipeline.extract(
        write_manifest(sentences, work / "sentences.csv"),
        cache=work / "cache",
        model=model,
        frames="none",
        egemaps=False,
    )
    caught, false_alarms = marked_wrong(sentences, FeatureCache(work / "cache"))
    print(f"Caught: {caught.mean():.1%} of {len(caught)} words scored {WRONG_AT_MOST} or less.")
    print(f"Marked wrong: {false_alarms.mean():.1%} of {len(false_alarms)} words scored {GOOD_FROM} or more.")


if __name__ == "__main__":
    main()
