"""The gradient and the sparse negative Hessian of a block, at many values of theta."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.interface import Block
from bayespp._numerics.sparse.cholesky import SparseCholesky
from bayespp._numerics.sparse.hessian import HessianPattern

_ROUNDING = 1e-13
_MANY_COLOURS = 48  # from here on, sharing one theta among them saves more than batching does


class SparseCurvature:
    """The pattern is found at `theta` and near the block's start, which must be ordinary points."""

    def __init__(self, block: Block, theta: Array, rng: np.random.Generator) -> None:
        self.block = block
        base = block.start[:, None] + 0.1 * rng.standard_normal((len(block.start), 1))
        steps = rng.uniform(0.1, 0.3, base.shape) * np.maximum(1, np.abs(base))
        before = block.gradient(theta, base)

        def probe(moved: Array) -> Array:
            change = block.gradient(theta, base + steps * moved) - before
            return ~(np.abs(change) <= _ROUNDING * np.abs(before))

        self.pattern = pattern = HessianPattern(probe, block.sizes)
        self.cholesky = SparseCholesky(pattern.size, pattern.rows, pattern.columns)

    @property
    def work(self) -> float:
        return 2 * self.block.work * (self.pattern.colour_count + 1) + self.cholesky.work

    @property
    def elements(self) -> float:
        return self.pattern.size * (self.pattern.colour_count + 1) + self.cholesky.elements

    def at(self, theta: Array, u: Array, steps: Array) -> tuple[Array, Array]:
        """The gradient, and the entries of the negative Hessian by differences of these sizes."""
        offsets = np.hstack([np.zeros((len(u), 1)), self.pattern.directions(steps)])
        count, u = theta.shape[1], np.broadcast_to(u, (len(u), theta.shape[1]))
        if offsets.shape[1] > _MANY_COLOURS:
            each = [self.block.gradient(theta[:, [i]], u[:, [i]] + offsets) for i in range(count)]
            gradients = np.stack(each, axis=-1)
        else:
            points = (u[:, None] + offsets[..., None]).reshape(len(u), -1)
            gradients = self.block.gradient(np.tile(theta, offsets.shape[1]), points)
            gradients = gradients.reshape(len(u), -1, count)
        return gradients[:, 0], self.pattern.read(gradients[:, :1] - gradients[:, 1:], steps)
