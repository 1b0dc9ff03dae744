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
WRONG_AT_MOST = 3  # the experts' median, by the corpus's rubric
HIDDEN, MEMBERS = 64, 5
SCHEDULE = Schedule(
    learning_rate=3e-3, weight_decay=0.05, batch=1024, patience=4, min_gain=0.0005, max_epochs=40
)

Heard = tuple[Rated, Contour]  # with its log-probabilities


@dataclass(frozen=True)
class Examples:
    x: Floats
    scores: Floats  # the experts' median, or CHANGED
    speakers: NDArray[Any]


def examples_of(
    rated: Rated, log_probs: Contour, texts: Sequence[tuple[str, list[float]]]
) -> Examples | None:
    if (letters := Letters.of(log_probs)) is None:
        return None
    rows, truth = [], []
    for text, scores in texts:
        passage = parse_passage(text)
        spoken = align_passage(letters, passage) if len(passage.words) == len(scores) else []
        if indices := [item.index for item in spoken if item.index != EXTRA]:
            once = (
                np.bincount(indices)[indices] == 1
            )  # the experts do not say which of several tries they rated
            rows.append(matrix(evidence(letters, spoken))[once])
            truth.append(np.array(scores)[indices][once])
    if not rows:
        return None
    return Examples(np.concatenate(rows), np.concatenate(truth), np.full(sum(map(len, rows)), rated.speaker))


def clear_readings(sentences: Sequence[Heard]) -> list[Heard]:
    """The corpus has no reader whom the recogniser nearly always understands, though many children are.

    Each speaker's best-recognised sentences stand in for one. From such a reader, "sinks" for "sings" is a miscue.
    """
    random, log_probs, clear = np.random.default_rng(0), {rated.id: heard for rated, heard in sentences}, []
    for rated, heard in sentences:
        letters = Letters.of(heard)
        said = letters.spell(0, len(heard.values)).split() if letters else []
        errors = Levenshtein.distance(said, [word.replace("'", "") for word in rated.words])
        if errors == 0 or (errors == 1 and random.random() < 0.3):
            clear.append(rated)
    readings = []
    for own in (own for own in by_speaker(clear) if len(own) >= 3):
        parts = [log_probs[rated.id] for rated in own]
        joined = replace(parts[0], values=np.concatenate([part.values for part in parts]))
        readings.append((join(own, own[0].speaker), joined))
    return readings


def gather(sets: Sequence[tuple[Sequence[Heard], Changes, int]]) -> Examples:
    """From each set of recordings, with how its texts are changed and how many are made of each."""
    random, jobs = np.random.default_rng(0), []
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
    """The threshold marks as many words wrong as are wrong, each judged by a member that did not train on it."""
    kept = ~np.isin(examples.speakers, list(without))
    x, scores = examples.x[kept], examples.scores[kept]
    folds = torch.tensor(speaker_folds(examples.speakers[kept], scores, MEMBERS))
    scaling = {"centre": x.mean(axis=0), "scale": x.std(axis=0) + np.float32(1e-6)}
    inputs, right = (
        torch.tensor(standardise(x, scaling)),
        torch.tensor(scores > WRONG_AT_MOST).float(),
    )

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
    passages: list[Rated]
    passage_cache: FeatureCache
    sentence_cache: FeatureCache
    examples: Examples

    @classmethod
    def prepare(cls, corpus: Path, cache: Path, work: Path) -> "Material":
        if not cache.exists():  # with no texts, since reading those would need a judge
            pipeline.extract(corpus, cache=cache, model=BASE_MODEL, frames="none", egemaps=False)
        sentences = read_sentences(corpus)
        passages = join_sentences(sentences)
        joined, single = extract_passages(passages, work), FeatureCache(cache)
        whole, apart = _heard(passages, joined), _heard(sentences, single)
        sets = [(whole, CHANGES, 3), (apart, CHANGES, 1), (clear_readings(apart), CLEAR_CHANGES, 8)]
        return cls(passages, joined, single, gather(sets))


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
