"""Training losses. Each accepts a leading axis of ensemble members, and returns one value for each member."""

import torch
from torch import Tensor

EPSILON = 1e-3  # This keeps the logarithm in `kappa_loss` finite when κ is 1.


def ccc_loss(prediction: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Return 1 − CCC over the last axis, for the entries where `mask` is 1. It uses population moments."""
    if not prediction.shape == target.shape == mask.shape:
        raise ValueError(f"shapes differ: {prediction.shape}, {target.shape} and {mask.shape}")
    weight = mask / mask.sum(-1, keepdim=True).clamp_min(1)
    mean, target_mean = (weight * prediction).sum(-1, keepdim=True), (weight * target).sum(-1, keepdim=True)
    covariance = (weight * (prediction - mean) * (target - target_mean)).sum(-1)
    squared_error = (weight * (prediction - target).square()).sum(-1)
    # Lin's denominator, the variances plus the squared bias, is the squared error plus twice the covariance.
    loss: Tensor = 1 - 2 * covariance / (squared_error + 2 * covariance + 1e-8)
    return loss


def cross_entropy(logits: Tensor, level: Tensor, mask: Tensor) -> Tensor:
    """Return the mean cross-entropy of `logits` against level indices, for the entries where `mask` is 1."""
    losses = -logits.log_softmax(-1).gather(-1, level[..., None])[..., 0]
    return (losses * mask).sum(-1) / mask.sum(-1).clamp_min(1)


def soft_kappa(probabilities: Tensor, votes: Tensor, mask: Tensor, prior: Tensor) -> Tensor:
    """Return the quadratic weighted kappa between the model and the individual raters.

    `probabilities` and `votes` are the model's and the raters' distributions over levels, (..., batch, levels).
    Chance disagreement uses `prior`, the distribution of ratings over all the training data. If it used the batch's
    own distribution, a batch with only one level would have κ = 0 whatever was predicted, and so no gradient.
    """
    levels = torch.arange(votes.shape[-1], device=votes.device)
    penalty = (levels[:, None] - levels).square() / (len(levels) - 1) ** 2
    # This is each recording's expected penalty, for each level that could be its true one.
    cost = (probabilities * mask[..., None]) @ penalty
    observed_disagreement = (cost * votes).sum((-2, -1))
    chance_disagreement = (cost * prior).sum((-2, -1))
    return 1 - observed_disagreement / (chance_disagreement + 1e-8)


def kappa_loss(logits: Tensor, votes: Tensor, mask: Tensor, prior: Tensor) -> Tensor:
    """Return log(1 − κ + ε), where κ is `soft_kappa`, as in Sammit et al."""
    return torch.log(1 + EPSILON - soft_kappa(logits.softmax(-1), votes, mask, prior))
