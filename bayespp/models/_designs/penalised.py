"""The curved part of a function of one number, as columns whose weights have equal priors."""

from itertools import count

import numpy as np

from bayespp._core.arrays import Array

KNOTS = 12
# The scale of a curve's prior, over that of a slope. A g has no mass far below its scale, so this
# is small enough to let a line stay straight. Its Cauchy tail allows any larger bend.
BEND, BEND_WITH_NOISE = 0.1, 0.25


class PenalisedSpline:
    """A natural cubic spline without its constant and its slope. Past the data it is straight.

    The sum of its squared weights is in proportion to the integral of its squared second derivative
    (Wood 2017, section 5.3.1). Standard normal weights give a mean square of 1 over the data.
    """

    def __init__(self, x: Array, knots: int = KNOTS) -> None:
        from scipy.interpolate import CubicSpline

        distinct = np.unique(x)
        self.knots = np.quantile(distinct, np.linspace(0, 1, min(knots, len(distinct))))
        self._low, self._range = distinct[0], np.ptp(distinct)
        at, x = (self.knots - self._low) / self._range, (x - self._low) / self._range
        # Second derivatives are linear between knots, so the penalty is exact in their values.
        gaps = np.diff(at)
        penalty = np.diag(gaps[:-1] + gaps[1:]) / 3 + np.diag(gaps[1:-1], -1) / 6
        # The same matrix takes them to the changes in slope from one gap to the next.
        slopes = np.pad(np.cumsum(np.linalg.cholesky(penalty), axis=0), ((1, 0), (0, 0)))
        values = np.pad(np.cumsum(gaps[:, None] * slopes, axis=0), ((1, 0), (0, 0)))
        columns, line = CubicSpline(at, values, bc_type="natural")(x), np.c_[x**0, x]
        fitted = np.linalg.lstsq(line, columns)[0]
        columns, values = columns - line @ fitted, values - np.c_[at**0, at] @ fitted
        # Any rotation has the same prior. This one puts the least wiggly columns first.
        variances, axes = np.linalg.eigh(columns.T @ columns / len(x))
        values = values @ axes[:, ::-1] / np.sqrt(variances.sum())
        self.at_knots = values * np.where(values[0] < 0, -1, 1)
        self._spline = CubicSpline(at, self.at_knots, bc_type="natural")

    @property
    def labels(self) -> list[str]:
        """The knots, with the fewest digits that tell them apart."""
        decimals = count(2 - int(np.log10(self._range) + 0.5))
        spellings = (
            [str(round(x, n) + 0).removesuffix(".0") for x in self.knots.tolist()] for n in decimals
        )
        return next(each for each in spellings if len(set(each)) == len(each))

    def __call__(self, x: Array) -> Array:
        x = (x - self._low) / self._range
        inside = x.clip(0, 1)
        columns, beyond = self._spline(inside), np.flatnonzero(x != inside)
        columns[beyond] += self._spline(inside[beyond], 1) * (x - inside)[beyond, None]
        return columns
