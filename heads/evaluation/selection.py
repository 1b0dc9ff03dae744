"""Choosing among designs without looking at the test data."""

import math
from collections.abc import Sequence

from orfkit.heads.evaluation.comparison import tied_with_best
from orfkit.heads.evaluation.cross_validation import Evaluation


def recommend(evaluations: Sequence[Evaluation]) -> int:
    """Return the position of the design that is best on the validation folds."""
    return max(range(len(evaluations)), key=lambda i: evaluations[i].val[evaluations[i].headline[0]])


def choose_in_each_fold(evaluations: Sequence[Evaluation]) -> Evaluation:
    """Return an evaluation in which each test fold uses the design that its own validation folds prefer.

    This is nested cross-validation. The recommended design's own test result is slightly optimistic,
    because one fold's validation data is another's test data.
    """
    metric, _ = evaluations[0].headline
    by_fold = zip(*(evaluation.folds for evaluation in evaluations), strict=True)
    return Evaluation(
        evaluations[0].dataset,
        [max(folds, key=lambda fold: fold.val[metric]) for folds in by_fold],
    )


def ties(evaluations: Sequence[Evaluation], may_be_best: Sequence[bool] = ()) -> list[bool]:
    """Return, for each design, whether it cannot be told from the best. By default any of them may be the best."""
    metric, _ = evaluations[0].headline
    candidates = may_be_best or [True] * len(evaluations)
    return tied_with_best(
        [each.predictions.sort_values("id") for each in evaluations],
        [
            each.val[metric] if allowed else -math.inf
            for each, allowed in zip(evaluations, candidates, strict=True)
        ],
        ordinal=bool(evaluations[0].dataset.levels),
    )


def beats_chance(evaluation: Evaluation) -> bool:
    """Return whether the headline metric's 95% interval is wholly above 0. If not, the best design may be luck."""
    metric, _ = evaluation.headline
    lower_bound = evaluation.intervals[metric][0]
    return lower_bound > 0
