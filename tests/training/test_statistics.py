"""Metrics, losses, folds, rater corrections and layer weights, against values worked out by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from orfkit.heads.data.folds import speaker_folds
from orfkit.heads.data.raters import RaterScale
from orfkit.heads.evaluation import metrics
from orfkit.heads.evaluation.rater_agreement import agreement
from orfkit.heads.training.layer_weights import layer_weights
from orfkit.heads.training.losses import ccc_loss

nan = np.nan


def test_ccc_by_hand():
    # Means 2 and 4, variances 2/3 and 8/3, covariance 4/3: CCC = (8/3) / (10/3 + 4) = 4/11.
    target, prediction = np.array([1.0, 2, 3]), np.array([2.0, 4, 6])
    expected = {"ccc": 4 / 11, "pearson": 1, "mae": 2, "rmse": (14 / 3) ** 0.5, "bias": 2}
    assert metrics.metrics(target, prediction) == pytest.approx(expected)
    padded = torch.tensor([[2.0, 4, 6, 99]]), torch.tensor([[1.0, 2, 3, -5]]), torch.tensor([[1.0, 1, 1, 0]])
    assert ccc_loss(*padded).item() == pytest.approx(7 / 11)


def test_a_perfect_batch_of_eight_has_no_loss_and_a_constant_one_no_nan():
    target = torch.arange(8.0)
    assert ccc_loss(target, target, torch.ones(8)).item() == pytest.approx(0, abs=1e-6)
    assert ccc_loss(torch.ones(8), torch.ones(8), torch.ones(8)).item() == 1
    assert metrics.correlations(target.numpy(), np.ones(8)) == {"ccc": 0, "pearson": 0}


def test_a_column_is_not_broadcast_against_a_row():
    with pytest.raises(ValueError, match="shapes differ"):
        ccc_loss(torch.ones(8, 1), torch.ones(8), torch.ones(8))
    with pytest.raises(ValueError, match="two vectors"):
        metrics.metrics(np.ones(8), np.ones((8, 1)))


def test_copies_of_a_speakers_recordings_do_not_narrow_the_interval():
    target, error = np.random.default_rng(0).normal(size=(2, 20))
    once = metrics.intervals(target, target + error, np.arange(20))
    copied = metrics.intervals(*(np.repeat(a, 50) for a in (target, target + error, np.arange(20))))
    assert copied["ccc"] == pytest.approx(once["ccc"])
    assert once["ccc"][0] < metrics.metrics(target, target + error)["ccc"] < once["ccc"][1]


def test_folds_by_hand():
    assert speaker_folds(np.array(list("abcdef")), np.arange(6.0), 3).tolist() == [0, 1, 2, 2, 1, 0]
    # b, the larger of the first round, takes fold 0; then d, the larger of the second, the emptier fold 1.
    assert speaker_folds(np.array(list("abbbcdd")), np.arange(7.0), 2).tolist() == [1, 0, 0, 0, 0, 1, 1]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 10)), min_size=1), st.randoms())
def test_no_speaker_is_in_two_folds_and_order_does_not_matter(rows, random):
    def folds_of(rows):
        speakers, scores = np.array(rows).T
        return set(zip(speakers.tolist(), speaker_folds(speakers, scores).tolist(), strict=True))

    pairs = folds_of(rows)
    assert len(pairs) == len({speaker for speaker, _ in rows})
    assert len({fold for _, fold in pairs}) == min(6, len(pairs))
    assert folds_of(random.sample(rows, len(rows))) == pairs


def test_when_all_rate_everything_targets_are_the_papers_z_scores():
    random = np.random.default_rng(0)
    ratings = (random.normal(size=(50, 1)) + random.normal(0, 0.5, (50, 3))) * [1, 2, 0.5] + [4, 6, 5]
    z_scores = ((ratings - ratings.mean(0)) / ratings.std(0)).mean(1)
    # On the raters' scale: the mean of their means, and the geometric mean of their SDs.
    expected = ratings.mean() + z_scores * np.exp(np.log(ratings.std(0)).mean())
    np.testing.assert_allclose(RaterScale.fit(ratings).targets(ratings), expected)


def test_teachers_who_rate_only_their_own_class_stay_raw():
    ratings = np.array([[1 + i % 3, nan] for i in range(15)] + [[nan, 7 + i % 3] for i in range(15)])
    np.testing.assert_allclose(RaterScale.fit(ratings).targets(ratings), np.nanmean(ratings, axis=1))
    assert agreement(ratings) == {}


def test_a_harsh_rater_is_corrected_from_the_shared_recordings_alone():
    shared = [[4 + i % 4, 2 + i % 4] for i in range(12)]
    ratings = np.array([*shared, *[[9, nan]] * 20, [nan, 1], [nan, 7]])
    np.testing.assert_allclose(RaterScale.fit(ratings).targets(ratings)[[0, 12, -2, -1]], [3, 8, 2, 8])
    assert [agreement(ratings)[name] for name in ("pearson", "ccc")] == pytest.approx([1, 2.5 / 6.5])


def test_gaussian_weights_are_centred_and_scale_with_depth():
    weights = layer_weights("gaussian", 24)
    assert list(weights) == list(range(1, 25)) and sum(weights.values()) == pytest.approx(1)
    assert weights[12] == weights[13]
    assert weights[17] / weights[13] == pytest.approx(np.exp(-(4.5**2 - 0.5**2) / (2 * 4.5**2)))
    half = layer_weights("gaussian", 12)
    assert half[8] / half[7] == pytest.approx(np.exp(-(1.5**2 - 0.5**2) / (2 * 2.25**2)))
