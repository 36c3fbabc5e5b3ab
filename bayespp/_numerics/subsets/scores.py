"""A log posterior over subsets that depends only on their sums of squares and their sizes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.subsets.space import ModelSpace
from bayespp._numerics.subsets.squares import Squares


class WeightedModels(NamedTuple):
    """Models, one in each row, with their unnormalised log weights."""

    masks: Array
    log_weights: Array


class SubsetScores:
    """`log_evidence` takes sums of squares, and the numbers of columns."""

    def __init__(
        self, space: ModelSpace, squares: Squares, log_evidence: Callable[[Array, Array], Array]
    ) -> None:
        self.space, self.squares, self.log_evidence = space, squares, log_evidence

    def _log_weights(self, residuals: Array, columns: Array, sizes: Array) -> Array:
        """A model with dependent columns has no g-prior, and gets no weight."""
        undefined = np.isnan(residuals)
        values = self.log_evidence(np.where(undefined, 1, residuals), columns)
        return np.where(undefined, -np.inf, values + self.space.log_priors[sizes])

    def of_all(self) -> WeightedModels:
        parts = [
            (masks, self._log_weights(residuals, masks @ self.squares.widths, masks.sum(axis=1)))
            for masks, residuals in self.squares.of_all(self.space)
        ]
        return WeightedModels(*map(np.concatenate, zip(*parts, strict=True)))

    def around(self, mask: Array) -> tuple[float, Array]:
        """The model's log weight, and what the addition or removal of each term adds to it."""
        residuals, movable = self.squares.around(mask), self.space.movable(mask)
        residuals[:-1][~movable] = np.nan
        columns, sizes = np.zeros((2, len(residuals)), dtype=int)
        sizes[:-1] = np.where(mask, -1, 1) * movable
        columns[:-1] = sizes[:-1] * self.squares.widths
        values = self._log_weights(
            residuals, columns + self.squares.widths @ mask, sizes + np.count_nonzero(mask)
        )
        return values[-1], values[:-1] - values[-1]

    def climb(self, mask: Array) -> Array:
        """Add or remove the term that gains most, until none gains."""
        mask = mask.copy()
        while (gains := self.around(mask)[1]).max() > 1e-6:
            mask[np.argmax(gains)] ^= True
        return mask
