"""Which features are probed for."""

import difflib
from collections.abc import Sequence

import pandas as pd

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads.data.feature_table import hand_crafted

# Our counterparts of the paper's 19. docs/measures.md maps them to its names.
PAPER = (
    *("break_true_negatives", "break_false_positive_rate", "break_false_positives", "break_precision"),
    *("break_accuracy", "break_accuracy_lenient", "expected_pause_share", "unexpected_pause_share"),
    *("articulation_rate", "wcpm", "syllables_per_second", "phones_per_second", "percent_miscue"),
    *("word_pitch_sd", "pitch_sd", "word_band4_sd", "band3_mean", "word_band2_mean", "band2_sd"),
)


def choose_features(cache: FeatureCache, choice: str | Sequence[str] | None) -> pd.DataFrame:
    """The paper's 19, `all` reading measures, or measures and eGeMAPS functionals by name."""
    if choice == "all":
        return cache.measures
    names = [name.strip() for name in (choice.split(",") if isinstance(choice, str) else choice or PAPER)]
    table = hand_crafted(cache)
    for name in names:
        if name not in table:
            near = difflib.get_close_matches(name, list(table.columns), cutoff=0)
            raise OrfkitError(
                f"{cache.path}: has no measure '{name}'. The nearest names are {', '.join(near)}."
            )
    return table[list(dict.fromkeys(names))]
