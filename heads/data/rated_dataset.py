"""The rated recordings of a cache, and how they divide into training and test data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats, Ints
from orfkit.cache.speakers import same_audio_under_two_speakers, speaker_key
from orfkit.heads.data.folds import (
    FOLDS,
    TEST,
    check_division,
    identify_passages,
    passage_folds,
    some_speakers,
    speaker_folds,
)
from orfkit.heads.data.levels import Levels
from orfkit.heads.data.raters import RaterScale, some_raters
from orfkit.heads.data.ratings import Ratings, read_ratings

MIN_FOLDS = 3  # One fold is needed to train on, one for early stopping, and one to test on.
MIN_FOLD_SIZE = 2  # The CCC of a single recording is undefined.

# A split's name, and masks of its training and test rows.
Part = tuple[str, NDArray[np.bool_], NDArray[np.bool_]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    """What a head may know of its training recordings, besides their features."""

    target: Floats  # (recordings,). The raters' corrected mean, or the number of its level.
    folds: Ints  # (recordings,). Fold indices from 0, with no speaker in two folds.
    levels: Levels | None = None
    votes: Floats | None = None  # (recordings, levels). The share of raters who chose each level.
    means: Floats | None = None  # (recordings,). With levels, the mean ratings that were cut into them.


@dataclass(frozen=True)
class Split:
    """The training and test recordings for one test fold, with their targets."""

    name: str
    train: Ints  # Positions in the dataset.
    test: Ints
    labels: Labels  # The labels of `train`.
    truth: Floats  # The targets of `test`, under the rater corrections that were fitted on `train`.


@dataclass(frozen=True)
class RatedDataset:
    """The rated recordings of a cache. Every array has an entry for each, in the order of their ids."""

    source: str
    rows: Ints  # Positions in `FeatureCache.ids`.
    ids: NDArray[Any]
    speakers: NDArray[Any]
    passages: NDArray[Any]  # Blank where the passage is unknown.
    ratings: Ratings
    folds: NDArray[Any]  # The name of each recording's fold.
    levels: Levels | None = None
    hold_out: str = ""  # The column whose values are held out as well as the speakers, if any.
    groups: NDArray[Any] | None = None  # Each recording's value in that column.
    # For a learning curve, training uses only this many speakers, or this many raters of each recording.
    training_speakers: int | None = None
    training_raters: int | None = None
    seed: int = 0  # This picks them.

    @classmethod
    def of(
        cls,
        cache: FeatureCache,
        target: str | None = None,
        cuts: Sequence[float] | None = None,
        hold_out: str | None = None,
    ) -> "RatedDataset":
        """Return the recordings of `cache` that have a rating for `target`, divided into folds.

        `cuts=None` means regression, `()` means levels from floored ratings, and other cuts divide the ratings into
        levels. `hold_out` names a column, such as "passage" or "school", whose values are held out too.
        """
        source, table = cache.listing.source, cache.listing.table
        column = "_".join((hold_out or "speaker").lower().split())
        if column not in (*table, "speaker", "passage"):
            raise OrfkitError(
                f"{source}: no column '{column}'. Give --hold-out passage, or one of {', '.join(table)}."
            )
        ratings = read_ratings(table, target, source)
        line = {id: number for number, id in enumerate(table["id"])}
        # Rows are ordered by id, so that sorting the manifest changes no result.
        rows = np.array(sorted(range(len(cache)), key=cache.ids.__getitem__))
        lines = np.array([line[cache.ids[row]] for row in rows])
        rated = np.isfinite(ratings.values[lines]).any(axis=1)
        if not rated.all():
            log.info("Left out %d recordings with no %s rating.", (~rated).sum(), ratings.target)
        rows, lines = rows[rated], lines[rated]
        ratings = replace(ratings, values=ratings.values[lines])
        columns: dict[str, NDArray[Any]] = {
            name: np.array(table[name])[lines] for name in ("id", "speaker", "split", "fold") if name in table
        }
        speakers = _speakers(columns, source)
        _check_duplicates(dict(zip(columns["id"], speakers, strict=True)), cache.listing.keys, source)
        folds = _folds(columns, speakers, np.nanmean(ratings.values, axis=1), source)
        names, texts = (
            [table[name][i] if name in table else "" for i in lines] for name in ("passage", "text")
        )
        levels = None if cuts is None else Levels.of(ratings.values, cuts, source)
        passages = identify_passages(names, texts)
        dataset = cls(source, rows, columns["id"], speakers, passages, ratings, folds, levels)
        if column == "passage":
            dataset = replace(dataset, hold_out=column, groups=passages)
        elif column != "speaker":
            dataset = replace(
                dataset,
                hold_out=column,
                groups=np.array([speaker_key(table[column][i]) for i in lines], object),
            )
        dataset.splits()  # This reports any fault in the splits before training starts.
        return dataset

    def splits(self) -> list[Split]:
        """Return a split for each test fold, or a single one if a `split` column marks the test rows."""
        parts = self._whole_groups() or self._by_speaker_fold()
        too_few_tested = sum(test.sum() for _, _, test in parts) < MIN_FOLD_SIZE
        if too_few_tested or any(len(set(self.folds[train])) < 2 for _, train, _ in parts):
            kinds = "passages" if self.hold_out == "passage" else f"values of '{self.hold_out}'"
            raise OrfkitError(
                f"{self.source}: has too few {kinds}, or too few readers of each, to train on some and test on "
                f"others. Add some, or leave out --hold-out {self.hold_out}."
            )
        return [self.split(name, np.flatnonzero(train), np.flatnonzero(test)) for name, train, test in parts]

    def _by_speaker_fold(self) -> list[Part]:
        """Test each fold of speakers. With `hold_out`, a fold is tested only on its own share of the groups."""
        names = [TEST] if TEST in self.folds else sorted(set(self.folds), key=lambda name: name.zfill(9))
        group_fold = self._group_folds() if self.hold_out else self.folds
        parts = [
            (
                str(name),
                (self.folds != name) & (group_fold != name),
                (self.folds == name) & (group_fold == name),
            )
            for name in names
        ]
        return [part for part in parts if part[2].any()]

    def _whole_groups(self) -> list[Part]:
        """Test whole groups, such as schools, and train on the other speakers of the other groups.

        The result is empty where most speakers are in several groups, as with passages, since few would be left.
        """
        if self.hold_out in ("", "passage") or TEST in self.folds:
            return []
        names, fold = np.unique(self._filled_groups(), return_inverse=True)
        if len(names) > FOLDS:
            names = np.arange(FOLDS) + 1
            fold = speaker_folds(fold, np.nanmean(self.ratings.values, axis=1)).astype(np.intp)
        parts = []
        for number, name in enumerate(names):
            test = fold == number
            train = ~test & ~np.isin(self.speakers, self.speakers[test])
            if 2 * train.sum() < (~test).sum():
                return []
            parts.append((str(name), train, test))
        return parts

    def split(self, name: str, train: Ints, test: Ints) -> Split:
        """Return the split with these training and test positions. Rater corrections are fitted on `train` only."""
        values = self.ratings.values
        # The test targets come first, so that they are the same at every point of a learning curve.
        truth = (self.levels or RaterScale.fit(values[train])).targets(values[test])
        random = np.random.default_rng([self.seed, int(test[0])])
        if self.training_speakers:
            train = train[
                some_speakers(self.speakers[train], self.folds[train], self.training_speakers, random)
            ]
        taught = (
            some_raters(values[train], self.training_raters, random)
            if self.training_raters
            else values[train]
        )
        folds = np.unique(self.folds[train], return_inverse=True)[1]
        scale = self.levels or RaterScale.fit(taught)
        votes = self.levels.votes(taught) if self.levels else None
        means = np.nanmean(taught, axis=1) if self.levels else None
        labels = Labels(scale.targets(taught), folds, self.levels, votes, means)
        if np.ptp(labels.target) < 1e-9:
            raise OrfkitError(
                f"{self.source}: outside fold {name}, every recording has the same {self.ratings.target} "
                f"{'level' if self.levels else 'rating'}, so there is nothing to learn. Add readers of other abilities."
            )
        return Split(name, train, test, labels, truth)

    def known_passage(self, split: Split) -> NDArray[np.bool_]:
        """Return, for each of `split.test`, whether its passage was read in training."""
        trained = set(self.passages[split.train])
        return np.array([passage in trained for passage in self.passages[split.test]])

    def _filled_groups(self) -> NDArray[Any]:
        assert self.groups is not None
        if len(blank := self.ids[self.groups == ""]):
            lacks = "neither `passage` nor `text`" if self.hold_out == "passage" else f"no `{self.hold_out}`"
            raise OrfkitError(
                f"{self.source}: the row of '{blank[0]}' has {lacks}, so it cannot be held out. Fill it in."
            )
        return self.groups

    def _group_folds(self) -> NDArray[Any]:
        groups = self._filled_groups()
        group_fold = passage_folds(groups, self.folds)
        tested = self.folds == TEST
        # If there are few groups and all are shared, the test split holds out its commonest one.
        if tested.any() and TEST not in group_fold:
            names, counts = np.unique(groups[tested], return_counts=True)
            group_fold[groups == names[counts.argmax()]] = TEST
        return group_fold


def _speakers(columns: dict[str, NDArray[Any]], source: str) -> NDArray[Any]:
    """Return each recording's speaker, with one spelling for each."""
    reason = "without it, one child could be in both the training and the test data"
    if "speaker" not in columns:
        raise OrfkitError(f"{source}: has no `speaker` column. Add one: {reason}.")
    if len(blank := columns["id"][columns["speaker"] == ""]):
        raise OrfkitError(f"{source}: the row of '{blank[0]}' has no `speaker`. Fill it in: {reason}.")
    spelling: dict[str, str] = {}
    return np.array([spelling.setdefault(speaker_key(s), s) for s in columns["speaker"]])


