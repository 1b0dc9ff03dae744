"""Training losses. Each takes a leading axis of ensemble members, and gives one value a member."""

from torch import Tensor


def ccc_loss(prediction: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """1 − CCC over the last axis, counting the entries where `mask` is 1. Every moment is a population's."""
    if not prediction.shape == target.shape == mask.shape:
        raise ValueError(f"shapes differ: {prediction.shape}, {target.shape} and {mask.shape}")
    weight = mask / mask.sum(-1, keepdim=True).clamp_min(1)
    mean, target_mean = (weight * prediction).sum(-1, keepdim=True), (weight * target).sum(-1, keepdim=True)
    covariance = (weight * (prediction - mean) * (target - target_mean)).sum(-1)
    squared_error = (weight * (prediction - target).square()).sum(-1)
    # Lin's denominator, the variances plus the squared bias, is the squared error plus twice the covariance.
    loss: Tensor = 1 - 2 * covariance / (squared_error + 2 * covariance + 1e-8)
    return loss
