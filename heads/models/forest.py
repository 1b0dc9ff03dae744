"""The baseline of Vaidya, Sahoo and Rao: a random forest on hand-crafted features, with recursive elimination."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads.data.feature_table import FeatureTable, hand_crafted, pack_names, unpack_names
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.evaluation.plots import features_plot
from orfkit.heads.head import Head, Report
from orfkit.heads.training.rating_scale import State

TREES, SELECTION_TREES = 60, 20  # The trees in each inner fold's forest, and in a forest that ranks features.
TREE_OPTIONS = {"max_features": 0.33, "min_samples_leaf": 3}
SAMPLE_SHARE = 0.6  # The share of the recordings that each tree draws.
MIN_ROWS_TO_SAMPLE = 40  # With fewer recordings than this, each tree draws a full bootstrap sample.
ELIMINATION_SHARE = 0.14  # The share of the features that is dropped at each step.
MIN_FEATURES = 12  # At least this many features are kept.


class Forest(Head):
    """The head that selects features by RFECV, and then averages one random forest for each inner fold."""

    reads_layers = False
    reads_egemaps = True
    reads_words: ClassVar[bool] = True
    needs_text: ClassVar[bool] = True

    def inputs(self, cache: FeatureCache) -> FeatureTable:
        return FeatureTable(hand_crafted(cache))

    def describe(self) -> str:
        return "Random forest with RFECV on hand-crafted features"

    def fit(self, x: FeatureTable, labels: Labels) -> Floats:
        # Importing scikit-learn takes a second, which other heads need not spend.
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.feature_selection import RFECV
        from sklearn.model_selection import PredefinedSplit

        names = x.table.columns[x.table.nunique() > 1]
        values = x.take(list(names))
        folds = PredefinedSplit(labels.folds)
        medians = np.nanmedian(values, axis=0)
        values = np.where(np.isnan(values), medians, values)
        tree = TREE_OPTIONS | {"max_samples": SAMPLE_SHARE} if len(x) >= MIN_ROWS_TO_SAMPLE else TREE_OPTIONS
        ranker = RandomForestRegressor(SELECTION_TREES, random_state=self.options.seed, **tree)
        selector = RFECV(
            ranker,
            step=ELIMINATION_SHARE,
            min_features_to_select=min(MIN_FEATURES, len(names)),
            cv=folds,
            scoring="neg_mean_squared_error",
        )
        kept = selector.fit(values, labels.target).support_
        values = values[:, kept]
        validation = np.empty(len(x))
        forests = []
        for fold, (train, held) in enumerate(folds.split()):
            forest = RandomForestRegressor(TREES, random_state=1000 * self.options.seed + fold, **tree)
            validation[held] = forest.fit(values[train], labels.target[train]).predict(values[held])
            forests.append(forest)
        self.state = _flatten([estimator.tree_ for forest in forests for estimator in forest.estimators_]) | {
            "names": pack_names(list(names[kept])),
            "medians": medians[kept],
            "importance": np.mean([forest.feature_importances_ for forest in forests], axis=0),
        }
        return validation

    def predict(self, x: FeatureTable) -> Floats:
        state = self.state
        values = x.take(unpack_names(state["names"]))
        values = np.where(np.isnan(values), state["medians"], values)
        rows = np.arange(len(x))
        total = np.zeros(len(x))
        for root in state["roots"]:
            node = np.full(len(x), root)
            while (state["children"][node, 0] != node).any():
                right = values[rows, state["feature"][node]] > state["threshold"][node]
                node = state["children"][node, right.astype(int)]
            total += state["value"][node]
        return total / len(state["roots"])

    def report(self, fitted: Sequence[Self], cache: FeatureCache, caption: Sequence[str]) -> Report:
        folds = pd.concat(
            [pd.Series(h.state["importance"], unpack_names(h.state["names"])) for h in fitted], axis=1
        )
        table = pd.DataFrame(
            {"importance": folds.fillna(0).mean(axis=1), "kept_in_folds": folds.notna().sum(axis=1)}
        )
        table = table.sort_values("importance", ascending=False).rename_axis("feature").reset_index()
        table["kind"] = np.where(table["feature"].isin(cache.measures.columns), "reading measure", "eGeMAPS")
        return {"features.png": features_plot(table, len(fitted), caption), "features.csv": table}


def _flatten(trees: Sequence[Any]) -> State:
    """Return scikit-learn's trees as plain arrays, which any version can read. A leaf is its estimator child."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.stack([tree.children_left, tree.children_right], axis=1)
        children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
    return {
        "roots": roots,
        "children": np.concatenate(children).astype(np.int32),
        "feature": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int16),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate([tree.value[:, 0, 0] for tree in trees]).astype(np.float32),
    }
