"""Levels, kappa and the poolings, against values worked out by hand or by scikit-learn."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from orfkit.cache import OrfkitError
from orfkit.heads.data.folds import identify_passages, passage_folds
from orfkit.heads.data.levels import Levels, parse_cuts
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.evaluation import ordinal_metrics
from orfkit.heads.evaluation.rater_agreement import intraclass
from orfkit.heads.models.xvector_pooling import POOLINGS
from orfkit.heads.training import losses, rating_scale

nan = np.nan
LEVEL = st.integers(0, 3)


def test_half_points_are_averaged_and_floored():
    ratings = np.array([[1, 1.5], [2.5, 3], [2.5, 3.5], [4, nan], [1.5, 3]])
    levels = Levels.of(ratings, (), "m")
    assert levels.targets(ratings).tolist() == [1, 2, 3, 4, 2]
    assert levels.votes(ratings)[[1, 3]].tolist() == [[0, 0.5, 0.5, 0], [0, 0, 0, 1]]
    assert levels.spread(ratings).tolist() == [0.5, 0.5, 1, 0, 1.5]


def test_cuts_start_their_levels():
    ratings = np.array([[4, 5], [5, 5], [4, 10], [9, 9]], float)
    levels = Levels.of(ratings, parse_cuts("5,7,9"), "m")
    assert levels.targets(ratings).tolist() == [1, 2, 3, 4] and levels.spread(ratings).tolist() == [
        1,
        0,
        3,
        0,
    ]
    with pytest.raises(OrfkitError, match=r"falls in level 1 \(under 2\)"):
        Levels.of(ratings, (2, 7), "m")
    for bad in ("7,5", "5;7", "nan"):
        with pytest.raises(OrfkitError, match="rising numbers"):
            parse_cuts(bad)


@given(st.lists(st.tuples(LEVEL, LEVEL, LEVEL), min_size=1))
def test_soft_kappa_on_hard_predictions_is_scikit_learns_against_each_rater(rows):
    first, second, predicted = np.array([*rows, (0, 0, 3)]).T
    one_hot, mask = torch.eye(4), torch.ones(len(first))

    def theirs(a, b, weights):
        return cohen_kappa_score(a, b, labels=range(4), weights=weights)

    for raters in ([first], [first, second]):
        votes = torch.stack([one_hot[rater] for rater in raters]).mean(0)
        expected = theirs(np.concatenate(raters), np.tile(predicted, len(raters)), "quadratic")
        assert losses.soft_kappa(one_hot[predicted], votes, mask, votes.mean(0)) == pytest.approx(
            expected, abs=1e-5
        )
        loss = losses.kappa_loss(100 * one_hot[predicted], votes, mask, votes.mean(0))
        assert loss == pytest.approx(math.log(1 - expected + losses.EPSILON), abs=1e-3)
    ours = ordinal_metrics.metrics(first, predicted, 4)
    for weights in ("linear", "quadratic"):
        assert ours[f"{weights}_kappa"] == pytest.approx(theirs(first, predicted, weights))
    assert ours["adjacent"] == pytest.approx((abs(first - predicted) <= 1).mean())


@pytest.mark.parametrize("batch", [1, 3])
def test_the_kappa_loss_learns_from_a_batch_of_one_rare_level(batch):
    logits, votes = torch.zeros(batch, 4, requires_grad=True), torch.eye(4)[[0] * batch]
    prior = torch.tensor([0.01, 0.2, 0.79, 0])
    losses.kappa_loss(logits, votes, torch.ones(batch), prior).backward()
    assert (logits.grad[:, 0] < -0.01).all()
    assert losses.kappa_loss(1e4 * votes, votes, torch.ones(batch), prior).isfinite()


def test_levels_are_cut_to_the_raters_shares_on_validation():
    labels = Labels(np.array([1.0, 2, 2, 3, 1]), np.zeros(5), Levels((2, 3), 1, True))
    state = rating_scale.calibrate(np.array([0.8, 1.0, 1.1, 1.3, nan]), labels)
    assert state["cuts"] == pytest.approx([0.9, 1.2])
    assert rating_scale.on_scale(np.array([0, 1.0, 2]), state).tolist() == [1, 2, 3]


def test_icc_by_hand():
    # Means 1.5, 3.5 and 5.5: the mean square between is 8, and within 0.5.
    assert intraclass(np.array([[1, 2], [4, 3], [5, 6], [9, nan]])) == pytest.approx(
        {"icc": 7.5 / 8.5, "icc_of_mean": 7.5 / 8}
    )


STEPS, MASK = torch.tensor([[[1.0, 0], [3, 2], [99, 99]]]), torch.tensor([[[1.0], [1], [0]]])


@torch.no_grad()
def pooled(kind, chosen=None):
    """Pool STEPS with weights that are all 0, except for the norms' and the `chosen` values, by name and place."""
    pooling = POOLINGS[kind](channels=2, length=4).eval()
    for name, weight in pooling.named_parameters():
        if "norm" not in name:
            weight.zero_()
    for name, (place, value) in (chosen or {}).items():
        pooling.get_parameter(name)[place] = torch.tensor(value)
    result = pooling(STEPS, MASK)
    assert result.shape == (1, pooling.width)
    return result[0].tolist()


