"""Solving many ridge regressions on one matrix at once, in time that is linear in its size."""

import torch
from torch import Tensor

from orfkit.heads.training.threads import check_interrupted

TOLERANCE = 1e-3  # A problem is solved when its residual has shrunk to this share of the first one.
MAX_STEPS = 300


def solve(x: Tensor, y: Tensor, weights: Tensor, penalties: Tensor, used: Tensor) -> Tensor:
    """Return the (problems, features) β that minimise Σ weight × error² + penalty × ‖β‖², by conjugate gradients.

    `x` is (rows, features), `y` is (rows,), `weights` is (problems, rows) and `penalties` is (problems, 1). `used` is
    (problems, features), and is 0 where a problem must do without a feature.
    """
    residual = (weights * y) @ x * used
    beta = torch.zeros_like(residual)
    direction = residual
    squared_norm = residual.square().sum(1, keepdim=True)
    threshold = TOLERANCE**2 * squared_norm
    for _ in range(MAX_STEPS):
        check_interrupted()
        unsolved = squared_norm > threshold
        if not unsolved.any():
            break
        hessian_product = (direction @ x.T * weights) @ x * used + penalties * direction
        step = torch.where(unsolved, squared_norm / (direction * hessian_product).sum(1, keepdim=True), 0)
        beta = beta + step * direction
        residual = residual - step * hessian_product
        previous_norm = squared_norm
        squared_norm = residual.square().sum(1, keepdim=True)
        direction = residual + torch.where(unsolved, squared_norm / previous_norm, 0) * direction
    return beta
