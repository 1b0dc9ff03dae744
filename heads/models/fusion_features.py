"""The reading measures as the fusion head takes them: none grows with length, or depends on the volume."""

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache

SENTENCE = 22  # phones. A longer reading's totals are scaled down to this much of it.
WORD = 3  # phones
UNREAD = {"percent_correct": 0, "percent_miscue": 100, "word_confidence_mean": 0, "letter_match": 0}
MARGINS = 0.5  # seconds of quiet that trimming keeps
RATES = (
    "words_per_minute syllables_per_second phones_per_second articulation_rate pauses_per_word pause_share "
    "pause_mean word_gap_mean phone_duration_mean phone_duration_sd rhythm_variability dictionary_share "
    "letter_confidence letter_entropy letter_share letter_gap_mean letter_gap_sd entropy_per_phone"
).split()
TOTALS = "reading_time pauses pause_time letter_delay".split()
TEXT_RATES = (
    "wcpm percent_correct percent_miscue passage_phones_per_second word_confidence_mean letter_match "
    "letter_shortfall break_false_positive_rate break_accuracy_lenient unexpected_pause_share"
).split()
TEXT_TOTALS = "misread omitted self_corrections repetitions insertions break_false_positives".split()


def fusion_features(cache: FeatureCache) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Those that need no text, and those of a reading of a text, whose `phones` is NaN where there is none."""
    measures, times = cache.measures.fillna({"pause_mean": 0}), cache.times
    # Where no word of the text was made out, the usual values would flatter her. She has misread a sentence.
    words = measures["not_reached"].clip(upper=SENTENCE / WORD).where(measures["words_attempted"] == 0)
    measures = measures.assign(
        **{name: measures[name].fillna(0 * words + value) for name, value in UNREAD.items()}
    )
    measures = measures.assign(misread=words.fillna(measures["misread"]))
    measures["passage_phones"] = measures["passage_phones"].fillna(WORD * words)
    seconds = (times["end"] - times["start"] - MARGINS).clip(lower=0.1)

    def table(rates: list[str], counts: list[str], phones: "pd.Series[float]") -> pd.DataFrame:
        totals = measures[counts].assign(
            phones=phones, seconds=seconds, idle=seconds - measures["reading_time"]
        )
        totals = totals.mul((SENTENCE / phones).clip(upper=1), axis=0)
        logs = {"log_seconds": np.log(totals["seconds"]), "log_pace": np.log(seconds / phones)}
        return measures[rates].join(totals).assign(**logs)

    heard = measures["phones_per_second"] * measures["reading_time"]
    return table(RATES, TOTALS, heard), table(
        RATES + TEXT_RATES, TOTALS + TEXT_TOTALS, measures["passage_phones"]
    )