def _check_duplicates(speakers: Mapping[str, str], keys: Mapping[str, str], source: str) -> None:
    if pairs := same_audio_under_two_speakers(speakers, keys, speakers):
        a, b = pairs[0]
        raise OrfkitError(
            f"{source}: '{a}' and '{b}' are the same audio under two speakers ({speakers[a]}, {speakers[b]}), "
            "which would leak across folds. Correct or remove one row."
        )


def _folds(
    columns: dict[str, NDArray[Any]], speakers: NDArray[Any], scores: Floats, source: str
) -> NDArray[Any]:
    """Return each recording's fold name, from the `split` and `fold` columns or else by dividing the speakers."""
    ids = columns["id"]
    folds = np.full(len(speakers), TEST, object)
    train = np.ones(len(ids), bool)
    if "split" in columns:
        split = np.char.lower(columns["split"])
        train = split == "train"
        if len(odd := np.flatnonzero(~train & (split != TEST))):
            raise OrfkitError(
                f"{source}: the row of '{ids[odd[0]]}' has '{split[odd[0]]}' in column 'split'. Give train or "
                "test: validation folds are drawn from train."
            )
    if "fold" in columns:
        folds[train] = np.char.lower(columns["fold"][train]).tolist()
        if len(blank := ids[folds == ""]):
            raise OrfkitError(
                f"{source}: the row of '{blank[0]}' has no `fold`. Fill it in, or remove the column."
            )
    elif (count := len(set(speakers[train]))) < FOLDS:
        raise OrfkitError(
            f"{source}: has rated training recordings of {count} speakers, and {FOLDS} folds need at least "
            f"{FOLDS}. Add speakers."
        )
    else:
        folds[train] = [str(fold + 1) for fold in speaker_folds(speakers[train], scores[train])]
    check_division({name: cells.tolist() for name, cells in columns.items()}, source)
    names, sizes = np.unique(folds, return_counts=True)
    if len(set(names) - {TEST}) < MIN_FOLDS or sizes.min() < MIN_FOLD_SIZE:
        raise OrfkitError(
            f"{source}: its rated recordings make {len(names)} folds, the smallest of {sizes.min()}. Training "
            f"needs {MIN_FOLDS} folds of at least {MIN_FOLD_SIZE} recordings. Add recordings, or change the folds."
        )
    return folds
