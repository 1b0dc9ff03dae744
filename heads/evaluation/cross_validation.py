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

DOMAIN_SHARE = 0.2  # of the held-out recordings; fewer are a chance sample of passages, not a condition

L = TypeVar("L", bound=Learner)


def measure(target: Floats, prediction: Floats, levels: Levels | None) -> dict[str, float]:
    values = metrics.metrics(target, prediction)
    if levels:
        values |= ordinal_metrics.metrics(_index(target, levels), _index(prediction, levels), len(levels))
    return values


def _index(numbers: Floats, levels: Levels) -> Ints:
    return (numbers - levels.first).round().astype(int)


@dataclass(frozen=True)
class FoldResult:
    split: Split
    val: dict[str, float]
    prediction: Floats  # of `split.test`


@dataclass(frozen=True)
class Evaluation:
    dataset: RatedDataset
    folds: Sequence[FoldResult]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The held-out rows in manifest order: id, speaker, fold, target and prediction."""
        tested = np.concatenate([fold.split.test for fold in self.folds])
        columns = {
            "id": self.dataset.ids[tested],
            "speaker": self.dataset.speakers[tested],
            "fold": self.dataset.folds[tested],
            "target": np.concatenate([fold.split.truth for fold in self.folds]),
            "prediction": np.concatenate([fold.prediction for fold in self.folds]),
        }
        return pd.DataFrame(columns).iloc[np.argsort(self.dataset.rows[tested])].reset_index(drop=True)

    @cached_property
    def val(self) -> dict[str, float]:
        """Metrics on the folds that stopped the training, averaged over the test folds."""
        return {name: float(np.mean([fold.val[name] for fold in self.folds])) for name in self.folds[0].val}

    @cached_property
    def test(self) -> dict[str, float]:
        """Metrics of all held-out predictions together."""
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
                _index(target, levels), _index(prediction, levels), len(levels), speakers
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
        """Of always predicting the training data's commonest level."""

        def commonest(fold: FoldResult) -> FoldResult:
            levels, counts = np.unique(fold.split.labels.target, return_counts=True)
            return replace(fold, prediction=np.full(len(fold.prediction), levels[counts.argmax()]))

        return Evaluation(self.dataset, [commonest(fold) for fold in self.folds])

    def domain(self, known: bool) -> "Evaluation | None":
        """Of the held-out recordings whose passage was, or was not, read in training. None if too few are."""
        parts = []
        for fold in self.folds:
            split, own = fold.split, self.dataset.known_passage(fold.split) == known
            parts.append(
                FoldResult(
                    replace(split, test=split.test[own], truth=split.truth[own]),
                    fold.val,
                    fold.prediction[own],
                )
            )
        enough = sum(len(part.prediction) for part in parts) >= max(2, DOMAIN_SHARE * len(self.predictions))
        return Evaluation(self.dataset, parts) if enough and "" not in self.dataset.passages else None

    def confusion(self) -> Ints:
        """Rows are the raters' level, and columns the predicted one."""
        if not (levels := self.dataset.levels):
            raise OrfkitError(
                "Only levels have a confusion matrix. Train with --levels, or --loss cce or qwk."
            )
        target, prediction = (
            _index(self.predictions[c].to_numpy(), levels) for c in ("target", "prediction")
        )
        return ordinal_metrics.confusion(target, prediction, len(levels))

    def __repr__(self) -> str:
        return f"Evaluation(ccc={self.test['ccc']:.3f}, pearson={self.test['pearson']:.3f})"


@dataclass(frozen=True)
class Fitted(Generic[L]):
    evaluation: Evaluation
    learners: list[L]  # one a test fold


def cross_validate(learner: L, x: Any, dataset: RatedDataset, jobs: int | None = None) -> Fitted[L]:
    """Fit a copy of `learner` for each test fold. `x` has a row for each recording of the cache."""
    (fitted,) = cross_validate_each([(learner, x, dataset)], jobs)
    return fitted


def cross_validate_each(
    designs: Iterable[tuple[L, Any, RatedDataset]], jobs: int | None
) -> Generator[Fitted[L], None, None]:
    """The same for one design after another. The next is queued while one finishes, so no core waits."""
    stop, queued = threading.Event(), deque[tuple[RatedDataset, Iterator[tuple[L, FoldResult]]]]()

    def run(learner: L, x: Any, dataset: RatedDataset, split: Split) -> tuple[L, FoldResult]:
        stop_event.set(stop)
        own = deepcopy(learner)
        validation = own.fit(x[dataset.rows[split.train]], split.labels)
        held = np.isfinite(validation)
        prediction = own.predict(x[dataset.rows[split.test]])
        return own, FoldResult(
            split, measure(split.labels.target[held], validation[held], dataset.levels), prediction
        )

    def oldest() -> Fitted[L]:
        dataset, folds = queued.popleft()
        learners, results = zip(*folds, strict=True)
        return Fitted(Evaluation(dataset, results), list(learners))

    # One thread a fold: quicker than sharing out tiny products, and the result is the same on any core count.
    pool = ThreadPoolExecutor(jobs or cpu_count())
    with cpu_threads(1):
        try:
            for learner, x, dataset in designs:
                queued.append((dataset, pool.map(partial(run, learner, x, dataset), dataset.splits())))
                if len(queued) > 1:
                    yield oldest()
            if queued:
                yield oldest()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
