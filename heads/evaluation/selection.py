"""Choosing among designs without looking at the test data."""

from collections.abc import Sequence

from orfkit.heads.evaluation.cross_validation import Evaluation


def recommend(evaluations: Sequence[Evaluation]) -> int:
    """Return the position of the design that is best on the validation folds."""
    return max(range(len(evaluations)), key=lambda i: evaluations[i].val[evaluations[i].headline[0]])


def choose_in_each_fold(evaluations: Sequence[Evaluation]) -> Evaluation:
    """Return an evaluation in which each test fold uses the design that its own validation folds prefer.

    This is a fair estimate of choosing a design. The recommended design's own test figure is a little too good,
    because one fold's validation data is another's test data.
    """
    by_fold = zip(*(evaluation.folds for evaluation in evaluations), strict=True)
    return Evaluation(
        evaluations[0].dataset,
        [max(folds, key=lambda f: f.val[evaluations[0].headline[0]]) for folds in by_fold],
    )


def beats_chance(evaluation: Evaluation) -> bool:
    """Return whether the headline metric's 95% interval is wholly above 0. If not, the best design may be luck."""
    return evaluation.intervals[evaluation.headline[0]][0] > 0
