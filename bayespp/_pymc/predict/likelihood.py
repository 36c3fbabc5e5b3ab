"""A distribution for any number of independent rows, and the arrays that it is evaluated at."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.backend import BatchedFunction, Stream, generators
from bayespp._pymc.internals import (
    BernoulliRV,
    CategoricalRV,
    CheckParameterValue,
    ancestors,
    clone_replace,
    rewrite_graph,
)
from bayespp._pymc.model.distributions import is_angle, is_discrete
from bayespp._pymc.model.expressions import depends_on, simplified
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.reshaping import with_size
from bayespp._pymc.predict.moments import marginals, moments


def some_draws(arrays: Mapping[str, Array], which: Array) -> dict[str, Array]:
    return {name: x if x.shape[-1] == 1 else x.take(which, axis=-1) for name, x in arrays.items()}


def draw_count(arrays: Mapping[str, Array]) -> int:
    return max((x.shape[-1] for x in arrays.values()), default=1)


def evenly(count: int, most: int) -> Array:
    """At most `most` of the numbers below `count`, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))


@dataclass(frozen=True)
class Arguments:
    """Each array has a last axis for the draws, of length 1 where they all share it."""

    by_row: Mapping[str, Array]
    shared: Mapping[str, Array]
    rows: int

    @property
    def count(self) -> int:
        return draw_count({**self.by_row, **self.shared})

    def of_rows(self, rows: Array | slice) -> "Arguments":
        by_row = {name: x[rows] for name, x in self.by_row.items()}
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        return replace(self, by_row=by_row, rows=count)

    def of_draws(self, which: Array) -> "Arguments":
        return Arguments(some_draws(self.by_row, which), some_draws(self.shared, which), self.rows)


class RowLikelihood:
    """`rv` as a function of placeholders. Each quantity is laid out once, for any number of rows.

    `replacements` put the `placeholders` into its graph. `event` is the shape of one row.
    """

    def __init__(
        self,
        graph: ModelGraph,
        name: str,
        rv: Any,
        replacements: Mapping[Any, Any],
        placeholders: Mapping[str, Any],
        event: tuple[int, ...],
    ) -> None:
        self.name, self.event, self.discrete = name, event, is_discrete(rv)
        self.circular = is_angle(rv, [other for other in graph.pymc.basic_RVs if other is not rv])
        self.count = pt.lscalar("rows")
        size = (self.count, *event[: len(event) - rv.owner.op.ndim_supp])
        (self.rv,) = graph.snapshot.freeze([with_size(graph, rv, replacements, size)])
        self.placeholders = {k: v for k, v in placeholders.items() if depends_on([self.rv], [v])}
        self._value = pt.tensor(dtype=self.rv.dtype, shape=(None, *event))
        self._functions: dict[str, BatchedFunction | None] = {}

    def _build(self, quantity: str) -> list[Any] | None:
        if quantity == "sample":
            # A resized mixture still asks its old component for a shape, which must not be drawn.
            return _with_shapes_inferred([self.rv])
        if quantity == "valid":
            checks = [v.owner for v in ancestors(self._build_raw("log_prob") or []) if v.owner]
            conditions = [
                condition
                for node in checks
                if isinstance(node.op, CheckParameterValue)
                for condition in node.inputs[1:]
                if not depends_on([condition], [self._value])
            ]
            return _without_draws([pt.all([np.array(True), *map(pt.all, conditions)])])
        if quantity == "classes":
            return [self.rv.owner.op.dist_params(self.rv.owner)[0].shape[-1:]]
        if quantity in ("mean", "variance"):
            pair = moments(marginals(self.rv))
            return pair and _without_draws([pair[quantity == "variance"]])
        outputs = self._build_raw(quantity)
        return outputs and _without_draws(outputs)

    def _build_raw(self, quantity: str) -> list[Any] | None:
        try:
            if quantity == "log_cdf":
                return [pm.logcdf(marginals(self.rv), self._value, warn_rvs=False)]
            density = pm.logp(self.rv, self._value, warn_rvs=False)
            return [density.sum(axis=1) if density.ndim > 1 else density]
        except (NotImplementedError, TypeError):  # some CDFs take only one value at a time
            return None

    def has(self, quantity: str) -> bool:
        if quantity not in self._functions:
            outputs = self._build(quantity)
            self._functions[quantity] = None
            if outputs is not None:
                inputs = [self.count, self._value, *self.placeholders.values()]
                self._functions[quantity] = BatchedFunction(inputs, outputs)
        return self._functions[quantity] is not None

    def given(self, arguments: Arguments) -> list[Array]:
        """An array for each placeholder."""
        arrays = {**arguments.by_row, **arguments.shared}
        return [arrays[name] for name in self.placeholders]

    def evaluate(
        self,
        quantity: str,
        arguments: Arguments,
        values: Array | None = None,
        stream: Stream | None = None,
    ) -> Array:
        """The rows come first. The last axis has an entry for each draw, or one for them all."""
        function = self._functions[quantity] if self.has(quantity) else None
        if function is None:
            raise ModelError(f"PyMC cannot compute the {quantity} of {self.name!r}.")
        values = np.zeros((arguments.rows, *self.event)) if values is None else values
        return function.at_once(
            np.array([arguments.rows]),
            values.astype(self._value.dtype)[..., None],
            *self.given(arguments),
            stream=stream,
        )[0]

    def classes(self, arguments: Arguments) -> tuple[int, ...] | None:
        op = None if self.event else self.rv.owner.op
        if isinstance(op, CategoricalRV):
            return tuple(range(self.evaluate("classes", arguments.of_draws(np.arange(1))).flat[0]))
        return (0, 1) if isinstance(op, BernoulliRV) else None


def _with_shapes_inferred(outputs: list[Any]) -> list[Any]:
    return list(rewrite_graph(clone_replace(outputs), include=("ShapeOpt", "canonicalize")))


def _without_draws(outputs: list[Any]) -> list[Any]:
    """Simplify, first working out the shapes for which a random variable is still mentioned."""
    return simplified(_with_shapes_inferred(outputs) if generators(outputs) else outputs)
