"""Train the letter judge on speechocean762: `python -m orfkit.pipeline.rebuild.letter_judge CORPUS`.

CORPUS holds the training split's ratings.csv and words.csv. The word scores are the work of its experts
(Zhang et al., Interspeech 2021; CC BY 4.0).
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import click
import numpy as np
from rapidfuzz.distance import Levenshtein

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.reading.following.phones import recognitions
from orfkit.pipeline.reading.judge import LETTER_JUDGE
from orfkit.pipeline.rebuild.joined_readings import (
    Rated,
    extract_passages,
    join_sentences,
    read_sentences,
)
from orfkit.pipeline.rebuild.judge_training import (
    Examples,
    Heard,
    fit,
    gather,
    heard_by_speaker,
    read_on,
    save_judge,
)

CHANGES = {"swapped": 0.05, "spelt alike": 0.02, "added": 0.01, "removed": 0.01}
CLEAR_CHANGES = {"swapped": 0.02, "spelt alike": 0.07, "added": 0.02, "removed": 0.01}


def clear_readings(sentences: Sequence[Heard]) -> list[Heard]:
    """Return a joined reading of each speaker's best-recognised sentences.

    The recogniser understands many children almost perfectly, but the corpus has no such reader, so these readings
    stand in for one. From such a reader, "sinks" for "sings" is a miscue and not a recognition error.
    """
    random = np.random.default_rng(0)
    clear = []
    for rated, heard in sentences:
        said = heard.spell(0, len(heard.best)).split()
        errors = Levenshtein.distance(said, [word.replace("'", "") for word in rated.words])
        if errors == 0 or (errors == 1 and random.random() < 0.3):
            clear.append((rated, heard))
    return [read_on(own) for own in heard_by_speaker(clear) if len(own) >= 3]


@dataclass(frozen=True)
class Material:
    """The joined passages, the two caches and the examples that a judge is trained and tested on."""

    passages: list[Rated]
    passage_cache: FeatureCache
    sentence_cache: FeatureCache
    examples: Examples

    @classmethod
    def prepare(cls, corpus: Path, cache: Path, work: Path) -> "Material":
        """Extract the sentences of `corpus` into `cache` and its joined passages under `work`, and gather examples."""
        if not cache.exists():
            # The audio is extracted without its texts, since comparing it with them would need a judge.
            pipeline.extract(corpus, cache=cache, model=BASE_MODEL, frames="none", egemaps=False)
        sentences = read_sentences(corpus)
        passages = join_sentences(sentences)
        passage_cache = extract_passages(passages, work)
        sentence_cache = FeatureCache(cache)
        heard_passages = _heard(passages, passage_cache)
        heard_sentences = _heard(sentences, sentence_cache)
        sets = [
            (heard_passages, CHANGES, 3),
            (heard_sentences, CHANGES, 1),
            (clear_readings(heard_sentences), CLEAR_CHANGES, 8),
        ]
        return cls(passages, passage_cache, sentence_cache, gather(sets))


def _heard(recordings: Sequence[Rated], cache: FeatureCache) -> list[Heard]:
    ids = {PurePath(id).name: id for id in cache.ids}
    return [
        (rated, recognitions({"log_probs": cache.contour(ids[rated.id], "log_probs")})[0])
        for rated in recordings
    ]


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--cache", type=Path, default="work/speechocean762", help="The corpus's cache; made if need be."
)
@click.option("--work", type=Path, default="work/passages", help="For the joined passages and their cache.")
def main(corpus: Path, cache: Path, work: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("orfkit").setLevel(logging.INFO)
    save_judge(fit(Material.prepare(corpus, cache, work).examples), LETTER_JUDGE)
    click.echo(f"Wrote {LETTER_JUDGE}")


if __name__ == "__main__":
    main()
