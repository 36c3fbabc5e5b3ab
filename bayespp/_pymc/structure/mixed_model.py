"""Reading a graph as a generalised linear mixed model, so that its matrices can stand in for it.

The predictor must be offset + Z(theta) u, where u are the normal variables, standardised. The
entries of Z are measured at a few thetas. They are combinations of a few of them, the loadings.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import linalg, sparse

from bayespp._core.arrays import Array
from bayespp._numerics.sparse.hessian import colour, supports_of
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import BernoulliRV, BinomialRV, random_basic, scalar
from bayespp._pymc.model.expressions import simplified, substitute
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Layout, Parameter
from bayespp._pymc.structure.blocks import Split
from bayespp._pymc.structure.degree import degrees

_ROUNDING = 1e-9
_MOST_FIXED = 200  # elements of a variable, for its columns to be dense


@dataclass(frozen=True)
class GraphResponse:
    """Without `trials` it is a count. `predictor` is a graph of the value variables."""

    y: Array
    trials: Array | None
    predictor: Any


def read_response(graph: ModelGraph) -> GraphResponse | None:
    """The one observed variable, if it is Poisson with a log link or binomial with a logit."""
    if len(graph.observed) != 1 or graph.potentials:
        return None
    (rv,), everything = graph.observed, [p.rv for p in graph.layout.parameters]
    op = rv.owner.op
    if not isinstance(op, random_basic.PoissonRV | BernoulliRV | BinomialRV):
        return None
    *trials, mean = op.dist_params(rv.owner)
    if any(graph.reads(n, everything) for n in trials):
        return None
    y, *trials = graph.snapshot.evaluate([graph.pymc.rvs_to_values[rv], *trials])
    is_count = isinstance(op, random_basic.PoissonRV)
    if (eta := _inside(mean, is_count, lambda v: bool(graph.reads(v, everything)))) is None:
        return None
    n = None if is_count else np.broadcast_to(trials[0] if trials else 1, y.shape).ravel()
    return GraphResponse(y.ravel(), n, (graph.of_values([eta])[0] + np.zeros(y.shape)).ravel())


def _inside(mean: Any, is_count: bool, varies: Callable[[Any], bool]) -> Any | None:
    """The argument of the inverse link. A rate may be a product, as with an exposure."""
    if is_count and not varies(mean):
        return pt.log(mean)
    op = getattr(mean.owner.op, "scalar_op", None) if mean.owner else None
    if isinstance(op, scalar.Exp if is_count else scalar.Sigmoid):
        return mean.owner.inputs[0]
    if is_count and isinstance(op, scalar.Mul):
        logs = [_inside(factor, is_count, varies) for factor in mean.owner.inputs]
        return None if any(x is None for x in logs) else pt.add(*logs)
    return None


def is_normal(parameter: Parameter) -> bool:
    kinds = random_basic.NormalRV | random_basic.MvNormalRV
    return isinstance(parameter.rv.owner.op, kinds) and parameter.transform is None


def _standardised(graph: ModelGraph, normals: Sequence[Parameter]) -> dict[Any, Any]:
    """Each normal's value, as a function of value variables that are standard normal."""
    values: dict[Any, Any] = {}
    for parameter in normals:
        node, z = parameter.rv.owner, parameter.value
        location, spread = substitute(graph.of_values(node.op.dist_params(node)), values)
        if isinstance(node.op, random_basic.NormalRV):
            values[z] = location + spread * z
        else:
            values[z] = location + (pt.linalg.cholesky(spread) * z[..., None, :]).sum(axis=-1)
    return values


