"""Solving many ridge regressions on one matrix at once, in time that is linear in its size."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from orfkit.cache.records import Floats
from orfkit.heads.training.threads import check_interrupted

TOLERANCE = 1e-3  # A problem is solved when its residual has shrunk to this share of the first one.
MAX_STEPS = 300


class Ridge:
    """Ridge regressions of one target on one matrix, which stays on the device."""

    def __init__(self, x: Floats, y: Floats, device: str) -> None:
        """`x` is (rows, features), and `y` is (rows,)."""
        self.device = device
        self.x, self.y = self._tensor(x), self._tensor(y)

    def solve(self, weights: ArrayLike, penalties: ArrayLike, used: ArrayLike) -> tuple[Floats, Floats]:
        """Return each problem's coefficients, (problems, features), and its predictions, (problems, rows).

        `weights` is (problems, rows) and `penalties` is (problems,). `used` is (problems, features), and is 0 where
        a problem must do without a feature.
        """
        beta = _conjugate_gradients(
            self.x, self.y, self._tensor(weights), self._tensor(penalties)[:, None], self._tensor(used)
        )
        return beta.cpu().numpy(), (beta @ self.x.T).cpu().numpy()

    def _tensor(self, values: ArrayLike) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)


def _conjugate_gradients(x: Tensor, y: Tensor, weights: Tensor, penalties: Tensor, used: Tensor) -> Tensor:
    """Return each problem's β, which minimises Σ weight × error² + penalty × ‖β‖²."""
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
