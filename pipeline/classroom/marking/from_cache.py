"""Making each recording's `Hearing` from a cache and a scorer."""

from collections.abc import Iterator

import numpy as np

from orfkit.cache import FeatureCache
from orfkit.heads import Scorer
from orfkit.pipeline.classroom.marking.hearing import CONTOUR_SHIFT, Hearing, Score, score_column
from orfkit.pipeline.classroom.marking.screening import find_problem

NO_TEXT = "no text: this scorer learned with texts; give --text, or fill in `text`"
OTHER_VOICE_WORDS = 3  # Fewer words of the passage than this turn up in any talk.


def caveat(scorer: Scorer) -> str:
    """Return the notice of what the scorer was trained on and what its limits are."""
    return f"Scorer trained and calibrated on {scorer.trained_on}. For English only. A score is no diagnosis."


def hear_all(cache: FeatureCache, scorer: Scorer) -> Iterator[tuple[str, Hearing]]:
    """Yield the id and hearing of every row that the cache lists, even if its audio is unusable."""
    predicted = scorer.predict(cache).round(2).to_dict("index") if cache.ids else {}
    texts = cache.listing.column("text")
    for id in cache.listing.ids:
        if id not in predicted:
            yield id, Hearing(cache.listing.skipped[id])
            continue
        problem = NO_TEXT if scorer.needs_text and not texts.get(id) else find_problem(cache, id)
        scores = {
            score_column(name): Score(
                predicted[id][name],
                predicted[id][f"{name}_low"],
                predicted[id][f"{name}_high"],
                list(target.calibration.scale),
                list(target.levels),
            )
            for name, target in scorer.targets.items()
        }
        yield id, _hearing(cache, id, problem, {} if problem else scores, caveat(scorer))


def _hearing(cache: FeatureCache, id: str, problem: str, scores: dict[str, Score], notice: str) -> Hearing:
    def measure(name: str) -> float:
        return float(cache.measures[name][id])

    end = cache.recording_end(id)
    origin = end - float(cache.times["duration"][id])
    times = np.arange(origin, end, CONTOUR_SHIFT)

    def sampled(name: str) -> list[int]:
        contour = cache.contour(id, name)
        values = np.interp(times, contour.times, contour.values[:, 0], left=0, right=0)
        return list(np.nan_to_num(values).round().astype(int).tolist())

    return Hearing(
        problem=problem,
        words={} if problem else {str(name): cells.tolist() for name, cells in cache.words(id).items()},
        spoken={str(name): cells.tolist() for name, cells in cache.spoken(id).items()},
        origin=origin,
        recording_end=end,
        sound_end=float(cache.times["end"][id]),
        signal_to_noise=measure("signal_to_noise"),
        second_voice=measure("words_told") > 0 or measure("other_voice_words") >= OTHER_VOICE_WORDS,
        scores=scores,
        caveat=notice,
        pitch=sampled("pitch"),
        loudness=sampled("intensity"),
    )
