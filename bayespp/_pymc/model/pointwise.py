"""A model's likelihood row by row, and its density with some rows held out."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import Shape, Shape_i, ancestors
from bayespp._pymc.model.distributions import is_discrete
from bayespp._pymc.model.expressions import simplified
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.priors import drawable_parameters

_MOST_STORED = 40_000_000
_MOST_AT_ONCE = 2_000_000


def _used_by(variable: Any) -> set[Any]:
    """What a variable's values depend on. A shape reveals no data."""
    inputs = list(variable.owner.inputs) if variable.owner else []
    shapes = [v for v in ancestors(inputs) if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
    return set(ancestors(inputs, blockers=shapes))


def _refuse_leaks(graph: ModelGraph, names: list[str]) -> None:
    model = graph.pymc
    uses = {v.name: _used_by(v) for v in [*model.basic_RVs, *graph.potentials]}
    for rv, values in zip(graph.observed, graph.observations.arrays, strict=True):
        stores = list(set(graph.data).intersection(ancestors([model.rvs_to_values[rv]])))
        # A pm.Data counts as the target only if it holds nothing else, such as inputs.
        alone = len(stores) == 1 and graph.snapshot.evaluate(stores)[0].size == values.size
        users = [name for name, used in uses.items() if {rv, *(stores if alone else ())} & used]
        if rv.name in names and users:
            raise ModelError(
                f"The distribution of {users[0]!r} uses the data of {rv.name!r}, so held-out rows "
                "would leak into the fit. Use only inputs there, or name another variable to hold "
                "out, with bp.Model(model, target=...)."
            )


def membership(test: Array, entries: Array, rows: int) -> Any:
    """A sparse matrix that sums the rows of each entry, with the entries in order."""
    places = np.unique(entries, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(test)), (places, test)), shape=(places.max() + 1, rows))


def in_blocks(evaluate: Callable[[Array], Array], points: Array, sums: Any) -> Iterator[Array]:
    """`sums` @ `evaluate(points)`, some of its rows at a time."""
    count, step = points.shape[1], max(1, _MOST_AT_ONCE // sums.shape[1])
    for block in np.array_split(
        np.arange(sums.shape[0]), 1 + sums.shape[0] * count // _MOST_STORED
    ):
        own = sums[block]
        yield np.hstack([own @ evaluate(points[:, i : i + step]) for i in range(0, count, step)])


class Pointwise:
    """Rows that are independent given the parameters, with `terms` of their log densities.

    The rows are those of the target, or else of each likelihood term in turn.
    """

    is_additive = True  # whether a row's density is the same whichever others are known

    def __init__(self, graph: ModelGraph, terms: Mapping[str, Any]) -> None:
        self.graph, self.terms, self.names = graph, terms, list(terms)
        self.sizes = [len(values) for values in self._each(graph.layout.start[:, None])]
        self.rows = sum(self.sizes)
        if self.rows < 2:
            raise ModelError(
                "Cross-validation needs a likelihood with a term for each row, and this model has "
                f"{self.rows} in all. Write the observations as independent given the parameters."
            )
        _refuse_leaks(graph, self.names)
        held = [i for i, rv in enumerate(graph.observed) if rv.name in self.names]
        self.data = [graph.observations.arrays[i] for i in held]
        self.discrete = [is_discrete(graph.observed[i]) for i in held]

    @cached_property
    def _function(self) -> BatchedFunction:
        terms = [term.ravel() for term in self.terms.values()]
        return BatchedFunction(self.graph.layout.values, simplified(terms))

    def _each(self, points: Array) -> list[Array]:
        return self._function(*self.graph.layout.unpack(points)) if self.names else []

    def at(self, points: Array) -> Array:
        """The terms, with the shape (rows, points)."""
        return np.concatenate(self._each(points))

    def held_out(
        self, points: Array, test: Array, entries: Array, kept: Array | None
    ) -> Iterator[Array]:
        """The log density of each entry at each point, some entries at a time and in their order.

        Row `test[j]` belongs to `entries[j]`. The rows `kept` are known, or else all the others.
        """
        return in_blocks(self.at, points, membership(test, entries, self.rows))

    def can_keep(self, kept: Array) -> bool:
        return True

    def refuse_unconfined(self, kept: Array) -> None:
        """Refuse a fold that leaves some parameter with a flat prior and no data."""
        layout, drawable = self.graph.layout, drawable_parameters(self.graph)
        if len(rows := layout.rows(p for p in layout.parameters if p not in drawable)):
            x = np.repeat(
                layout.start[:, None] + np.sin(np.arange(layout.dimension))[:, None] / 9,
                len(rows) + 1,
                1,
            )
            x[rows, 1 + np.arange(len(rows))] += 0.37
            heights = self.keeping(kept).density().value(x)
            if np.isfinite(heights[0]) and (names := layout.names(rows[heights[1:] == heights[0]])):
                raise ModelError(
                    f"Without one fold, nothing confines {names[0]!r}, so the posterior is "
                    "improper. Give it a proper prior."
                )

    def keeping(self, kept: Any) -> ModelGraph:
        """The model without the rows where `kept`, an array or a graph, is zero."""
        terms, ends = {}, np.cumsum([0, *self.sizes])
        for i, name in enumerate(self.names):
            terms[name] = pt.switch(kept[ends[i] : ends[i + 1]], self.terms[name].ravel(), 0.0)
        return self.graph.with_likelihood(terms)
