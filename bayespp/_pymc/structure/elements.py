"""The single elements of a model's terms, and what small changes to the parameters show of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import Sum
from bayespp._pymc.model.layout import Layout

_ROUNDING = 1e-12
_STEPS = np.array([0.1, 0.3, 1, 1, 3, 3, 10])
_CONVEXITY = 1e-4  # relative to the change in an element; more than this is no rounding error


def _before_summing(term: Any) -> Any:
    while term.owner and isinstance(term.owner.op, Sum):
        term = term.owner.inputs[0]
    return term.ravel()


class Elements:
    """`point` is an ordinary one, at which the density is positive."""

    def __init__(
        self, layout: Layout, terms: Mapping[str, Any], point: Array, rng: np.random.Generator
    ) -> None:
        self.layout, self.point, self.rng = layout, point[:, None], rng
        self.expressions = {name: _before_summing(term) for name, term in terms.items()}
        self._function = BatchedFunction(layout.values, list(self.expressions.values()))
        self._lengths = [len(part) for part in self._function(*layout.unpack(self.point))]

    def _at(self, x: Array) -> Array:
        return np.vstack(self._function(*self.layout.unpack(x)))

    def by_term(self, values: Array) -> dict[str, Array]:
        parts = np.split(values, np.cumsum(self._lengths)[:-1])
        return dict(zip(self.expressions, parts, strict=True))

    def are_concave_in(self, rows: Array) -> bool:
        """Whether each element is concave along some random lines, short and long."""
        offsets = np.zeros((2, len(self.point), len(_STEPS)))
        offsets[:, rows] = _STEPS * self.rng.standard_normal((2, len(rows), len(_STEPS)))
        middle, ahead, behind = (
            self._at(self.point + offsets[0] + k * offsets[1] / 2) for k in (0, 1, -1)
        )
        rounding = _CONVEXITY * np.abs(ahead - behind) + 1e-9 * (1 + np.abs(middle))
        return not np.any((ahead + behind - 2 * middle > rounding) & np.isfinite(middle))

    def groups(self, members: Array) -> Array | None:
        """The group that each element depends on, or their number for none. None if on several.

        `members` has a column of rows for each group. Groups are moved by the bits of their
        numbers, so the changes in an element spell out its group's.
        """
        if (count := members.shape[1]) == 1:  # where two moves could cancel and hide a dependence
            return np.zeros(sum(self._lengths), int)
        bits = (np.arange(count)[:, None] >> np.arange(count.bit_length())) & 1
        moved = self.point + 0.05 + 0.2 * self.rng.random(self.point.shape)
        integers = self.layout.integers
        moved[integers] = np.where(self.point[integers] < 1, 1.5, self.point[integers] - 1)
        x = np.repeat(self.point, 2 * bits.shape[1] + 1, axis=1)
        x[members, 1:] = np.where(np.hstack([bits, 1 - bits]), moved[members], self.point[members])
        values = self._at(x)
        changed = ~(np.abs(values[:, 1:] - values[:, :1]) <= _ROUNDING * np.abs(values[:, :1]))
        ones, zeros = np.split(changed, 2, axis=1)
        if (ones & zeros).any():
            return None
        labels = ones @ (1 << np.arange(bits.shape[1]))
        return np.where(changed.any(axis=1), np.minimum(labels, count), count)
