"""The reading measures that the fusion head uses. None grows with a reading's length, or depends on its volume."""

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache

SENTENCE_PHONES = 22  # A longer reading's totals are scaled down to this many phones.
WORD_PHONES = 3  # The phones in a typical word.
MISREAD_VALUES = {"percent_correct": 0, "percent_miscue": 100, "word_confidence_mean": 0, "letter_match": 0}
MISREAD_VALUES |= {"listener_word_confidence_mean": 0, "listener_match": 0}
MARGIN_SECONDS = 0.5  # The silence that trimming keeps.
RATES = (
    "words_per_minute syllables_per_second phones_per_second articulation_rate pauses_per_word pause_share "
    "pause_mean word_gap_mean phone_duration_mean phone_duration_sd rhythm_variability dictionary_share "
    "letter_confidence letter_entropy letter_share letter_gap_mean letter_gap_sd entropy_per_phone "
    "listener_dictionary_share listener_confidence listener_entropy listener_share listener_gap_mean "
    "listener_gap_sd listener_entropy_per_phone"
).split()
TOTALS = "reading_time pauses pause_time letter_delay listener_delay".split()
TEXT_RATES = (
    "wcpm percent_correct percent_miscue passage_phones_per_second word_confidence_mean letter_match "
    "letter_shortfall break_false_positive_rate break_accuracy_lenient unexpected_pause_share "
    "listener_word_confidence_mean listener_match listener_shortfall"
).split()
TEXT_TOTALS = "misread omitted self_corrections repetitions insertions break_false_positives".split()


def fusion_features(cache: FeatureCache) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return two tables with a row for each recording: the features that need no text, and those with a text.

    In the second, `phones` is NaN for a recording that has no text.
    """
    # Readings that version 0.1.0 stored lack the listener's measures.
    names = [*RATES, *TOTALS, *TEXT_RATES, *TEXT_TOTALS, "not_reached", "words_attempted", "passage_phones"]
    measures = cache.measures.reindex(columns=names).fillna({"pause_mean": 0})
    times = cache.times
    # If no word of the text is recognised, impute one fully misread sentence, since typical values would overrate the
    # child. `words` is NaN for every other reading, and `0 * words` carries that NaN along.
    words = (
        measures["not_reached"]
        .clip(upper=SENTENCE_PHONES / WORD_PHONES)
        .where(measures["words_attempted"] == 0)
    )
    measures = measures.assign(
        **{name: measures[name].fillna(0 * words + value) for name, value in MISREAD_VALUES.items()}
    )
    measures = measures.assign(misread=words.fillna(measures["misread"]))
    measures["passage_phones"] = measures["passage_phones"].fillna(WORD_PHONES * words)
    seconds = (times["end"] - times["start"] - MARGIN_SECONDS).clip(lower=0.1)

    def table(rates: list[str], counts: list[str], phones: "pd.Series[float]") -> pd.DataFrame:
        totals = measures[counts].assign(
            phones=phones, seconds=seconds, idle=seconds - measures["reading_time"]
        )
        totals = totals.mul((SENTENCE_PHONES / phones).clip(upper=1), axis=0)
        logs = {"log_seconds": np.log(totals["seconds"]), "log_pace": np.log(seconds / phones)}
        return measures[rates].join(totals).assign(**logs)

    phones_heard = measures["phones_per_second"] * measures["reading_time"]
    without_text = table(RATES, TOTALS, phones_heard)
    with_text = table(RATES + TEXT_RATES, TOTALS + TEXT_TOTALS, measures["passage_phones"])
    return without_text, with_text