class GraphPredictor:
    """The linear predictor as a function of theta and the standard normals u."""

    def __init__(self, graph: ModelGraph, response: GraphResponse) -> None:
        normals = [p for p in graph.layout.parameters if is_normal(p)]
        self.split, self.rows = Split(graph.layout, {}, normals), len(response.y)
        self._values = _standardised(graph, normals)
        (self._eta,) = substitute([response.predictor], self._values)

    @property
    def is_linear(self) -> bool:
        return degrees([self._eta], dict.fromkeys(self._values, 1))[0] == 1

    @cached_property
    def _function(self) -> BatchedFunction:
        return BatchedFunction(self.split.inputs, simplified([self._eta]))

    def __call__(self, theta: Array, u: Array) -> Array:
        return self._function(*self.split.arguments(theta, u))[0]

    def points(self, theta: Array, u: Array) -> Array:
        """The same draws in the model's own coordinates."""
        function = BatchedFunction(self.split.inputs, simplified(list(self._values.values())))
        return self.split.joined(theta, Layout([]).pack(function(*self.split.arguments(theta, u))))

    def entries(self, normals: Array, thetas: Array, offset: Array) -> tuple[Array, Array, Array]:
        """The rows and columns of these normals' part of Z, and its values at each theta."""
        size = self.split.inner.dimension
        steps = np.sqrt(np.arange(size) + 2.0)[:, None] % 1 + 1  # unequal, so that none cancel

        def probe(moved: Array) -> Array:
            return self(thetas[:, :1], steps * moved) != offset

        supports = supports_of(probe, normals, np.arange(self.rows), size)
        colours = colour(supports, self.rows)
        moved = np.zeros((size, colours.max() + 1))
        moved[normals, colours] = 1
        counts, rows = list(map(len, supports)), np.concatenate(supports)
        at = rows, np.repeat(colours, counts)
        values = [(self(theta[:, None], moved) - offset)[at] for theta in thetas.T]
        return rows, np.repeat(normals, counts), np.column_stack(values)


def _combinations(values: Array) -> Array | None:
    """Each row as a combination of a few rows, with exact zeros where it needs none of one."""
    sizes = np.linalg.norm(values, axis=1, keepdims=True).clip(1e-300)
    triangle, order = linalg.qr(values.T, mode="r", pivoting=True)
    rank = int(np.sum(np.abs(triangle.diagonal()) > _ROUNDING * abs(triangle[0, 0])))
    if rank == values.shape[1]:
        return None
    basis = order[:rank]
    shares = (values / sizes) @ np.linalg.pinv(values[basis] / sizes[basis])
    return np.where(np.abs(shares) > _ROUNDING, shares, 0) * sizes / sizes[basis].T


@dataclass(frozen=True)
class ModelColumns:
    """As in `Matrices` and `Varying`. `order` has the normals that are fixed, then the others."""

    offset: Array
    fixed: Array
    order: Array
    varying: Any
    normals: Array
    kinds: Array


def read_columns(predictor: GraphPredictor, thetas: Array) -> ModelColumns | None:
    """`thetas` are ordinary values. None if the predictor is not of the form that is needed."""
    inner, rows = predictor.split.inner, predictor.rows
    offsets = predictor(thetas, np.zeros((inner.dimension, 1)))
    offset = offsets[:, :1]
    if not (np.isfinite(offsets).all() and (offsets == offset).all()):
        return None
    fixed, fixed_normals, blocks = [np.zeros((rows, 0))], [np.arange(0)], []
    for parameter in inner.parameters:
        own = inner.rows([parameter])
        where, normals, values = predictor.entries(own, thetas, offset)
        places, shape = (where, normals - own[0]), (rows, len(own))
        if not np.isfinite(values).all():
            return None
        if (values == values[:, :1]).all() and (len(own) <= _MOST_FIXED or not len(values)):
            fixed.append(sparse.csr_array((values[:, 0], places), shape).toarray())
            fixed_normals.append(own)
        elif (shares := _combinations(values)) is None:
            return None
        else:
            blocks += [(own, sparse.csc_array((share, places), shape)) for share in shares.T]
    first = np.concatenate(fixed_normals)
    rest = np.setdiff1d(np.arange(inner.dimension), first)
    columns, of_columns, kinds = [sparse.csc_array((rows, 0))], [rest[:0]], [rest[:0]]
    for kind, (own, block) in enumerate(blocks):
        block.eliminate_zeros()
        # A normal that no row reads keeps an empty column, and so its place.
        used = np.diff(block.indptr) > 0
        used |= not (kind and own is blocks[kind - 1][0])
        columns.append(block[:, used])
        of_columns.append(rest.searchsorted(own[used]))
        kinds.append(np.full(used.sum(), kind))
    return ModelColumns(
        offset[:, 0],
        np.hstack(fixed),
        np.r_[first, rest],
        sparse.hstack(columns, format="csr"),
        np.concatenate(of_columns),
        np.concatenate(kinds),
    )
