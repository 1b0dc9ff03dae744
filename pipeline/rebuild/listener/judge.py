"""Training the listener's judge, on real errors and on miscues planted in the texts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import logit

from orfkit.pipeline.reading.following.phones import Phones
from orfkit.pipeline.reading.judge.network import Judge
from orfkit.pipeline.rebuild.joined_readings import Rated
from orfkit.pipeline.rebuild.judge_training import (
    WRONG_AT_MOST,
    Examples,
    Heard,
    fit,
    gather,
    heard_by_speaker,
    read_on,
)
from orfkit.pipeline.rebuild.listener.cross_fitting import heard_by_strangers
from orfkit.pipeline.rebuild.listener.material import WELL_READ, Material, held_out_speakers

# Most kinds apply to only some words, so about one word in seven is changed.
CHANGES = {"ending": 0.09, "one sound": 0.07, "small word": 0.08, "swapped": 0.015, "spelt alike": 0.01}
CHANGES |= {"added": 0.01, "removed": 0.01}
# Without texts that are mostly wrong, the judge would take a reader who fits badly throughout for a heavy accent.
MOSTLY_WRONG, EVERY = {"swapped": 0.45, "spelt alike": 0.2, "one sound": 0.15}, 8
WRONG_SHARE = 1 / 8  # The share of wrong words for which the judge's probabilities are calibrated.


def judge_examples(material: Material, work: Path) -> Examples:
    """Return the examples of the training speakers and the synthetic speech, without words of middling scores."""
    held_out = held_out_speakers(material.sentences)

    def heard(recordings: list[Rated]) -> list[Heard]:
        training = [rated for rated in recordings if rated.speaker not in held_out]
        return [
            (rated, Phones.of(contours["phones"]))
            for rated, contours in heard_by_strangers(material, work, training)
        ]

    sentences, passages = heard(material.sentences), heard(material.passages)
    # Each synthetic recording is a speaker of its own, so that every member of the ensemble learns from some.
    synthetic = [(replace(rated, speaker=rated.id), phones) for rated, phones in heard(material.synthetic)]
    clean_passages = [read_on(own[first::3]) for own in heard_by_speaker(sentences) for first in range(3)]
    examples = gather(
        [
            (sentences, CHANGES, 1),
            (clean_passages, CHANGES, 2),
            (passages, CHANGES, 2),
            (synthetic, CHANGES, 4),
            ((clean_passages + passages + synthetic)[::EVERY], MOSTLY_WRONG, 1),
        ]
    )
    return examples[(examples.scores <= WRONG_AT_MOST) | (examples.scores >= WELL_READ)]


def fit_phone_judge(examples: Examples) -> Judge:
    """Train the judge, and shift its odds from the examples' share of wrong words to that of a classroom.

    A word is then marked wrong when that is more likely than not.
    """
    weights = dict(fit(examples).weights)
    shift = logit(np.mean(examples.scores <= WRONG_AT_MOST)) - logit(WRONG_SHARE)
    weights["output.bias"] = weights["output.bias"] + np.float32(shift)
    return Judge(weights | {"threshold": np.array([0.5], np.float32)})
