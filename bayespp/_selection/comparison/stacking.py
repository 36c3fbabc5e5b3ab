"""The mixture of models that best predicts held-out rows (Yao et al. 2018)."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError

_MOST_SHORTFALL = 1e-4  # nats, over all the rows
_MOST_STEPS = 500


def _shortfall(densities: Array, weights: Array) -> float:
    """A bound on what any other weights could gain, by Jensen's inequality. Zero at the optimum."""
    return float(densities.shape[1] * np.log(np.mean(densities / (weights @ densities), 1).max()))


def _newton_step(densities: Array, weights: Array, barrier: float) -> tuple[Array, float]:
    """On sum(log(w @ densities)) - n sum(w) + barrier sum(log w), whose top is near the simplex.

    Returns the new weights, and the gain that the full step promised.
    """
    rows = densities.shape[1]

    def height(w: Array) -> float:
        return np.log(w @ densities).sum() - rows * w.sum() + barrier * np.log(w).sum()

    shares = densities * weights[:, None] / (weights @ densities)
    slopes = shares.sum(axis=1) - rows * weights + barrier
    change = np.linalg.solve(shares @ shares.T + barrier * np.eye(len(weights)), slopes)
    gain, start = float(slopes @ change), height(weights)
    length = 1 / max(1, -change.min() / 0.99)
    while length * gain > 1e-13 * rows and height(weights * (1 + length * change)) < start:
        length /= 2
    return weights * (1 + length * change), gain


def stacking_weights(pointwise: Array) -> Array:
    """`pointwise` has the log densities, with shape (models, rows). By an interior-point method."""
    count, top = len(pointwise), pointwise.max(axis=0)
    weights, barrier = np.full(count, 1 / count), 1.0
    if not (possible := np.isfinite(top)).any():
        return weights
    densities = np.exp(pointwise[:, possible] - top[possible])
    for _ in range(_MOST_STEPS):
        weights, gain = _newton_step(densities, weights, barrier)
        if gain < barrier / 10:
            # What is left of a weight that only the barrier held up is dropped.
            kept = weights * (weights > 1e-6 / densities.shape[1] ** 0.5)
            for found in (kept / kept.sum(), weights / weights.sum()) if barrier < 1e-8 else ():
                if _shortfall(densities, found) <= _MOST_SHORTFALL:
                    return found
            barrier = max(barrier / 10, 1e-9)
    raise ModelError("The stacking weights did not converge. Compare fewer models.")
