"""Cross-validation by speaker."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count

from orfkit.cache import OrfkitError
from orfkit.cache.records import Floats, Ints
from orfkit.heads.data.levels import Levels
from orfkit.heads.data.rated_dataset import RatedDataset, Split
from orfkit.heads.evaluation import metrics, ordinal_metrics
from orfkit.heads.evaluation.rater_agreement import agreement
from orfkit.heads.head import Learner
from orfkit.heads.training.threads import cpu_threads, stop_event

# A domain needs this share of the held-out recordings. Fewer are a chance sample of passages, not a test condition.
DOMAIN_SHARE = 0.2

L = TypeVar("L", bound=Learner)


def measure(target: Floats, prediction: Floats, levels: Levels | None) -> dict[str, float]:
    """Return the metrics of a prediction, including the ordinal ones if there are `levels`."""
    values = metrics.metrics(target, prediction)
    if levels:
        values |= ordinal_metrics.metrics(
            _level_index(target, levels), _level_index(prediction, levels), len(levels)
        )
    return values


def _level_index(numbers: Floats, levels: Levels) -> Ints:
    return (numbers - levels.first).round().astype(int)


@dataclass(frozen=True)
class FoldResult:
    """One test fold's split, validation metrics and test predictions."""

    split: Split
    val: dict[str, float]
    prediction: Floats  # One for each of `split.test`.


@dataclass(frozen=True)
class Evaluation:
    """The held-out predictions of a cross-validation, and their metrics."""

    dataset: RatedDataset
    folds: Sequence[FoldResult]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The held-out rows in manifest order: id, speaker, fold, target and prediction."""
        tested = np.concatenate([fold.split.test for fold in self.folds])
        columns = {
            "id": self.dataset.ids[tested],
            "speaker": self.dataset.speakers[tested],
            "fold": [fold.split.name for fold in self.folds for _ in fold.split.test],
            "target": np.concatenate([fold.split.truth for fold in self.folds]),
            "prediction": np.concatenate([fold.prediction for fold in self.folds]),
        }
        return pd.DataFrame(columns).iloc[np.argsort(self.dataset.rows[tested])].reset_index(drop=True)

    @cached_property
    def val(self) -> dict[str, float]:
        """The metrics on the validation folds, which stopped the training, averaged over the test folds."""
        return {name: float(np.mean([fold.val[name] for fold in self.folds])) for name in self.folds[0].val}

    @cached_property
    def test(self) -> dict[str, float]:
        """The metrics of all held-out predictions together."""
        return measure(
            self.predictions["target"].to_numpy(),
            self.predictions["prediction"].to_numpy(),
            self.dataset.levels,
        )

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        """A 95% interval for each test metric."""
        target, prediction, speakers = (
            self.predictions[c].to_numpy() for c in ("target", "prediction", "speaker")
        )
        bounds = metrics.intervals(target, prediction, speakers)
        if levels := self.dataset.levels:
            bounds |= ordinal_metrics.intervals(
                _level_index(target, levels), _level_index(prediction, levels), len(levels), speakers
            )
        return bounds

    @cached_property
    def raters(self) -> dict[str, float]:
        """How well two raters agree on the held-out recordings."""
        tested = np.concatenate([fold.split.test for fold in self.folds])
        return agreement(self.dataset.ratings.values[tested], self.dataset.levels)

    @property
    def headline(self) -> tuple[str, str]:
        """The metric to choose by, and one to show beside it."""
        return ("linear_kappa", "accuracy") if self.dataset.levels else ("ccc", "pearson")

    def majority(self) -> "Evaluation":
        """Return the evaluation of a baseline that always predicts the commonest level in its training data."""

        def commonest(fold: FoldResult) -> FoldResult:
            levels, counts = np.unique(fold.split.labels.target, return_counts=True)
            return replace(fold, prediction=np.full(len(fold.prediction), levels[counts.argmax()]))

        return Evaluation(self.dataset, [commonest(fold) for fold in self.folds])

    def domain(self, known: bool) -> "Evaluation | None":
        """Return the evaluation of only those held-out recordings whose passage was, or was not, in training.

        The result is None if there are too few such recordings, or if any recording's passage is unknown.
        """
        parts = []
        for fold in self.folds:
            chosen = self.dataset.known_passage(fold.split) == known
            split = replace(fold.split, test=fold.split.test[chosen], truth=fold.split.truth[chosen])
            parts.append(FoldResult(split, fold.val, fold.prediction[chosen]))
        enough = sum(len(part.prediction) for part in parts) >= max(2, DOMAIN_SHARE * len(self.predictions))
        return Evaluation(self.dataset, parts) if enough and "" not in self.dataset.passages else None

    def confusion(self) -> Ints:
        """Return the confusion matrix, with the raters' levels as rows and the predicted levels as columns."""
        if not (levels := self.dataset.levels):
            raise OrfkitError(
                "Only levels have a confusion matrix. Train with --levels, or --loss cce or qwk."
            )
        target, prediction = (
            _level_index(self.predictions[c].to_numpy(), levels) for c in ("target", "prediction")
        )
        return ordinal_metrics.confusion(target, prediction, len(levels))

    def __repr__(self) -> str:
        return f"Evaluation(ccc={self.test['ccc']:.3f}, pearson={self.test['pearson']:.3f})"


@dataclass(frozen=True)
class Fitted(Generic[L]):
    """A cross-validation's evaluation, and the learners that it trained."""

    evaluation: Evaluation
    learners: list[L]  # One for each test fold.


def cross_validate(learner: L, x: Any, dataset: RatedDataset, jobs: int | None = None) -> Fitted[L]:
    """Fit a copy of `learner` for each test fold. `x` has a row for each recording of the cache."""
    (fitted,) = cross_validate_each([(learner, x, dataset)], jobs)
    return fitted


def cross_validate_each(
    designs: Iterable[tuple[L, Any, RatedDataset]], jobs: int | None
) -> Generator[Fitted[L], None, None]:
    """Cross-validate each (learner, inputs, dataset) in turn, and yield the results in order.

    The next design is queued while the current one finishes, so that no core is idle.
    """
    stop = threading.Event()
    queued: deque[tuple[RatedDataset, Iterator[tuple[L, FoldResult]]]] = deque()

    def run(learner: L, x: Any, dataset: RatedDataset, split: Split) -> tuple[L, FoldResult]:
        stop_event.set(stop)
        fold_learner = deepcopy(learner)
        validation = fold_learner.fit(x[dataset.rows[split.train]], split.labels)
        held = np.isfinite(validation)
        prediction = fold_learner.predict(x[dataset.rows[split.test]])
        validation_metrics = measure(split.labels.target[held], validation[held], dataset.levels)
        return fold_learner, FoldResult(split, validation_metrics, prediction)

    def finish_oldest() -> Fitted[L]:
        dataset, folds = queued.popleft()
        learners, results = zip(*folds, strict=True)
        return Fitted(Evaluation(dataset, results), list(learners))

    # Each fold gets one thread. That is quicker than sharing out tiny matrix products, and gives the same result on
    # any number of cores.
    pool = ThreadPoolExecutor(jobs or cpu_count())
    with cpu_threads(1):
        try:
            for learner, x, dataset in designs:
                queued.append((dataset, pool.map(partial(run, learner, x, dataset), dataset.splits())))
                if len(queued) > 1:
                    yield finish_oldest()
            if queued:
                yield finish_oldest()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
