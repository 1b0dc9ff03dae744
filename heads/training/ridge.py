"""Many ridge regressions on one matrix at once, in time that grows with its size and no faster."""

import torch
from torch import Tensor

from orfkit.heads.training.threads import check_interrupted

TOLERANCE, MAX_STEPS = 1e-3, 300  # of the first residual


def solve(x: Tensor, y: Tensor, weights: Tensor, penalties: Tensor, used: Tensor) -> Tensor:
    """(problems, features): each minimises Σ weight × error² + penalty × |β|², by conjugate gradients.

    `x` is (rows, features), `y` (rows,), `weights` (problems, rows) and `penalties` (problems, 1). `used` is
    (problems, features), and 0 where a problem must do without a feature.
    """
    residual = (weights * y) @ x * used
    beta, direction, size = torch.zeros_like(residual), residual, residual.square().sum(1, keepdim=True)
    enough = TOLERANCE**2 * size
    for _ in range(MAX_STEPS):
        check_interrupted()
        if not (going := size > enough).any():
            break
        curved = (direction @ x.T * weights) @ x * used + penalties * direction
        step = torch.where(going, size / (direction * curved).sum(1, keepdim=True), 0)
        beta, residual = beta + step * direction, residual - step * curved
        before, size = size, residual.square().sum(1, keepdim=True)
        direction = residual + torch.where(going, size / before, 0) * direction
    return beta
