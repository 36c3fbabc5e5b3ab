"""A model in units that NUTS can work in.

PyMC scatters its starting points by 1 and bounds its mass matrix, so a variable of size 1e-12 or
1e23 defeats it. Such a variable gets one more transform, which the draws never show.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._numerics.optimize.differences import widths
from bayespp._numerics.target import spreads_of
from bayespp._pymc.engine.integral import DivergentMassError, Integral
from bayespp._pymc.internals import ChainedTransform, Transform
from bayespp._pymc.model.copies import detached_copy
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Layout
from bayespp._pymc.model.priors import drawable_parameters

_ORDINARY = (0.05, 1e3)
_MOST_SINGLY, _PRIOR_DRAWS = 100, 100
_MOST_WIDTHS = 1e4  # by which a starting point is scattered


class _Affine(Transform):
    name = "scaled"

    def __init__(self, centre: Array, scale: Array, ndim_supp: int) -> None:
        self.centre, self.scale, self.ndim_supp = centre, scale, ndim_supp

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - self.centre) / self.scale

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.centre + self.scale * value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        """A constant, which no sampler needs."""
        return pt.zeros_like(value).sum(axis=tuple(range(-self.ndim_supp, 0)))


def _directions(layout: Layout, rng: np.random.Generator) -> Array:
    """One for each coordinate or, in a large model, one for each variable."""
    if layout.dimension <= _MOST_SINGLY:
        return np.delete(np.eye(layout.dimension), layout.integers, axis=1)
    smooth = [p for p in layout.parameters if not p.discrete]
    directions = np.zeros((layout.dimension, len(smooth)))
    for column, p in enumerate(smooth):
        directions[layout.slices[p], column] = rng.choice([-1, 1], p.start.size) / p.start.size**0.5
    return directions


def natural_units(graph: ModelGraph) -> tuple[Array, Array]:
    """A centre and a scale for each coordinate. They are 0 and 1 where the model's own will do."""
    layout, rng = graph.layout, np.random.default_rng(0)
    integral = Integral(graph, layout, list(graph.terms), drawable_parameters(graph))
    centre, scales, spreads = layout.start, np.ones(layout.dimension), np.ones(layout.dimension)
    with np.errstate(all="ignore"):
        try:
            if layout.dimension <= _MOST_SINGLY:
                integral = integral.around_a_mode(rng)
            draws = integral.draw(rng, _PRIOR_DRAWS, np.repeat(centre[:, None], _PRIOR_DRAWS, 1))
            spreads = np.nan_to_num(spreads_of(draws), nan=1, posinf=1)
        except (DivergentMassError, ModelError):  # the checks of the chains then have their say
            return 0 * centre, scales
        if integral.reference:
            centre[integral.rows] = integral.reference.means[0]
        directions = _directions(layout, rng) * spreads[:, None]
        if not (directions.size and np.isfinite(integral.density.value(centre[:, None])[0])):
            return 0 * centre, scales
        own = (directions != 0) @ widths(integral.density.value, centre, directions) * spreads
    scales = np.minimum.reduce([spreads, np.maximum(own, 1), _MOST_WIDTHS * own])
    is_odd = (own > 0) & ((scales < _ORDINARY[0]) | (scales > _ORDINARY[1]))
    is_odd[integral.rows] |= np.abs(centre - layout.start)[integral.rows] > 20
    return np.where(is_odd, centre, 0), np.where(is_odd, scales, 1)


def in_natural_units(model: Any, layout: Layout, centre: Array, scales: Array) -> Any:
    """A copy of a model that has the variables of this layout."""
    if not centre.any() and (scales == 1).all():
        return model
    model = detached_copy(model)
    for p in layout.parameters:
        own = [x[layout.slices[p]].reshape(p.start.shape) for x in (centre, scales)]
        if not own[0].any() and (own[1] == 1).all():
            continue
        rv = model[p.name]
        first, value = model.rvs_to_transforms[rv], model.rvs_to_values[rv]
        affine = _Affine(own[0], own[1], rv.owner.op.ndim_supp if first is None else 0)
        transform = affine if first is None else ChainedTransform([first, affine])
        del model.values_to_rvs[value]
        model.create_value_var(rv, default_transform=None, transform=transform)
        if model.rvs_to_initial_values[rv] is None and own[0].any():
            start = pt.as_tensor(own[0])
            model.rvs_to_initial_values[rv] = (
                own[0] if first is None else first.backward(start, *rv.owner.inputs)
            )
    return model
