"""The residual sums of squares of many subsets, from one matrix of cross-products."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from bayespp._core.arrays import Array
from bayespp._numerics.subsets.space import ModelSpace

_DEPENDENT = 1e-11  # the share of a column that the others may leave, below which it adds nothing
_MOST_CELLS = 1_000_000


def eliminated(grams: Array, count: int) -> Array:
    """What is left of cross-products once their first columns are regressed out.

    It is NaN if one of those columns is a combination of the others.
    """
    for _ in range(count):
        pivots = np.where(grams[..., :1, :1] > _DEPENDENT, grams[..., :1, :1], np.nan)
        grams = grams[..., 1:, 1:] - grams[..., 1:, :1] * (grams[..., :1, 1:] / pivots)
    return grams


class Squares:
    """`gram` is that of the terms' columns, each of length about 1, and last of the response."""

    def __init__(self, gram: Array, widths: Sequence[int]) -> None:
        self.gram, self.widths = gram, np.array(widths, dtype=int)
        self._starts, self._diagonal = np.cumsum([0, *widths]), np.diag(gram).copy()
        self._owners = np.repeat(range(len(widths)), widths)
        self._wide = np.flatnonzero(self.widths > 1).tolist()

    def _branches(
        self, space: ModelSpace, grams: Array, masks: Array, first: int
    ) -> Iterator[tuple[Array, Array]]:
        """Decide one term after another. Models that begin alike share that work."""
        for term in range(first, space.size):
            if grams.size > _MOST_CELLS and len(grams) > 1:
                for half in (np.s_[: len(grams) // 2], np.s_[len(grams) // 2 :]):
                    yield from self._branches(space, grams[half], masks[half], term)
                return
            allowed, width = masks[:, space.needs[term]].all(axis=1), self.widths[term]
            if space.most < space.size:
                allowed &= masks.sum(axis=1) < space.most
            grown = masks[allowed]
            grown[:, term] = True
            grams = np.concatenate([grams[:, width:, width:], eliminated(grams[allowed], width)])
            masks = np.vstack([masks, grown])
        yield masks, grams[:, 0, 0]

    def of_all(self, space: ModelSpace) -> Iterator[tuple[Array, Array]]:
        """Every model with its sum of squares, in batches."""
        return self._branches(space, self.gram[None], np.zeros((1, space.size), dtype=bool), 0)

    def around(self, mask: Array) -> Array:
        """The sum of squares after each term is added or removed, and last the model's own."""
        used = np.flatnonzero(mask[self._owners])
        rows = self.gram[used]
        root = np.linalg.cholesky(rows[:, used])
        root = linalg.lapack.dtrtri(root, lower=1)[0] if len(used) else root
        white = root @ rows
        left = self._diagonal - np.einsum("ij,ij->j", white, white)
        cross, coefficients = self.gram[-1] - white[:, -1] @ white, white[:, -1] @ root
        change = -(cross**2) / np.where(left > _DEPENDENT, left, np.nan)
        change[used] = coefficients**2 / np.einsum("ij,ij->j", root, root)
        change[-1] = 0
        moved = left[-1] + change[self._starts]
        for term in self._wide:
            own = self._starts[term] + np.arange(self.widths[term])
            if mask[term]:
                at = np.searchsorted(used, own)
                weighted = np.linalg.solve(root[:, at].T @ root[:, at], coefficients[at])
                moved[term] = left[-1] + coefficients[at] @ weighted
            else:
                own = np.r_[own, -1]
                block = self.gram[own][:, own] - white[:, own].T @ white[:, own]
                moved[term] = eliminated(block, len(own) - 1)[0, 0]
        return moved
