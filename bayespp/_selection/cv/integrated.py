"""Leaving out a row on which its group's effects depend, by weights with those integrated out.

The weights are p(kept rows | theta) / p(all rows | theta), at draws of the remaining parameters
theta, which one row seldom moves far (Merkle et al. 2019).
"""

from collections.abc import Mapping

from bayespp._core.arrays import Array
from bayespp._inference.draws import Draws
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.predict.likelihood import evenly
from bayespp._selection.cv.mending import Mender, Suspect

_DRAWS = 600


def integrated_likelihoods(
    draws: Draws, suspects: Mapping[int, Suspect], mender: Mender
) -> dict[int, Array]:
    """The log density of each entry given the other rows and theta, where that can be had."""
    problem, pointwise, found = mender.problem, mender.pointwise, {}
    # Weights cannot show that some rows favour a peak which the draws lack.
    if not (suspects and problem.has_one_peak and pointwise.is_additive):
        return {}
    x = draws.points[:, evenly(draws.count, _DRAWS)]
    try:
        block, whole = problem.marginal_densities(x, mender.rng)
    except DeclinedError as reason:
        mender.report(f"fitting again, since {reason}")
        return {}
    for entry, suspect in suspects.items():
        mender.report(f"integrating without entry {entry}")
        try:
            own, kept = problem.keeping(pointwise, suspect.kept).marginal_densities(x, mender.rng)
        except DeclinedError as reason:
            mender.report(f"fitting again, since {reason}")
            continue
        if own == block:
            found[entry] = whole - kept
    return found
