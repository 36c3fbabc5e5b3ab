"""The terms that depend on a block of parameters, in the forms that the integrators take."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.runtime.metering import current_meter
from bayespp._pymc.backend import BatchedFunction, has_call
from bayespp._pymc.model.density import gradient_function
from bayespp._pymc.model.expressions import depends_on, total
from bayespp._pymc.model.layout import Layout, Parameter


class Split:
    """The parameters as a block u and the rest, theta. `terms` are those that depend on u."""

    def __init__(
        self, layout: Layout, terms: Mapping[str, Any], block: Sequence[Parameter]
    ) -> None:
        self.inner = Layout([p for p in layout.parameters if p in block])
        self.outer = Layout([p for p in layout.parameters if p not in block])
        self.inner_rows = layout.rows(self.inner.parameters)
        self.outer_rows = layout.rows(self.outer.parameters)
        self.terms = {name: t for name, t in terms.items() if depends_on([t], self.inner.values)}
        self.inputs = [*self.outer.values, *self.inner.values]
        self._has_call = has_call(list(self.terms.values()))

    def arguments(self, theta: Array, u: Array) -> list[Array]:
        """For one evaluation at each point, which is counted. A black box counts its own."""
        current_meter().spend(0 if self._has_call else max(theta.shape[1], u.shape[1]))
        return [*self.outer.unpack(theta), *self.inner.unpack(u)]

    def joined(self, theta: Array, u: Array) -> Array:
        """Points of the whole model."""
        x = np.empty((self.outer.dimension + self.inner.dimension, u.shape[1]))
        x[self.outer_rows], x[self.inner_rows] = theta[: self.outer.dimension], u
        return x


class BlockDensity:
    """A `Block`. It has no use unless `is_differentiable`."""

    def __init__(self, split: Split) -> None:
        self.split, self.start = split, split.inner.start
        self.sizes = [p.start.size for p in split.inner.parameters]
        self.has_theta = depends_on(split.terms.values(), split.outer.values)
        density = total(split.terms.values())
        self._value = BatchedFunction(split.inputs, [density])
        self._gradient = gradient_function(split.inputs, density, split.inner)
        self.is_differentiable = self._gradient is not None

    @property
    def work(self) -> float:
        if not self._value.work:
            self.value(self.split.outer.start[:, None], self.start[:, None])
        return self._value.work

    def value(self, theta: Array, u: Array) -> Array:
        return self._value(*self.split.arguments(theta, u))[0]

    def gradient(self, theta: Array, u: Array) -> Array:
        assert self._gradient
        return self.split.inner.pack(self._gradient(*self.split.arguments(theta, u)))


class GroupDensities:
    """`Groups`. `labels` gives each element's group, or the number of groups if it has none."""

    def __init__(
        self, split: Split, members: Array, elements: Sequence[Any], labels: Sequence[Array]
    ) -> None:
        self.split, self.members, self.start = split, members, split.inner.start
        self._sums = pt.zeros(members.shape[1] + 1)
        for values, groups in zip(elements, labels, strict=True):
            self._sums = pt.inc_subtensor(self._sums[groups], values)
        self._each = BatchedFunction(split.inputs, [self._sums])

    @property
    def work(self) -> float:
        if not self._each.work:
            self.each(self.split.outer.start[:, None], self.start[:, None])
        return self._each.work

    def each(self, theta: Array, u: Array) -> Array:
        return self._each(*self.split.arguments(theta, u))[0]

    @cached_property
    def pull(self) -> Callable[[Array, Array, Array], Array] | None:
        split, weights = self.split, pt.tensor(shape=(self.members.shape[1] + 1,))
        if not split.outer.dimension:
            return None
        function = gradient_function(
            [*split.inputs, weights], total([weights * self._sums]), split.outer
        )
        if function is None:
            return None
        return lambda theta, u, w: split.outer.pack(function(*split.arguments(theta, u), w))
