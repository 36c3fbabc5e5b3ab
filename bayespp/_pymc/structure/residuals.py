"""The residuals of a nonlinear regression, which lead a search far better than their sum does."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.target import Residuals
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.model.distributions import family_name
from bayespp._pymc.model.expressions import depends_on
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.structure.degree import degrees

_MOST_DIMENSIONS = 40


def residuals_of(graph: ModelGraph) -> Residuals | None:
    """If the model has one normal variable, whose mean is nonlinear in a few real parameters."""
    layout, (rv, *others) = graph.layout, graph.observed or [None]
    if others or graph.potentials or layout.dimension > _MOST_DIMENSIONS or len(layout.integers):
        return None
    if rv is None or family_name(rv.owner.op) != "Normal":
        return None
    mean, sd = graph.of_values(rv.owner.op.dist_params(rv.owner))
    read = [p for p in layout.parameters if depends_on([mean], [p.value])]
    if not read or max(degrees([mean], {p.value: 1 for p in read})) <= 1:
        return None
    y = graph.observations.arrays[0]
    function = BatchedFunction(layout.values, [((y - mean) * (sd.max() / sd)).ravel()])

    def values(x: Array) -> Array:
        graph.cost.spend(x.shape[1])
        return np.array(function(*layout.unpack(x))[0])

    return Residuals(values, layout.rows(read), graph.as_rows, graph.from_rows)
