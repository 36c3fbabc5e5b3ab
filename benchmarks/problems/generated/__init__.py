"""Random PyMC models whose log evidence is known to 5e-4 nats without sampling.

The regime says where the data come from: the "model" itself, a "wrong" model, or somewhere "far"
from the prior. None of the answers uses bayespp.
"""

import numpy as np

from . import counts, discrete, glm, normal, robust
from .choices import Degenerate, Marginal, Problem, pick
from .quadrature import STANDARD

REGIMES = ("model", "wrong", "far")
FAMILIES = {
    "regression": normal.regression,
    "normal hierarchy": normal.hierarchy,
    "robust": robust.robust,
    "glm": glm.glm,
    "count hierarchy": counts.hierarchy,
    "discrete": discrete.discrete,
}


def draw(seed):
    """Return the family, the regime and the Case, with nothing integrated yet."""
    rng = np.random.default_rng(seed)
    family, regime = pick(rng, *FAMILIES), pick(rng, *REGIMES)
    while True:
        try:
            return family, regime, FAMILIES[family](rng, regime)
        except Degenerate:
            continue


def _first_marginal(model, seen):
    """That of the model's first variable, from the nodes that its integral took."""
    variable, (nodes, heights) = model.free_RVs[0], np.hstack(seen)
    nodes, first = np.unique(nodes, return_index=True)
    weights = np.exp(heights[first] - heights.max())
    if variable.dtype.startswith("float"):
        even = np.interp(np.arange(0, len(nodes) - 1, 0.05), range(len(nodes)), nodes)
        nodes, weights = even, np.interp(even, nodes, weights) * np.gradient(even)
    is_logged = model.rvs_to_transforms[variable] is not None
    return {variable.name: Marginal.of(np.exp(nodes) if is_logged else nodes, weights)}


def generate(seed):
    """Return this seed's Problem. Raises ArithmeticError if its answer does not converge."""
    family, regime, case = draw(seed)
    log_evidence = float(case.integrate(STANDARD._replace(seen=(seen := []))))
    marginals = _first_marginal(case.model, seen)
    return Problem(case.model, log_evidence, family, regime, case.description, marginals)