def stats(first, second):
    """Of STEPS, where the first step has these weights in the two channels."""
    spreads = [2 * math.sqrt(share * (1 - share)) for share in (first, second)]
    return pytest.approx([3 - 2 * first, 2 - 2 * second, *spreads], abs=1e-3)


def test_flatten_and_stats_by_hand():
    assert pooled("flatten") == [1, 0, 3, 2, 0, 0, 0, 0]
    assert pooled("stats") == stats(0.5, 0.5)


def test_the_gate_by_hand():
    # The local branch copies the steps; the join gives [x0 − 2, 0], which LayerNorm makes [−1, 1] and [1, −1].
    chosen = {
        "local.depthwise.weight": ((..., 3), 1.0),
        "local.pointwise.weight": (..., [[1.0, 0], [0, 1]]),
        "join.linear.weight": ((0, 4 + 2), 1.0),
        "join.linear.bias": (0, -2.0),
    }
    low = 1 / (1 + math.e**2)
    assert pooled("gated", chosen) == stats(low, 1 - low)


def test_attention_by_hand():
    # Every query is [√2 ln 3 / 2, 0] and the keys and values are the steps, so the scores differ by ln 3.
    identity = [[1.0, 0], [0, 1]]
    copy = {"qkv.linear.weight": ((slice(2, 6), slice(2, 4)), identity * 2)}
    query = {"qkv.linear.bias": (0, math.sqrt(2) * math.log(3) / 2)}
    assert pooled("attention", copy | query) == pytest.approx([2.5, 1.5])
    # With each step's first channel as its query, times 1/√2, the steps attend 1 : e and 1 : e³.
    own = {"qkv.linear.weight": ((..., slice(2, 4)), [[0.5**0.5, 0], [0, 0], *identity * 2])}
    attended = [1 + 2 / (1 + math.exp(-power)) for power in (1, 3)]
    share = 1 / (1 + math.exp(attended[1] - attended[0]))
    assert pooled("attention-stats", own | {"logit.weight": ((0, 0), 1.0)}) == stats(share, share)


def test_a_passage_is_known_by_its_name_or_its_words():
    passages = identify_passages(["Kite", "kite", "", "other", "", ""], ["A b.", "", "a  B", "a b!", "c", ""])
    assert len(set(passages[:4])) == 1 and passages[4] != passages[0] and passages[5] == ""


def test_shared_passages_are_dealt_out_and_others_stay_with_their_reader():
    homes = passage_folds(np.array(list("aabbc")), np.array(list("12122")))
    assert homes.tolist() == ["1", "1", "2", "2", "2"]
