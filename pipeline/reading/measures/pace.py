"""Rates, pauses and rhythm, over everything that was said."""

import numpy as np

from orfkit.pipeline.reading.counting import NOT_REACHED, OPTIONAL
from orfkit.pipeline.reading.measures.performance import Performance, mean, sd
from orfkit.pipeline.reading.text.lexicon import phone_count, syllable_count

NAMES = (
    "reading_time words_per_minute syllables_per_second phones_per_second articulation_rate "
    "passage_phones passage_phones_per_second pauses pause_time pauses_per_word pause_share pause_mean "
    "pause_sd pause_longest run_length word_gap_mean phone_duration_mean phone_duration_sd "
    "phone_duration_longest rhythm_variability"
).split()


def measure(performance: Performance) -> dict[str, float]:
    """Return the pace measures by name, or none if nothing was said."""
    seconds = performance.seconds
    if not seconds:
        return {}
    spoken, spans = performance.spoken, performance.spans
    syllables = sum(syllable_count(item.text) for item in spoken)
    pauses = performance.pauses[performance.pauses > 0]
    phone_duration = np.maximum(spans[:, 1] - spans[:, 0], 0.01) / performance.phones
    words = zip(performance.words, performance.verdicts, strict=True)
    attempted = [word for word, verdict in words if verdict.status not in (NOT_REACHED, OPTIONAL)]
    passage_phones_attempted = sum(phone_count(word.forms[0]) for word in attempted) or np.nan
    pairwise_change = 2 * np.abs(np.diff(phone_duration)) / (phone_duration[1:] + phone_duration[:-1])
    return {
        "passage_phones": passage_phones_attempted,
        "passage_phones_per_second": passage_phones_attempted / seconds,
        "reading_time": seconds,
        "words_per_minute": 60 * len(spoken) / seconds,
        "syllables_per_second": syllables / seconds,
        "phones_per_second": performance.phones.sum() / seconds,
        "articulation_rate": syllables / (seconds - pauses.sum()),
        "pauses": len(pauses),
        "pause_time": pauses.sum(),
        "pauses_per_word": len(pauses) / len(spoken),
        "pause_share": pauses.sum() / seconds,
        "pause_mean": mean(pauses),
        "pause_sd": sd(pauses),
        "pause_longest": pauses.max() if len(pauses) else np.nan,
        "run_length": syllables / (len(pauses) + 1),
        "word_gap_mean": mean(spans[1:, 0] - spans[:-1, 1]),
        "phone_duration_mean": mean(phone_duration),
        "phone_duration_sd": sd(phone_duration),
        "phone_duration_longest": phone_duration.max(),
        "rhythm_variability": 100 * mean(pairwise_change),
    }
