"""The word judge: a few small networks that say whether an attempt at a word was right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from orfkit.cache.records import Floats
from orfkit.pipeline.reading.following.letters import Letters
from orfkit.pipeline.reading.following.phones import Phones
from orfkit.pipeline.reading.following.recognition import Recognition
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken
from orfkit.pipeline.reading.judge import LETTER_JUDGE, PHONE_JUDGE
from orfkit.pipeline.reading.judge.letter_evidence import letter_evidence
from orfkit.pipeline.reading.judge.phone_evidence import phone_evidence


def matrix(values: Mapping[str, Floats]) -> Floats:
    """Stack named features into an (attempts, features) matrix, with the columns sorted by name."""
    return np.stack([values[name] for name in sorted(values)], axis=1, dtype=np.float32)


def standardise(x: Floats, weights: Mapping[str, Floats]) -> Floats:
    """Standardise and clip the features, so that an outlier is judged like the nearest training example."""
    return np.asarray(np.clip((x - weights["centre"]) / weights["scale"], -6, 6))


def member_logits(x: Any, weights: Mapping[str, Any]) -> Any:
    """Return (members, attempts) logits from standardised features.

    This is the judge's one forward pass. It takes torch tensors in training, and NumPy arrays in use.
    """
    hidden = x @ weights["hidden.0.weight"] + weights["hidden.0.bias"]
    hidden = hidden.clip(min=0) + weights["hidden.0.slope"][:, None, None] * hidden.clip(max=0)
    return (hidden @ weights["output.weight"] + weights["output.bias"])[:, :, 0]


def evidence_of(heard: Recognition, spoken: Sequence[Spoken]) -> dict[str, Floats]:
    """Return the features of each attempt, for the judge of this kind of recogniser."""
    if isinstance(heard, Phones):
        return phone_evidence(heard, spoken)
    assert isinstance(heard, Letters)
    return letter_evidence(heard, spoken)


@dataclass(frozen=True)
class Judge:
    """An ensemble of networks with one hidden layer each, whose logits are averaged."""

    weights: Mapping[str, Floats]

    def probabilities(self, x: Floats) -> Floats:
        """Return the probability that each attempt is right, given an (attempts, features) matrix."""
        logits = member_logits(standardise(x, self.weights), self.weights).mean(axis=0)
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))

    def __call__(self, heard: Recognition, spoken: Sequence[Spoken]) -> None:
        """Set `chance`, `shortfall` and `right`, in place, on each item that attempts a passage word."""
        attempts = [item for item in spoken if item.index != EXTRA]
        if not attempts:
            return
        values = evidence_of(heard, spoken)
        chances = self.probabilities(matrix(values))
        for item, chance, fit, same in zip(attempts, chances, values["fit"], values["same"], strict=True):
            item.chance, item.shortfall = float(chance), float(np.expm1(fit))
            item.right = bool(item.chance >= self.weights["threshold"][0] or same)


def shipped_judge(heard: Recognition) -> Judge:
    """Return the judge that comes with orfkit for this kind of recogniser."""
    return _load(PHONE_JUDGE if isinstance(heard, Phones) else LETTER_JUDGE)


@cache
def _load(path: Path) -> Judge:
    return Judge(load_file(path))
