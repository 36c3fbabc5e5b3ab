"""A distribution on the real line, known through its unnormalised log density."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayespp._core.arrays import Array

_NEGLIGIBLE = 45.0  # nats below the peak
_SEARCH_POINTS = 2001
_TOLERANCE = 1e-11


class Quadrature:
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
