"""The optimal bridge estimator of a normalising constant, its error, and when to doubt it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, graded
from bayespp._numerics.target import SamplingError

_LEAST_SHARED = 100.0  # effective draws, with which an error bar is itself good to a tenth


@dataclass(frozen=True)
class Bridge:
    """An estimate of the log normalising constant.

    `overlap` is 1 when the proposal equals the density and 0 when they share no mass.
    `effective_overlap` is the number of draws that the estimate really rests on.
    """

    log_z: float
    mcse: float
    overlap: float
    effective_overlap: float


def solve_bridge(
    from_proposal: Array, from_density: Array, variance_of_mean: Callable[[Array], float]
) -> Bridge:
    """Solve the equation of Meng and Wong (1996), given log(density / proposal) on both samples.

    Both have one shape, and entries in the same place share a proposal. The equation says that
    some paired terms average zero, and `variance_of_mean` gives the variance of that average.
    """
    # NaN comes from a point beyond floating point, where the two do not overlap.
    from_proposal = np.where(np.isnan(from_proposal), -np.inf, from_proposal)
    from_density = np.where(np.isnan(from_density), np.inf, from_density)
    if not np.isfinite(from_density).any():
        raise SamplingError("all the draws lie beyond the reach of floating point")

    def imbalance(log_z: float) -> float:
        reached = special.expit(from_proposal - log_z).mean()
        return float(reached - special.expit(log_z - from_density).mean())

    both = np.r_[from_proposal.ravel(), from_density.ravel()]
    low = np.min(from_density[np.isfinite(from_density)]) - 50
    high = np.max(both[both < np.inf]) + 50
    log_z = low
    if imbalance(low) > 0:  # a wild draw can widen the bracket to 1e300, or 1,000 halvings
        log_z = optimize.brentq(imbalance, low, high, xtol=1e-9, maxiter=3000)
    reached = special.expit(from_proposal - log_z)
    returned = special.expit(log_z - from_density)
    level = max(float(returned.mean()), 1e-150)
    variance = variance_of_mean((returned - reached) / level)
    effective = min(part.sum() ** 2 / (np.sum(part**2) + 1e-300) for part in (reached, returned))
    return Bridge(float(log_z), float(np.sqrt(variance)), 2 * level, float(effective))


def diagnose_bridge(bridge: Bridge) -> list[Diagnostic]:
    shared = bridge.effective_overlap
    if shared >= _LEAST_SHARED:
        return []
    message = (
        f"The bridge rests on about {shared:.0f} draws where proposal and posterior overlap, so "
        "its error bar may be too narrow. Use more draws, or reparameterise."
    )
    return [graded("poor-overlap", message, shared, _LEAST_SHARED, bad=True)]
