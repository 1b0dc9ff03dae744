"""Cross-validation by speaker, the same for orfkit's heads and for any `fit`/`predict` object."""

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

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats, Ints
from orfkit.heads import metrics, ordinal_metrics, training
from orfkit.heads.devices import cpu_threads
from orfkit.heads.head import Learner
from orfkit.heads.levels import Levels
from orfkit.heads.raters import agreement
from orfkit.heads.study import Labels, Split, Study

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
    study: Study
    folds: Sequence[FoldResult]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The held-out rows in manifest order: id, speaker, fold, target and prediction."""
        tested = np.concatenate([fold.split.test for fold in self.folds])
        columns = {
            "id": self.study.ids[tested],
            "speaker": self.study.speakers[tested],
            "fold": self.study.folds[tested],
            "target": np.concatenate([fold.split.truth for fold in self.folds]),
            "prediction": np.concatenate([fold.prediction for fold in self.folds]),
        }
        return pd.DataFrame(columns).iloc[np.argsort(self.study.rows[tested])].reset_index(drop=True)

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
            self.study.levels,
        )

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        """A 95% interval for each test metric."""
        target, prediction, speakers = (
            self.predictions[c].to_numpy() for c in ("target", "prediction", "speaker")
        )
        bounds = metrics.intervals(target, prediction, speakers)
        if levels := self.study.levels:
            bounds |= ordinal_metrics.intervals(
                _index(target, levels), _index(prediction, levels), len(levels), speakers
            )
        return bounds

    @cached_property
    def raters(self) -> dict[str, float]:
        """How well two raters agree on the held-out recordings."""
        tested = np.concatenate([fold.split.test for fold in self.folds])
        return agreement(self.study.ratings.values[tested], self.study.levels)

    @property
    def headline(self) -> tuple[str, str]:
        """The metric to choose by, and one to show beside it."""
        return ("linear_kappa", "accuracy") if self.study.levels else ("ccc", "pearson")

    def majority(self) -> "Evaluation":
        """Of always predicting the training data's commonest level."""

        def commonest(fold: FoldResult) -> FoldResult:
            levels, counts = np.unique(fold.split.labels.target, return_counts=True)
            return replace(fold, prediction=np.full(len(fold.prediction), levels[counts.argmax()]))

        return Evaluation(self.study, [commonest(fold) for fold in self.folds])

    def domain(self, known: bool) -> "Evaluation | None":
        """Of the held-out recordings whose passage was, or was not, read in training. None if too few are."""
        parts = []
        for fold in self.folds:
            split, own = fold.split, self.study.known_passage(fold.split) == known
            parts.append(
                FoldResult(
                    replace(split, test=split.test[own], truth=split.truth[own]),
                    fold.val,
                    fold.prediction[own],
                )
            )
        enough = sum(len(part.prediction) for part in parts) >= max(2, DOMAIN_SHARE * len(self.predictions))
        return Evaluation(self.study, parts) if enough and "" not in self.study.passages else None

    def confusion(self) -> Ints:
        """Rows are the raters' level, and columns the predicted one."""
        if not (levels := self.study.levels):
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


def cross_validate(learner: L, x: Any, study: Study, jobs: int | None = None) -> Fitted[L]:
    """Fit a copy of `learner` for each test fold. `x` has a row for each recording of the cache."""
    (fitted,) = cross_validate_each([(learner, x, study)], jobs)
    return fitted


def cross_validate_each(
    designs: Iterable[tuple[L, Any, Study]], jobs: int | None
) -> Generator[Fitted[L], None, None]:
    """The same for one design after another. The next is queued while one finishes, so no core waits."""
    stop, queued = threading.Event(), deque[tuple[Study, Iterator[tuple[L, FoldResult]]]]()

    def run(learner: L, x: Any, study: Study, split: Split) -> tuple[L, FoldResult]:
        training.interrupt.set(stop)
        own = deepcopy(learner)
        validation = own.fit(x[study.rows[split.train]], split.labels)
        held = np.isfinite(validation)
        prediction = own.predict(x[study.rows[split.test]])
        return own, FoldResult(
            split, measure(split.labels.target[held], validation[held], study.levels), prediction
        )

    def oldest() -> Fitted[L]:
        study, folds = queued.popleft()
        learners, results = zip(*folds, strict=True)
        return Fitted(Evaluation(study, results), list(learners))

    # One thread a fold: quicker than sharing out tiny products, and the result is the same on any core count.
    pool = ThreadPoolExecutor(jobs or cpu_count())
    with cpu_threads(1):
        try:
            for learner, x, study in designs:
                queued.append((study, pool.map(partial(run, learner, x, study), study.splits())))
                if len(queued) > 1:
                    yield oldest()
            if queued:
                yield oldest()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def evaluate(
    model: Any, x: Any, cache: FeatureCache, target: str | None = None, hold_out: str | None = None
) -> Evaluation:
    """Test any object with `fit(x, y)` and `predict(x)` as orfkit tests its own heads.

    `x` is an array or list in the order of `cache.ids`, or a pandas table in any order that has the ids as
    its index or as a column `id`.
    """
    if isinstance(x, pd.DataFrame | pd.Series):
        x = _in_order_of(cache.ids, x)
    if len(x) != len(cache):
        raise OrfkitError(f"x has {len(x)} rows. Give it one for each of the cache's {len(cache)} ids.")
    return cross_validate(
        _Ensemble(model), _Rows(x), Study.of(cache, target, hold_out=hold_out), jobs=1
    ).evaluation


def _in_order_of(ids: list[str], table: "pd.DataFrame | pd.Series[Any]") -> "pd.DataFrame | pd.Series[Any]":
    if isinstance(table, pd.DataFrame) and "id" in table:
        table = table.set_index("id")
    if table.index.name is None and table.index.equals(pd.RangeIndex(len(table))):
        return table  # Its rows have no labels, as in an array.
    labelled = table.set_axis(table.index.map(str))
    if labelled.index.has_duplicates:
        repeated = labelled.index[labelled.index.duplicated()][0]
        raise OrfkitError(f"x has several rows for '{repeated}'. Give it one for each of the cache's ids.")
    if missing := [id for id in ids if id not in labelled.index]:
        raise OrfkitError(
            f"x has no row for '{missing[0]}'. Index it by the cache's ids, as text, or pass `x.to_numpy()` if its "
            "rows are already in the order of `cache.ids`."
        )
    return labelled.loc[ids]


@dataclass(frozen=True)
class _Rows:
    values: Any

    def __getitem__(self, rows: Ints) -> "_Rows":
        if isinstance(self.values, list | tuple):
            return _Rows([self.values[row] for row in rows])
        return _Rows(
            self.values.iloc[rows] if isinstance(self.values, pd.DataFrame | pd.Series) else self.values[rows]
        )


class _Ensemble:
    """Copies of a plain model, each fitted without one validation fold."""

    def __init__(self, model: Any) -> None:
        self.model, self.members = model, list[Any]()

    def fit(self, x: _Rows, labels: Labels) -> Floats:
        validation = np.empty(len(labels.target))
        for fold in np.unique(labels.folds):
            train, held = np.flatnonzero(labels.folds != fold), np.flatnonzero(labels.folds == fold)
            self.members.append(member := deepcopy(self.model))
            member.fit(x[train].values, labels.target[train])
            validation[held] = np.ravel(member.predict(x[held].values))
        return validation

    def predict(self, x: _Rows) -> Floats:
        return np.asarray(np.mean([np.ravel(member.predict(x.values)) for member in self.members], axis=0))
