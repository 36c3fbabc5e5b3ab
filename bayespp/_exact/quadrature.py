"""A distribution on the real line, known through its unnormalised log density."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayespp._core.arrays import Array

_NEGLIGIBLE = 45.0  # nats below the peak
_SEARCH_POINTS = 2001
_TOLERANCE = 1e-11


class TrapezoidRule:
    """The trapezoid rule, which converges geometrically for smooth densities that vanish.

    `nodes` and `weights` are as few as give the integral, `log_total`, to rounding error.
    """

    def __init__(self, log_density: Callable[[Array], Array], low: float, high: float) -> None:
        while True:
            self._grid = np.linspace(low, high, _SEARCH_POINTS)
            values = log_density(self._grid)
            alive = np.flatnonzero(values >= values.max() - _NEGLIGIBLE)
            if alive[-1] - alive[0] > _SEARCH_POINTS // 2:
                break
            low = self._grid[max(alive[0] - 1, 0)]
            high = self._grid[min(alive[-1] + 1, _SEARCH_POINTS - 1)]
        width = (high - low) / (_SEARCH_POINTS - 1)
        self.log_total = float(special.logsumexp(values) + np.log(width))
        self._masses = special.softmax(values)
        noise = _TOLERANCE + 1e-15 * abs(self.log_total)
        for stride in (64, 32, 16, 8, 4, 2, 1):
            sums = [self._masses[start::stride].sum() * stride for start in (0, stride // 2)]
            if max(abs(total - 1) for total in sums) < noise:
                break
        keep = self._masses[::stride] > 1e-16 * self._masses.max()
        self.nodes = self._grid[::stride][keep]
        self.weights = self._masses[::stride][keep] / self._masses[::stride][keep].sum()

    def quantile(self, levels: Array) -> Array:
        return np.interp(levels, np.cumsum(self._masses) - self._masses / 2, self._grid)


class Sides:
    """The same for the sides of zero that are among `signs`, each in the log of its size.

    So an unlikely side keeps its digits. With one side, the density counts twice, as that of a
    symmetric prior does once it is cut.
    """

    def __init__(
        self, log_density: Callable[[Array], Array], signs: tuple[int, ...], highest: float
    ) -> None:
        def along(sign: int) -> TrapezoidRule:
            return TrapezoidRule(lambda s: s + log_density(sign * np.exp(s)), -80.0, highest)

        self.signs, self._sides = signs, list(map(along, signs))
        totals = [side.log_total for side in self._sides]
        self.log_total = float(special.logsumexp(totals) + np.log(2 / len(signs))) if signs else 0.0
        self._shares = special.softmax(totals or [0])

    def nodes(self) -> tuple[Array, Array]:
        """Values and their weights. With no side, all the weight is on zero."""
        each = zip(self.signs, self._sides, self._shares, strict=False)
        parts = [(sign * np.exp(side.nodes), share * side.weights) for sign, side, share in each]
        values, weights = np.hstack(parts or [(np.zeros(1), np.ones(1))])
        return values, weights

    def quantile(self, levels: Array) -> Array:
        found, below = np.zeros(len(levels)), 0.0
        for sign, side, share in zip(self.signs, self._sides, self._shares, strict=False):
            within = ((levels - below) / max(share, 1e-300)).clip(0, 1)
            sizes = np.exp(side.quantile(within if sign > 0 else 1 - within))
            found, below = np.where(levels >= below, sign * sizes, found), below + share
        return found
