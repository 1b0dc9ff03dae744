"""Gathering examples for a word judge and training it. The letter judge and the listener's both use this."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.typing import NDArray
from safetensors.numpy import save
from torch.nn import functional

from orfkit.cache.records import Floats
from orfkit.heads.data.folds import speaker_folds
from orfkit.heads.training.threads import cpu_threads
from orfkit.pipeline.reading.following.alignment import align_passage
from orfkit.pipeline.reading.following.recognition import Recognition
from orfkit.pipeline.reading.following.spoken import EXTRA
from orfkit.pipeline.reading.judge.network import Judge, evidence_of, matrix, member_logits, standardise
from orfkit.pipeline.reading.text.passage import parse_passage
from orfkit.pipeline.rebuild.joined_readings import Rated, by_speaker, join
from orfkit.pipeline.rebuild.miscues import Changes, Vocabulary, change_text

# By the corpus's rubric, a word is wrong if the experts' median score is at most the first, and was read well if it
# is at least the second.
WRONG_AT_MOST, GOOD_FROM = 3, 8
HIDDEN, MEMBERS = 64, 5  # The width of the hidden layer, and the number of networks in the ensemble.
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 2000, 512, 5e-3, 0.1
CREDIT = {"trained_on": "speechocean762, training split (Zhang et al., Interspeech 2021; CC BY 4.0)"}

Heard = tuple[Rated, Recognition]


@dataclass(frozen=True)
class Examples:
    """Training examples for a judge, with one row of features in `x` for each word."""

    x: Floats
    scores: Floats  # The experts' median score, or CHANGED.
    speakers: NDArray[Any]

    def __getitem__(self, rows: NDArray[Any]) -> "Examples":
        return Examples(self.x[rows], self.scores[rows], self.speakers[rows])


def heard_by_speaker(heard: Sequence[Heard]) -> list[list[Heard]]:
    """Return the recordings, each with its recognition, grouped into one list for each speaker."""
    recognitions = {rated.id: recognition for rated, recognition in heard}
    groups = by_speaker([rated for rated, _ in heard])
    return [[(rated, recognitions[rated.id]) for rated in own] for own in groups]


def read_on(parts: Sequence[Heard]) -> Heard:
    """Return one speaker's sentences as if they had been heard in a single recording."""
    recordings, recognitions = zip(*parts, strict=True)
    log_probs = np.concatenate([heard.log_probs for heard in recognitions])
    return join(recordings, recordings[0].id), replace(recognitions[0], log_probs=log_probs)


def gather(sets: Sequence[tuple[Sequence[Heard], Changes, int]]) -> Examples:
    """Return the examples of all `sets`. Each set is (recordings, changes to their texts, texts per recording)."""
    random = np.random.default_rng(0)
    vocabulary = Vocabulary([rated for rated, _ in sets[0][0]])
    jobs = [
        delayed(_examples_of)(rated.speaker, heard, *change_text(rated, changes, vocabulary, random))
        for recordings, changes, versions in sets
        for rated, heard in recordings
        for _ in range(versions)
    ]
    parts = [part for part in Parallel(n_jobs=-1)(jobs) if part]
    return Examples(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("x", "scores", "speakers"))
    )


def fit(examples: Examples, without: Collection[str] = ()) -> Judge:
    """Train a judge on the examples, leaving out the speakers in `without`.

    The threshold is set so that as many words are marked wrong as really are wrong, with each word judged by the
    ensemble member that did not train on it.
    """
    examples = examples[~np.isin(examples.speakers, list(without))]
    folds = torch.tensor(speaker_folds(examples.speakers, examples.scores, MEMBERS))
    scaling = {"centre": examples.x.mean(axis=0), "scale": examples.x.std(axis=0) + np.float32(1e-6)}
    x, right = (
        torch.tensor(standardise(examples.x, scaling)),
        torch.tensor(examples.scores > WRONG_AT_MOST).float(),
    )
    with cpu_threads(1):
        weights = _train(x, right, learns_from=folds != torch.arange(MEMBERS)[:, None])
    held_out = member_logits(x, weights).gather(0, folds[None])[0].sigmoid().numpy()
    threshold = np.quantile(held_out, [np.mean(examples.scores <= WRONG_AT_MOST)]).astype(np.float32)
    return Judge(
        {name: weight.numpy() for name, weight in weights.items()} | scaling | {"threshold": threshold}
    )


def save_judge(judge: Judge, path: Path) -> None:
    path.write_bytes(
        save({name: np.ascontiguousarray(weight) for name, weight in judge.weights.items()}, CREDIT)
    )


def _examples_of(speaker: str, heard: Recognition, text: str, scores: Sequence[float]) -> Examples | None:
    """Align a recording with a text whose words have these scores. Returns None if no word was attempted."""
    passage = parse_passage(text)
    spoken = align_passage(heard, passage) if len(passage.words) == len(scores) else []
    indices = [item.index for item in spoken if item.index != EXTRA]
    if not indices:
        return None
    examples = Examples(
        matrix(evidence_of(heard, spoken)), np.array(scores)[indices], np.full(len(indices), speaker)
    )
    # Only words attempted once are kept, since the experts do not say which attempt they rated.
    return examples[np.bincount(indices)[indices] == 1]


def _train(x: torch.Tensor, right: torch.Tensor, learns_from: torch.Tensor) -> dict[str, torch.Tensor]:
    """Return the ensemble's weights. `learns_from` is a (members, examples) mask."""
    generator = torch.Generator().manual_seed(0)

    def random_weights(inputs: int, outputs: int) -> torch.Tensor:
        return torch.randn(MEMBERS, inputs, outputs, generator=generator).mul(0.5 * inputs**-0.5)

    weights = {
        "hidden.0.weight": random_weights(x.shape[1], HIDDEN),
        "hidden.0.bias": torch.zeros(MEMBERS, 1, HIDDEN),
        "hidden.0.slope": torch.full((MEMBERS,), 0.25),
        "output.weight": random_weights(HIDDEN, 1),
        "output.bias": right.mean().logit().repeat(MEMBERS, 1, 1),
    }
    optimiser = torch.optim.AdamW(
        [weight.requires_grad_() for weight in weights.values()], weight_decay=WEIGHT_DECAY
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS)
    for rows in torch.randint(len(x), (STEPS, BATCH), generator=generator):
        logits = member_logits(x[rows], weights)
        loss = functional.binary_cross_entropy_with_logits(
            logits, right[rows].expand_as(logits), learns_from[:, rows].float()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return {name: weight.detach() for name, weight in weights.items()}
