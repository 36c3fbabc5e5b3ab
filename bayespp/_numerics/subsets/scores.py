"""A log posterior over subsets that depends only on their sums of squares and their sizes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.subsets.space import ModelSpace
from bayespp._numerics.subsets.squares import Squares


class Weighed(NamedTuple):
    """Models, one in each row, with their unnormalised log weights."""

    masks: Array
    log_weights: Array


class SubsetScores:
    """`log_evidence` takes sums of squares, and the one number of columns that they share."""

    def __init__(
        self, space: ModelSpace, squares: Squares, log_evidence: Callable[[Array, int], Array]
    ) -> None:
        self.space, self.squares, self.log_evidence = space, squares, log_evidence

    def _log_weights(self, residuals: Array, columns: Array, sizes: Array) -> Array:
        """A model with dependent columns has no g-prior, and gets no weight."""
        values, defined = np.full(len(residuals), -np.inf), np.isfinite(residuals)
        for count in np.flatnonzero(np.bincount(columns[defined])):
            which = defined & (columns == count)
            values[which] = self.log_evidence(residuals[which], int(count))
        return values + self.space.log_priors[sizes]

    def of_all(self) -> Weighed:
        parts = [
            (masks, self._log_weights(residuals, masks @ self.squares.widths, masks.sum(axis=1)))
            for masks, residuals in self.squares.of_all(self.space)
        ]
        return Weighed(*map(np.concatenate, zip(*parts, strict=True)))

    def around(self, mask: Array) -> tuple[float, Array]:
        """The model's log weight, and what the addition or removal of each term adds to it."""
        own, moved = self.squares.around(mask)
        movable, widths = self.space.movable(mask), self.squares.widths
        signs = np.append(np.where(mask, -1, 1) * movable, 0)
        values = self._log_weights(
            np.append(np.where(movable, moved, np.nan), own),
            widths @ mask + signs * np.append(widths, 0),
            mask.sum() + signs,
        )
        return values[-1], values[:-1] - values[-1]

    def climb(self, mask: Array) -> Array:
        """Add or remove the term that gains most, until none gains."""
        mask = mask.copy()
        while (gains := self.around(mask)[1]).max() > 1e-6:
            mask[np.argmax(gains)] ^= True
        return mask
