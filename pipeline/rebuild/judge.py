"""Train the word judge on speechocean762: `python -m orfkit.pipeline.rebuild.judge CORPUS`.

CORPUS holds the training split's ratings.csv and words.csv. The word scores are the work of its experts
(Zhang et al., Interspeech 2021; CC BY 4.0).
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import click
import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from safetensors.numpy import save
from torch.nn import functional

from orfkit import pipeline
from orfkit.cache import Contour, FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads.data.folds import speaker_folds
from orfkit.heads.training.batched_ensemble import batched_outputs, train_batched
from orfkit.heads.training.loop import Schedule
from orfkit.heads.training.threads import cpu_threads
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.reading.following.alignment import align_passage
from orfkit.pipeline.reading.following.letters import Letters
from orfkit.pipeline.reading.following.spoken import EXTRA
from orfkit.pipeline.reading.judge import JUDGE_WEIGHTS
from orfkit.pipeline.reading.judge.evidence import evidence
from orfkit.pipeline.reading.judge.network import Judge, matrix, standardise
from orfkit.pipeline.reading.text.passage import parse_passage
from orfkit.pipeline.rebuild.joined_readings import (
    Changes,
    Rated,
    Vocabulary,
    by_speaker,
    change_text,
    extract_passages,
    join,
    join_sentences,
    read_sentences,
)

CHANGES = Changes(swapped=0.05, near=0.02, added=0.01, removed=0.01)
CLEAR_CHANGES = Changes(swapped=0.02, near=0.07, added=0.02, removed=0.01)
WRONG_AT_MOST = 3  # By the corpus's rubric, a word is wrong if the experts' median score is at most this.
HIDDEN = 64  # The width of the hidden layer.
MEMBERS = 5  # The number of networks in the ensemble.
SCHEDULE = Schedule(
    learning_rate=3e-3, weight_decay=0.05, batch=1024, patience=4, min_gain=0.0005, max_epochs=40
)

Heard = tuple[Rated, Contour]  # A recording and its CTC log-probabilities.


@dataclass(frozen=True)
class Examples:
    """Training examples for the judge, with one row of features in `x` for each word."""

    x: Floats
    scores: Floats  # The experts' median score, or CHANGED.
    speakers: NDArray[Any]


def examples_of(
    rated: Rated, log_probs: Contour, texts: Sequence[tuple[str, list[float]]]
) -> Examples | None:
    """Align a recording with each (text, word scores) pair, and return the examples, or None if there are none."""
    if (letters := Letters.of(log_probs)) is None:
        return None
    rows, truth = [], []
    for text, scores in texts:
        passage = parse_passage(text)
        spoken = align_passage(letters, passage) if len(passage.words) == len(scores) else []
        if indices := [item.index for item in spoken if item.index != EXTRA]:
            # Only words attempted once are kept, since the experts do not say which attempt they rated.
            once = np.bincount(indices)[indices] == 1
            rows.append(matrix(evidence(letters, spoken))[once])
            truth.append(np.array(scores)[indices][once])
    if not rows:
        return None
    return Examples(np.concatenate(rows), np.concatenate(truth), np.full(sum(map(len, rows)), rated.speaker))


def clear_readings(sentences: Sequence[Heard]) -> list[Heard]:
    """Return a joined reading of each speaker's best-recognised sentences.

    The recogniser understands many children almost perfectly, but the corpus has no such reader, so these readings
    stand in for one. From such a reader, "sinks" for "sings" is a miscue and not a recognition error.
    """
    random = np.random.default_rng(0)
    log_probs = {rated.id: heard for rated, heard in sentences}
    clear = []
    for rated, heard in sentences:
        letters = Letters.of(heard)
        said = letters.spell(0, len(heard.values)).split() if letters else []
        errors = Levenshtein.distance(said, [word.replace("'", "") for word in rated.words])
        if errors == 0 or (errors == 1 and random.random() < 0.3):
            clear.append(rated)
    readings = []
    for group in by_speaker(clear):
        if len(group) < 3:
            continue
        parts = [log_probs[rated.id] for rated in group]
        joined = replace(parts[0], values=np.concatenate([part.values for part in parts]))
        readings.append((join(group, group[0].speaker), joined))
    return readings


def gather(sets: Sequence[tuple[Sequence[Heard], Changes, int]]) -> Examples:
    """Return the examples of all `sets`. Each set is (recordings, changes to their texts, texts per recording)."""
    random = np.random.default_rng(0)
    jobs = []
    vocabulary = Vocabulary([rated for rated, _ in sets[0][0]])
    for recordings, changes, versions in sets:
        for rated, log_probs in recordings:
            texts = [change_text(rated, changes, vocabulary, random) for _ in range(versions)]
            jobs.append(delayed(examples_of)(rated, log_probs, texts))
    parts = [part for part in Parallel(n_jobs=-1)(jobs) if part]
    return Examples(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("x", "scores", "speakers"))
    )


def fit(examples: Examples, without: Collection[str] = ()) -> Judge:
    """Train a judge on the examples, leaving out the speakers in `without`.

    The threshold is set so that as many words are marked wrong as really are wrong, with each word judged by the
    ensemble member that did not train on it.
    """
    kept = ~np.isin(examples.speakers, list(without))
    x, scores = examples.x[kept], examples.scores[kept]
    folds = torch.tensor(speaker_folds(examples.speakers[kept], scores, MEMBERS))
    scaling = {"centre": x.mean(axis=0), "scale": x.std(axis=0) + np.float32(1e-6)}
    inputs = torch.tensor(standardise(x, scaling))
    right = torch.tensor(scores > WRONG_AT_MOST).float()

    def loss(logits: torch.Tensor, rows: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        losses = functional.binary_cross_entropy_with_logits(
            logits[..., 0], right[rows], mask, reduction="none"
        )
        return losses.sum(1) / mask.sum(1)

    members = [(torch.where(folds != fold)[0], torch.where(folds == fold)[0]) for fold in range(MEMBERS)]
    with cpu_threads(1):
        weights, _ = train_batched(
            inputs[:, None], [HIDDEN, 1], loss, members, SCHEDULE, torch.Generator().manual_seed(0)
        )
    everything = torch.arange(len(x))
    logits = batched_outputs(weights, inputs[:, None], everything.expand(MEMBERS, -1))
    held_out = logits[folds, everything, 0].sigmoid().numpy()
    threshold = np.quantile(held_out, [np.mean(scores <= WRONG_AT_MOST)]).astype(np.float32)
    return Judge(
        {name.replace("dense", "hidden"): weight.numpy() for name, weight in weights.items()}
        | scaling
        | {"threshold": threshold}
    )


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
    return [(rated, cache.contour(ids[rated.id], "log_probs")) for rated in recordings]


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--cache", type=Path, default="work/speechocean762", help="The corpus's cache; made if need be."
)
@click.option("--work", type=Path, default="work/passages", help="For the joined passages and their cache.")
def main(corpus: Path, cache: Path, work: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("orfkit").setLevel(logging.INFO)
    weights: Mapping[str, Floats] = fit(Material.prepare(corpus, cache, work).examples).weights
    credit = {"trained_on": "speechocean762, training split (Zhang et al., Interspeech 2021; CC BY 4.0)"}
    JUDGE_WEIGHTS.write_bytes(save({name: np.ascontiguousarray(w) for name, w in weights.items()}, credit))
    click.echo(f"Wrote {JUDGE_WEIGHTS}")


if __name__ == "__main__":
    main()
