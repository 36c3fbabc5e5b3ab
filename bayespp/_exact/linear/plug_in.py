"""Point estimates of a normal linear model from some of its rows, under the prior of them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array

_MOST_STEPS, _SETTLED = 500, 1e-7


class Penalty(NamedTuple):
    """Weights that are multivariate Cauchy with `scale` times sigma, or normal with that sd."""

    places: Array
    scale: float
    is_cauchy: bool


def least_squares(x: Array, y: Array, sigma: float | None) -> tuple[Array, float] | None:
    """The ML weights and sigma, or None if the rows do not determine them."""
    weights, _, rank, _ = np.linalg.lstsq(x, y)
    if rank < x.shape[1] or (len(y) == rank and not sigma):
        return None
    return weights, sigma or float(np.sqrt(np.mean((y - x @ weights) ** 2)))


def mode(
    x: Array, y: Array, sigma: float | None, penalties: Sequence[Penalty]
) -> tuple[Array, float]:
    """By EM, with each g as missing data. The mode near zero and that near the data compete."""
    gram, cross = x.T @ x, y @ x
    cauchy = [each for each in penalties if each.is_cauchy]
    count = len(y) + sum(len(each.places) for each in cauchy)

    def climbed(weights: Array) -> tuple[float, Array, float]:
        noise = sigma**2 if sigma else max(np.mean((y - x @ weights) ** 2), 1e-6 * y.var())
        for _ in range(_MOST_STEPS):
            ridge, fixed = np.zeros((2, len(weights)))
            for at, scale, is_cauchy in penalties:
                spread = scale**2 + weights[at] @ weights[at] / noise
                (ridge if is_cauchy else fixed)[at] = (
                    (len(at) + 1) / spread if is_cauchy else scale**-2
                )
            weights, last = np.linalg.solve(gram + np.diag(ridge + noise * fixed), cross), weights
            squares = np.sum((y - x @ weights) ** 2)
            noise = sigma**2 if sigma else max((squares + ridge @ weights**2) / count, 1e-300)
            if np.abs(x @ (weights - last)).max() < _SETTLED * noise**0.5:
                break
        cost = count * np.log(noise) + squares / noise + fixed @ weights**2
        for at, scale, _ in cauchy:
            cost += (len(at) + 1) * np.log1p(weights[at] @ weights[at] / noise / scale**2)
        return cost, weights, float(noise**0.5)

    starts = np.linalg.lstsq(x, y)[0], np.zeros(x.shape[1])
    return min(map(climbed, starts), key=lambda found: found[0])[1:]
