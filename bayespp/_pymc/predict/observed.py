"""A model's observed variables, each in one piece although PyMC splits those that it imputes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.internals import (
    AdvancedSubtensor,
    CAReduce,
    CumOp,
    CustomSymbolicDistRV,
    PartialObservedRV,
    Scan,
    ancestors,
)
from bayespp._pymc.model.distributions import components, family_name
from bayespp._pymc.model.expressions import substitute, values_from
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.series import KNOWN_SERIES, is_normal_over_rows, series_of

# For one observation from these, the entries are the parts of one row.
_ONE_ROW = ("Multinomial", "DirichletMultinomial", "Dirichlet")
_SLIGHT = 1e-9


@dataclass(frozen=True, eq=False)
class Observed:
    name: str
    variable: Any  # what the other variables read
    rv: Any  # the distribution of all the rows
    value: Any  # the data, with the free variable of the missing ones in their places
    array: Array  # the data, with NaN for the missing ones

    @property
    def is_joint(self) -> bool:
        """Whether the rows depend on each other, given the parameters."""
        return bool(series_of(self.rv)) or is_normal_over_rows(self.rv)

    @property
    def by_row(self) -> Array:
        if series := series_of(self.rv):
            return np.moveaxis(self.array, series.axis, 0)
        is_one_row = self.rv.ndim == self.rv.owner.op.ndim_supp and not self.is_joint
        return self.array[None] if is_one_row else self.array


def _unmasked(parameter: Any) -> Any:
    node = parameter.owner
    masked = node and isinstance(node.op, AdvancedSubtensor) and node.inputs[-1].dtype == "bool"
    return node.inputs[0] if masked else parameter


def _imputed(graph: ModelGraph, name: str, rv: Any, data: Array) -> Observed:
    joined, free = graph.pymc[name], graph.pymc[f"{name}_unobserved"]
    marks = {rv: pt.zeros(data.shape, rv.dtype), free: pt.ones(graph.shape_of(free), free.dtype)}
    missing = graph.snapshot.evaluate(substitute([joined], marks))[0] == 1
    array = np.full(missing.shape, np.nan)
    array[~missing] = data.ravel()
    node = rv.owner
    if isinstance(node.op, PartialObservedRV):
        whole = node.inputs[0]
    else:
        size = missing.shape[: missing.ndim - node.op.ndim_supp]
        whole = node.op(*map(_unmasked, node.op.dist_params(node)), size=size, name=name)
    value = pt.constant(np.nan_to_num(array).astype(rv.dtype))[missing.nonzero()].set(free.ravel())
    return Observed(name, joined, whole, value, array)


def observed_variables(graph: ModelGraph) -> dict[str, Observed]:
    found = {}
    for rv, data in zip(graph.observed, graph.observations.arrays, strict=True):
        name = rv.name.removesuffix("_observed")
        if f"{name}_unobserved" in graph.pymc.named_vars:
            found[name] = _imputed(graph, name, rv, data)
        else:
            found[rv.name] = Observed(rv.name, rv, rv, graph.pymc.rvs_to_values[rv], data)
    return found


def hides_a_series(graph: ModelGraph, rv: Any) -> bool:
    """Whether a CustomDist in this distribution makes each draw from others."""
    for part in components(rv, [other for other in graph.pymc.basic_RVs if other is not rv]):
        if isinstance(op := part.owner.op, CustomSymbolicDistRV):
            inner = [v for v in ancestors(op.inner_outputs[:1]) if v.owner]
            made = values_from(components(op.inner_outputs[0]), op.inner_outputs[:1])
            if any(isinstance(v.owner.op, Scan) for v in inner) or any(
                isinstance(v.owner.op, CumOp | CAReduce) or "Dot" in str(v.owner.op) for v in made
            ):
                return True
    return False


def as_observed(graph: ModelGraph, name: str, values: Array) -> Observed:
    """A Deterministic with these fitted `values`, as a normal whose noise is too slight to show."""
    if not values.ndim:
        raise ModelError(
            f"{name!r} is one number, and has no rows to predict. Its posterior is in the fit. For "
            "a total at new inputs, predict its terms and add up their mean_draws."
        )
    sd = _SLIGHT * (float(np.median(np.abs(values))) or float(np.abs(values).max()) or 1.0)
    rv = pm.Normal.dist(graph.pymc[name].astype("float64"), sd)
    return Observed(name, rv, rv, pt.constant(1.0 * values), 1.0 * values)


def choose_target(graph: ModelGraph, observed: dict[str, Observed], name: str | None) -> Observed:
    if not observed:
        raise ModelError("The model has no observed variable, so there is nothing to predict.")
    name = name or graph.model.target or (next(iter(observed)) if len(observed) == 1 else None)
    if name is None:
        raise ModelError(
            f"The model observes {list(observed)}. Say which to predict, as in "
            f"bp.Model(model, target={next(iter(observed))!r})."
        )
    target = observed.get(name) or observed[name.removesuffix("_observed")]
    op = target.rv.owner.op
    is_one_draw = 0 < target.rv.ndim == op.ndim_supp and family_name(op) not in _ONE_ROW
    if (is_one_draw and not target.is_joint) or hides_a_series(graph, target.rv):
        raise ModelError(
            f"The rows of {name!r} depend on each other in a way that cannot be continued. "
            f"Prediction knows pm.MvNormal, {KNOWN_SERIES}."
        )
    if target.by_row.ndim > 2:
        raise ModelError(
            f"Prediction needs a number or a vector in each row, but {name!r} has the shape "
            f"{target.array.shape}. Reshape it."
        )
    return target
