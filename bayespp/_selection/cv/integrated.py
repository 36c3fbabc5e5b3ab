"""Leaving out a row on which its group's effects depend, by weights with those integrated out.

The weights are p(kept rows | theta) / p(all rows | theta), at draws of the remaining parameters
theta, which one row seldom moves far (Merkle et al. 2019).
"""

from collections.abc import Mapping

import numpy as np

from bayespp._core.arrays import Array
from bayespp._inference.draws import Draws
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.backend import keeping_rows
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.predict.likelihood import evenly
from bayespp._selection.cv.mending import Mender, Suspect

_DRAWS = 600


def _log_densities(problem: Problem, x: Array, mender: Mender) -> tuple[Mapping[str, str], Array]:
    """What is integrated out, and the density of the rest."""
    with keeping_rows(problem.kept), np.errstate(all="ignore"):
        reduced = next(problem.reductions(), None)
        if not (reduced and reduced.split.outer.dimension):
            raise DeclinedError("no block leaves other parameters to weigh")
        reduced = reduced.drawing_from(mender.rng)
        return reduced.integrated, reduced.log_densities(x, are_its_draws=problem.kept is None)


def integrated_likelihoods(
    draws: Draws, suspects: Mapping[int, Suspect], mender: Mender
) -> dict[int, Array]:
    """The log density of each entry given the other rows and theta, where that can be had."""
    problem, pointwise, found = mender.problem, mender.pointwise, {}
    # Weights cannot show that some rows favour a peak which the draws lack.
    if not (problem.has_one_peak and pointwise.is_additive):
        return {}
    x = draws.points[:, evenly(draws.count, _DRAWS)]
    try:
        block, whole = _log_densities(problem, x, mender)
    except DeclinedError as reason:
        mender.report(f"fitting again, since {reason}")
        return {}
    for entry, suspect in suspects.items():
        mender.report(f"integrating without entry {entry}")
        try:
            own, kept = _log_densities(problem.keeping(pointwise, suspect.kept), x, mender)
        except DeclinedError as reason:
            mender.report(f"fitting again, since {reason}")
            continue
        if own == block:
            found[entry] = whole - kept
    return found
