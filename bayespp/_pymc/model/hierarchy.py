"""Finding the variables of a model whose scale is set by other variables."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import (
    IntervalTransform,
    LogTransform,
    ancestors,
    multivariate,
    random_basic,
    scalar,
)
from bayespp._pymc.model.density import derivatives
from bayespp._pymc.model.expressions import depends_on, simplified, substitute, total
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Layout, Parameter

RESOLUTION = 1e-13  # the smallest scale, relative to its location, that a centred variable can have
_LOCATION_SCALE = (
    random_basic.NormalRV,
    random_basic.StudentTRV,
    random_basic.LaplaceRV,
    random_basic.CauchyRV,
    random_basic.LogisticRV,
)


def _location_and_scale(parameter: Parameter) -> tuple[Any, Any] | None:
    node, transform = parameter.rv.owner, parameter.transform
    op = node.op
    if isinstance(op, multivariate.ZeroSumNormalRV):
        sigma = op.dist_params(node)[0]
        padding = parameter.start.ndim - sigma.ndim
        return pt.zeros(()), pt.shape_padright(sigma, padding) if padding else sigma
    if (isinstance(op, _LOCATION_SCALE) and transform is None) or (
        isinstance(op, random_basic.LogNormalRV) and isinstance(transform, LogTransform)
    ):
        location, scale = op.dist_params(node)[-2:]
        return location, scale
    if isinstance(op, random_basic.MvNormalRV | multivariate.MvStudentTRV) and transform is None:
        location, covariance = op.dist_params(node)[-2:]
        return location, pt.sqrt(pt.diagonal(covariance, axis1=-2, axis2=-1))
    return None


def _multiplier(graph: ModelGraph, parameter: Parameter, scales: Sequence[Any]) -> Any | None:
    """The s of a non-centred effect s * z, where z is this parameter and s is made of `scales`."""
    everything = [p.rv for p in graph.layout.parameters]
    users = [*graph.pymc.basic_RVs, *graph.potentials]
    for product in ancestors(users):
        if not (
            product.owner and isinstance(getattr(product.owner.op, "scalar_op", None), scalar.Mul)
        ):
            continue
        sources = [
            set(ancestors([v], blockers=everything)) & set(everything) for v in product.owner.inputs
        ]
        factors = [
            v
            for v, own in zip(product.owner.inputs, sources, strict=True)
            if own and own <= set(scales)
        ]
        if {parameter.rv} in sources and factors:
            multiplier = pt.mul(*factors) if len(factors) > 1 else factors[0]
            shape = graph.shape_of(multiplier)
            if np.prod(shape) == 1:
                return multiplier.sum()
            own = parameter.start.shape
            fits = len(shape) == len(own) and all(
                a in (1, b) for a, b in zip(shape, own, strict=True)
            )
            if fits:
                return multiplier
    return None


class ScaledVariables:
    """The `Hierarchy` of a model: variables whose prior scale is itself a parameter.

    With `non_centred`, it also has the z of each effect s * z. Where the data fix that effect, z
    spreads in proportion to 1 / s, so the same change of variable straightens its funnel.
    """

    def __init__(
        self,
        graph: ModelGraph,
        layout: Layout,
        candidates: Sequence[Parameter],
        *,
        non_centred: bool = False,
    ) -> None:
        self.whole = layout
        smooth = [p.rv for p in layout.parameters if not p.discrete]
        exotic = [p.rv for p in layout.parameters if p.discrete or p.circular]
        self.priors: dict[Parameter, tuple[Any, Any]] = {}
        for parameter in candidates:
            pair = _location_and_scale(parameter)
            if pair and depends_on(pair[1:], smooth) and not depends_on(pair, exotic):
                zeros = np.zeros(parameter.start.shape)
                location, scale = graph.of_values(pair)
                self.priors[parameter] = location + zeros, pt.log(scale) + zeros
        if non_centred:
            self._add_non_centred(graph, candidates)
        self.layout = Layout(list(self.priors))
        self.rows = layout.rows(self.priors)
        scales = [pair[1] for pair in self.priors.values()]
        self.parents = layout.rows(p for p in layout.parameters if depends_on(scales, [p.value]))
        self._power = [pt.tensor(shape=p.start.shape) for p in self.priors]
        self._typical = [pt.tensor(shape=p.start.shape) for p in self.priors]

    def _add_non_centred(self, graph: ModelGraph, candidates: Sequence[Parameter]) -> None:
        rest = [p for p in self.whole.parameters if p not in self.priors and not p.discrete]
        scales = [p.rv for p in rest if isinstance(p.transform, LogTransform | IntervalTransform)]
        for parameter in rest:
            if parameter.rv in scales or parameter not in candidates or parameter.start.size < 2:
                continue
            if (
                _location_and_scale(parameter)
                and (s := _multiplier(graph, parameter, scales)) is not None
            ):
                zeros = np.zeros(parameter.start.shape)
                self.priors[parameter] = (
                    pt.as_tensor(zeros),
                    zeros - pt.log(abs(graph.of_values([s])[0])),
                )
        self.priors = {p: self.priors[p] for p in self.whole.parameters if p in self.priors}

    def recentred(self, powers: Sequence[Any], typicals: Sequence[Any]) -> tuple[dict, Any]:
        """Each centred value as a function of non-centred ones, and the log Jacobian."""
        values: dict[Any, Any] = {}
        stretches = []
        for (parameter, pair), power, typical in zip(
            self.priors.items(), powers, typicals, strict=True
        ):
            location, log_scale = substitute(pair, values)
            stretches.append(power * (log_scale - typical))
            offset = parameter.value - (1 - power) * location
            values[parameter.value] = location + pt.exp(stretches[-1]) * offset
        return values, total(stretches)

    @cached_property
    def _describe(self) -> BatchedFunction:
        outputs = [pair[side] for side in (0, 1) for pair in self.priors.values()]
        return BatchedFunction(self.whole.values, simplified(outputs))

    def location_and_log_scale(self, x: Array) -> tuple[Array, Array]:
        both = self.layout.pack(self._describe(*self.whole.unpack(x)))
        return both[: len(self.rows)], both[len(self.rows) :]

    @cached_property
    def _recentre(self) -> tuple[BatchedFunction, list[Any]]:
        values, log_jacobian = self.recentred(self._power, self._typical)
        # Past this wall a value rounds to its location, and its prior no longer holds it back.
        lost = total(
            log_scale < pt.log(RESOLUTION * abs(location))
            for location, log_scale in (substitute(pair, values) for pair in self.priors.values())
        )
        outputs = simplified([*values.values(), log_jacobian + pt.switch(lost > 0, -np.inf, 0)])
        return BatchedFunction([*self.whole.values, *self._power, *self._typical], outputs), outputs

    def _arguments(self, z: Array, power: Array, typical: Array) -> list[Array]:
        return [*self.whole.unpack(z), *self.layout.reshape(power), *self.layout.reshape(typical)]

    def recentre(self, z: Array, power: Array, typical: Array) -> tuple[Array, Array]:
        *blocks, log_jacobian = self._recentre[0](*self._arguments(z, power, typical))
        x = z.copy()
        x[self.rows] = self.layout.pack(blocks)
        return x, log_jacobian

    @cached_property
    def _pull_back(self) -> BatchedFunction:
        *values, log_jacobian = self._recentre[1]
        pulls = [pt.tensor(shape=p.start.shape) for p in self.priors]
        cost = log_jacobian + total(v * pull for v, pull in zip(values, pulls, strict=True))
        inputs = [*self.whole.values, *self._power, *self._typical, *pulls]
        return BatchedFunction(inputs, simplified(derivatives(cost, self.whole)))

    def pull_back(self, z: Array, power: Array, typical: Array, gradient: Array) -> Array:
        pulls = self.layout.reshape(gradient[self.rows])
        direct = gradient.copy()
        direct[self.rows] = 0
        return direct + self.whole.pack(
            self._pull_back(*self._arguments(z, power, typical), *pulls)
        )
