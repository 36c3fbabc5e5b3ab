"""Looking for modes from the side of the data.

A prior that conflicts with the data can leave two modes: one where the prior has its way and the
data count as noise, and one where the data have theirs. No search that starts at the prior reaches
the second. So relax a prior, climb to where the likelihood is high, restore the prior, and climb
again.
"""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.optimize.ascent import ascend
from bayespp._numerics.target import Terms

_RELAXED = 1e-3  # the weight of a relaxed prior
_MOST_PRIORS = 12  # that are relaxed one at a time
_ITERATIONS = 40


def _relaxations(terms: Terms) -> Array:
    """Columns of weights: all the priors relaxed, and each on its own, the smallest first."""
    singly = sorted(terms.priors, key=lambda term: len(terms.priors[term]))[:_MOST_PRIORS]
    groups = [list(terms.priors), *([term] for term in singly if len(singly) > 1)]
    weights = np.ones((terms.count, len(groups)))
    for column, group in enumerate(groups):
        weights[group, column] = _RELAXED
    return weights


def data_side_starts(terms: Terms, home: Array, axes: Array) -> Array:
    """Points of high likelihood, from which to climb the whole density.

    `home` is a point in a known mode, and `axes` are that mode's principal axes. A likelihood that
    forgives outliers may be level all around `home`, so the climb also starts from each point at
    which a location matches its data.
    """
    starts = home[:, None]
    if misfits := terms.misfits():
        copies = np.repeat(starts, misfits.count, axis=1)
        matched = ascend(misfits, copies, np.eye(misfits.count), axes, _ITERATIONS)
        starts = np.hstack([starts, matched])
    weights = _relaxations(terms)
    x = np.repeat(starts, weights.shape[1], axis=1)
    return ascend(terms, x, np.tile(weights, starts.shape[1]), axes, _ITERATIONS)
