"""Choosing the features to probe for."""

import difflib
from collections.abc import Sequence

import pandas as pd

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads.data.feature_table import hand_crafted

# These correspond to the paper's 19 features. docs/measures.md maps them to the paper's names.
PAPER_FEATURES = (
    *("break_true_negatives", "break_false_positive_rate", "break_false_positives", "break_precision"),
    *("break_accuracy", "break_accuracy_lenient", "expected_pause_share", "unexpected_pause_share"),
    *("articulation_rate", "wcpm", "syllables_per_second", "phones_per_second", "percent_miscue"),
    *("word_pitch_sd", "pitch_sd", "word_band4_sd", "band3_mean", "word_band2_mean", "band2_sd"),
)


def choose_features(cache: FeatureCache, choice: str | Sequence[str] | None) -> pd.DataFrame:
    """Return a table of the chosen features, with a row for each recording.

    `None` gives the paper's 19 and "all" gives every reading measure. Otherwise `choice` names measures and eGeMAPS
    functionals, in a sequence or separated by commas.
    """
    if choice == "all":
        return cache.measures
    names = [
        name.strip() for name in (choice.split(",") if isinstance(choice, str) else choice or PAPER_FEATURES)
    ]
    table = hand_crafted(cache)
    for name in names:
        if name not in table:
            near = difflib.get_close_matches(name, list(table.columns), cutoff=0)
            raise OrfkitError(
                f"{cache.path}: has no measure '{name}'. The nearest names are {', '.join(near)}."
            )
    return table[list(dict.fromkeys(names))]
