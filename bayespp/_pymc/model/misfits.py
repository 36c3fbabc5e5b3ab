"""How far the locations in a likelihood lie from their data, read from its graph.

Every location family subtracts its location from the data. Making such a residual small leads
towards the data from any distance, even where the likelihood itself is level.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._numerics.target import Terms
from bayespp._pymc.internals import Constant, ancestors, scalar, toposort
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.expressions import is_integer
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Layout

_MOST_RESIDUALS = 4


def _is_residual(variable: Any, varying: set[Any]) -> bool:
    node = variable.owner
    if not (node and isinstance(getattr(node.op, "scalar_op", None), scalar.Sub)):
        return False
    fixed = [side for side in node.inputs if side not in varying]
    if len(fixed) != 1 or is_integer(variable):
        return False
    # As in 1 - p, a plain 0 or 1 is part of a formula and not an observation.
    sources = [v.data for v in ancestors(fixed) if isinstance(v, Constant)]
    return not all(np.size(data) == 1 and np.isin(data, (0, 1)).all() for data in sources)


def misfits(graph: ModelGraph, layout: Layout, names: Sequence[str]) -> Terms | None:
    """Minus the pseudo-Huber loss of each residual in those terms that are not priors."""
    priors = {parameter.name for parameter in graph.layout.parameters}
    likelihood = [graph.terms[name] for name in names if name not in priors]
    order = [output for node in toposort(likelihood) for output in node.outputs]
    varying = set(layout.values)
    for variable in order:
        if varying.intersection(variable.owner.inputs):
            varying.add(variable)
    residuals = [variable for variable in order if _is_residual(variable, varying)]
    residuals.sort(key=lambda variable: -variable.ndim)  # arrays first: a scalar is seldom data
    losses = {
        f"residual {index}": -pt.sqrt(1 + residual**2)
        for index, residual in enumerate(residuals[:_MOST_RESIDUALS])
    }
    return Density(layout, losses, rough=True, stable=True).as_terms() if losses else None
