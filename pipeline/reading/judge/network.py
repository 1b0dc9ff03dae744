"""The word judge: a few small networks that say whether an attempt at a word was right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from orfkit.cache.records import Floats
from orfkit.pipeline.reading.following.letters import Letters
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken
from orfkit.pipeline.reading.judge import JUDGE_WEIGHTS
from orfkit.pipeline.reading.judge.evidence import evidence
from orfkit.pipeline.reading.text.lexicon import sounds_the_same


def matrix(values: Mapping[str, Floats]) -> Floats:
    """Stack named features into an (attempts, features) matrix, with the columns sorted by name."""
    return np.stack([values[name] for name in sorted(values)], axis=1, dtype=np.float32)


def standardise(x: Floats, weights: Mapping[str, Floats]) -> Floats:
    """Standardise and clip the features, so that an outlier is judged like the nearest training example."""
    return np.asarray(np.clip((x - weights["centre"]) / weights["scale"], -6, 6))


@dataclass(frozen=True)
class Judge:
    """An ensemble of networks with one hidden layer each, whose logits are averaged."""

    weights: Mapping[str, Floats]

    def chances(self, x: Floats) -> Floats:
        """Return the probability that each attempt is right, given an (attempts, features) matrix."""
        w = self.weights
        hidden = standardise(x, w) @ w["hidden.0.weight"] + w["hidden.0.bias"]
        hidden = np.where(hidden > 0, hidden, w["hidden.0.slope"][:, None, None] * hidden)
        logits = (hidden @ w["output.weight"] + w["output.bias"]).mean(axis=0)[:, 0]
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))

    def __call__(self, letters: Letters, spoken: Sequence[Spoken]) -> None:
        """Set `chance`, `shortfall` and `right`, in place, on each item that attempts a passage word."""
        if attempts := [item for item in spoken if item.index != EXTRA]:
            values = evidence(letters, spoken)
            for item, chance, fit in zip(attempts, self.chances(matrix(values)), values["fit"], strict=True):
                item.chance, item.shortfall = float(chance), float(np.expm1(fit))
                item.right = item.chance >= self.weights["threshold"][0] or sounds_the_same(
                    item.said, item.form
                )


@cache
def shipped_judge() -> Judge:
    """Return the word judge whose weights come with orfkit."""
    return Judge(load_file(JUDGE_WEIGHTS))
