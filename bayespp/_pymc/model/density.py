"""Batched log densities and their derivatives."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.runtime.metering import current_meter
from bayespp._numerics.sparse.cholesky import TooDenseError
from bayespp._numerics.sparse.hessian import HessianPattern
from bayespp._numerics.target import Terms
from bayespp._pymc.backend import BatchedFunction, has_call
from bayespp._pymc.internals import MethodNotDefined, NullTypeGradError, Scan, ancestors, scalar
from bayespp._pymc.model.expressions import simplified, total
from bayespp._pymc.model.layout import Layout
from bayespp._pymc.model.repeats import with_distinct_rows

FEW_DIMENSIONS = 12  # for which a short search by differences beats building a gradient
_BY_SERIES = (scalar.BetaInc, scalar.GammaInc, scalar.GammaIncC, scalar.Hyp2F1)
_NO_DERIVATIVE = (NotImplementedError, NullTypeGradError, MethodNotDefined)
_MOST_PROBED, _LARGE = 30, 500  # dimensions
_COSTLY = 1e4  # array elements; from here on, more points cost more than more calls do


def derivatives(cost: Any, layout: Layout) -> list[Any]:
    """The gradient for each value variable, zero for discrete ones."""
    smooth = [p.value for p in layout.parameters if not p.discrete]
    loops = [v.owner.op for v in ancestors([cost]) if v.owner and isinstance(v.owner.op, Scan)]
    if any(loop.truncate_gradient != -1 for loop in loops):
        raise NotImplementedError("a truncated gradient is not the gradient")
    found = pt.grad(cost, smooth, disconnected_inputs="ignore") if smooth else []
    by_value = dict(zip(smooth, found, strict=True))
    return [by_value.get(p.value, pt.zeros(p.start.shape)) for p in layout.parameters]


def gradient_function(inputs: Sequence[Any], cost: Any, layout: Layout) -> BatchedFunction | None:
    try:
        return BatchedFunction(inputs, simplified(derivatives(cost, layout)))
    except _NO_DERIVATIVE:
        return None


class Density:
    """A log density that is a sum of named terms, at points of shape (dimension, count)."""

    def __init__(
        self, layout: Layout, terms: Mapping[str, Any], *, rough: bool = False, stable: bool = False
    ) -> None:
        """`rough` is for a short search, which takes less time than rewriting derivatives would.

        `stable` says that the terms themselves need no rewriting for numerical stability.
        """
        self.layout, self.names, self._rough = layout, list(terms), rough
        self._rewritten: Callable[[list[Any]], list[Any]] = list if rough else simplified
        stabilised = list(terms.values()) if stable else simplified(list(terms.values()))
        stabilised = [with_distinct_rows(term, layout) for term in stabilised]
        self.elementwise = dict(zip(terms, stabilised, strict=True))
        self._terms = [total([term]) for term in stabilised] or [total([])]
        self._weights = [pt.dscalar("weight") for _ in self._terms]
        self._ones = np.ones((len(self._terms), 1))
        self.function = BatchedFunction(layout.values, self._terms)
        # A black box counts its own calls, and priors alone cost nothing worth counting.
        priors = {parameter.name for parameter in layout.parameters}
        self._is_counted = not (has_call(self._terms) or priors.issuperset(terms))

    def _count(self, x: Array) -> None:
        if self._is_counted:
            current_meter().spend(x.shape[1])

    def roughened(self) -> "Density":
        """The same density, for a short search."""
        other = copy(self)
        other._rough, other._rewritten = True, list
        return other

    def raw(self, x: Array) -> Array:
        """A row for each term, as PyMC gives it."""
        self._count(x)
        return np.array(self.function(*self.layout.unpack(x)))

    def each(self, x: Array) -> Array:
        """A row for each term, with -inf wherever the point or the result is not finite."""
        finite = np.isfinite(x).all(axis=0)
        if not finite.all():
            x = np.where(finite, x, self.layout.start[:, None])
        terms = self.raw(x)
        return np.where(finite & (terms < np.inf), terms, -np.inf)

    def value(self, x: Array) -> Array:
        return self.each(x).sum(axis=0)

    @cached_property
    def _gradients(self) -> list[Any] | None:
        weighted = total(w * term for w, term in zip(self._weights, self._terms, strict=True))
        try:
            return self._rewritten(derivatives(weighted, self.layout))
        except _NO_DERIVATIVE:
            return None

    @cached_property
    def gradient_function(self) -> BatchedFunction | None:
        if self._gradients is None:
            return None
        return BatchedFunction([*self.layout.values, *self._weights], self._gradients)

    def gradient(self, x: Array, weights: Array | None = None) -> Array:
        """`weights` has a row for each term, and a column for each point or one for all."""
        assert self.gradient_function is not None
        self._count(x)
        x = np.where(np.isfinite(x), x, self.layout.start[:, None])
        weights = self._ones if weights is None else weights
        return self.layout.pack(self.gradient_function(*self.layout.unpack(x), *weights))

    def holds_at(self, x: Array) -> bool:
        """Check the evaluation against PyTensor's at these points. False if that replaced it."""
        functions = [f for f in (self.function, vars(self).get("gradient_function")) if f]
        before = [function.fell_back for function in functions]
        for function, evaluate in zip(functions, (self.raw, self.gradient), strict=False):
            function.check_again()
            evaluate(x)
        return before == [function.fell_back for function in functions]

    def as_priors(self) -> Terms:
        """The terms without a gradient. One with the name of a parameter is that one's prior."""
        priors = {
            self.names.index(p.name): self.layout.rows([p])
            for p in self.layout.parameters
            if p.name in self.names
        }
        return Terms(len(self._terms), self.each, None, priors)

    @cached_property
    def prefers_differences(self) -> bool:
        """Whether a loop makes the gradient slower than a few more points of the density."""
        if self.layout.dimension > FEW_DIMENSIONS:
            return False
        self.raw(self.layout.start[:, None])
        # PyTensor sums a series for the derivatives of these in their shape parameters.
        operations = (
            getattr(v.owner.op, "scalar_op", None) for v in ancestors(self._terms) if v.owner
        )
        return self.function.has_long_loop or any(isinstance(op, _BY_SERIES) for op in operations)

    @property
    def has_fast_gradient(self) -> bool:
        function = None if self.prefers_differences else self.gradient_function
        if function is None or not function.looped <= self.function.looped:
            return False
        return self.has_usable_gradient

    @cached_property
    def has_usable_gradient(self) -> bool:
        """Whether there is an exact gradient, which is worth its cost and is not NaN."""
        if self.prefers_differences or self.gradient_function is None:
            return False
        return self.is_defined(lambda x: self.gradient(x[:, None]))

    @cached_property
    def _ordinary_points(self) -> Array:
        """Up to two near the start, at which the density is positive."""
        x = self.layout.start[:, None] + np.cos(np.arange(4 * self.layout.dimension)).reshape(-1, 4)
        return x[:, np.isfinite(self.value(x))][:, :2]

    def is_defined(self, derivative: Callable[[Array], Array]) -> bool:
        """One row of a small model can make it NaN everywhere, as 0 log 0 does at a dose of 0."""
        if self.layout.dimension > _MOST_PROBED:
            return True
        with np.errstate(all="ignore"):
            points = self._ordinary_points.T
            return not len(points) or any(np.isfinite(derivative(x)).all() for x in points)

    def as_terms(self, misfits: Callable[[], Terms | None] = lambda: None) -> Terms:
        short = self._rough and self.layout.dimension <= FEW_DIMENSIONS
        gradient = self.gradient if not short and self.has_fast_gradient else None
        is_costly = self.function.work > _COSTLY and not self.function.has_long_loop
        return replace(self.as_priors(), gradient=gradient, misfits=misfits, is_costly=is_costly)

    @cached_property
    def hessian_function(self) -> BatchedFunction | None:
        """The product of the Hessian and a direction."""
        if self._gradients is None:
            return None
        directions = [pt.tensor(shape=p.start.shape) for p in self.layout.parameters]
        slope = total(g * d for g, d in zip(self._gradients, directions, strict=True))
        try:
            # The gradient is stable already, and rewriting would take longer than it saves.
            products = derivatives(slope, self.layout)
        except (*_NO_DERIVATIVE, TypeError):  # PyTensor trips over a second derivative of prod
            return None
        return BatchedFunction([*self.layout.values, *self._weights, *directions], products)

    def _hessian_times(self, x: Array, directions: Array) -> Array:
        assert self.hessian_function is not None
        arguments = *self.layout.unpack(x[:, None]), *self._ones, *self.layout.reshape(directions)
        return self.layout.pack(self.hessian_function(*arguments))

    @cached_property
    def _hessian_pattern(self) -> HessianPattern | None:
        """Where the Hessian is large and sparse, a few products give all of it."""
        if self.layout.dimension < _LARGE or not self._ordinary_points.size:
            return None
        steps = np.random.default_rng(0).uniform(1, 2, (self.layout.dimension, 1))

        def probe(moved: Array) -> Array:
            each = [self._hessian_times(x, steps * moved) for x in self._ordinary_points.T]
            return np.any(np.array(each) != 0, axis=0)

        try:
            return HessianPattern(probe, [p.start.size for p in self.layout.parameters])
        except TooDenseError:
            return None

    def hessian(self, x: Array) -> Array:
        """The exact Hessian at one point."""
        if pattern := self._hessian_pattern:
            ones, hessian = np.ones(len(x)), np.zeros((len(x), len(x)))
            products = self._hessian_times(x, pattern.directions(ones))[..., None]
            hessian[pattern.rows, pattern.columns] = entries = pattern.read(products, ones)[:, 0]
            hessian[pattern.columns, pattern.rows] = entries
            # The pattern was found elsewhere, and a branch of the density may differ here.
            probe = np.cos(np.arange(len(x)))
            error = np.abs(self._hessian_times(x, probe[:, None])[:, 0] - hessian @ probe)
            if not np.any(error > 1e-8 * np.abs(hessian) @ np.abs(probe)):
                return hessian
        hessian = self._hessian_times(x, np.eye(len(x)))
        return (hessian + hessian.T) / 2
