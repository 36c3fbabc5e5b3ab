"""Holding out rows that depend on each other: those of a series, or of one multivariate normal."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._numerics.folds import fold_rows
from bayespp._pymc.backend import BatchedFunction, Stream
from bayespp._pymc.internals import change_dist_size
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.pointwise import Pointwise
from bayespp._pymc.model.reshaping import Rebuilder
from bayespp._pymc.model.series import (
    Series,
    Shape,
    is_normal_over_rows,
    one_step_normal,
    series_of,
)

_MOST_AT_ONCE = 2_000_000
IN_ORDER = (
    "Each row of a series is an input to the next, so only its future can be held out. Use "
    "future= with at least its initial rows, or folds=TimeSeriesSplit()."
)


def _of_values(graph: ModelGraph, rv: Any) -> tuple[Any, Any]:
    """An observed variable's distribution as a function of the value variables, and its data."""
    others = [other for other in graph.pymc.basic_RVs if other is not rv]
    values = dict(zip(others, graph.of_values(others), strict=True))
    data = graph.observations.arrays[graph.observed.index(rv)]
    return Rebuilder(graph.snapshot, values)(rv), pt.constant(data)


class _RandomInnovations:
    """`Innovations` that are ordinary random variables."""

    def standard_normal(self, shape: Shape) -> Any:
        return pm.Normal.dist(shape=shape)

    def draw(self, rv: Any, shape: Shape, known: Shape) -> Any:
        return change_dist_size(rv, shape[: len(shape) - rv.owner.op.ndim_supp])


class SeriesRows(Pointwise):
    """Each term is that of one row given those before it, so only the first rows can be kept."""

    is_additive = False

    def __init__(self, graph: ModelGraph, name: str, series: Series, data: Any) -> None:
        self.series, self.x = series, series.time_first(data)
        super().__init__(graph, {name: graph.snapshot.freeze([series.row_densities(self.x)])[0]})

    def can_keep(self, kept: Array) -> bool:
        return bool(kept[: max(kept.sum(), self.series.start)].all())

    def held_out(
        self, points: Array, test: Array, entries: Array, kept: Array | None
    ) -> Iterator[Array]:
        assert kept is not None
        known = int(kept.sum())
        if not np.ptp(entries) and np.array_equal(test, known + np.arange(len(test))):
            return super().held_out(points, test, entries, kept)
        if len(set(entries)) < len(entries):
            raise ModelError(
                "Rows of a series are scored jointly only if they follow the known ones."
            )
        return iter([self._ahead(points, known)[test[np.argsort(entries)] - self.series.start]])

    def _ahead(self, points: Array, known: int) -> Array:
        """The density of each row from `start` on, after a path from the `known` rows to it."""
        shape = self.graph.snapshot.evaluate([self.x])[0].shape
        past = self.x[:known]
        path = self.series.continued(
            past, (known, *shape[1:]), self.rows - known, _RandomInnovations()
        )
        rv = self.series.one_step(pt.concatenate([past, path]))
        densities = pm.logp(rv, self.x[self.series.start :], warn_rvs=False)
        output = self.graph.snapshot.freeze([densities.reshape((densities.shape[0], -1)).sum(1)])
        stream = Stream(np.random.default_rng(0), points.shape[1])
        function = BatchedFunction(self.graph.layout.values, output)
        return function(*self.graph.layout.unpack(points), stream=stream)[0]


def _normal_density(precision: Array, pull: Array) -> Array:
    """log N(x; mean, 1 / precision), given pull = precision @ (x - mean), for a stack of each."""
    squares = np.sum(pull * np.linalg.solve(precision, pull[..., None])[..., 0], axis=-1)
    return (np.linalg.slogdet(precision / (2 * np.pi))[1] - squares) / 2


class NormalRows(Pointwise):
    """The entries of one multivariate normal. Each term is that of one given those before it."""

    is_additive = False

    def __init__(self, graph: ModelGraph, name: str, rv: Any, data: Any) -> None:
        mean, covariance = rv.owner.op.dist_params(rv.owner)
        self.residual, self.covariance = graph.snapshot.freeze([data - mean, covariance])
        term = pm.logp(one_step_normal(rv, data, len(data.data)), data, warn_rvs=False)
        super().__init__(graph, {name: graph.snapshot.freeze([term])[0]})

    @cached_property
    def _moments(self) -> BatchedFunction:
        return BatchedFunction(self.graph.layout.values, [self.residual, self.covariance])

    def _given(self, points: Array, test: Array, entries: Array, kept: Array | None) -> Array:
        """From the precision matrix (Bürkner, Gabry and Vehtari 2021)."""
        used = np.arange(self.rows) if kept is None else np.union1d(test, np.flatnonzero(kept))
        residual, covariance = self._moments(*self.graph.layout.unpack(points))
        precision = np.linalg.inv(np.moveaxis(covariance[np.ix_(used, used)], -1, 0))
        places = np.searchsorted(used, test)
        pull = (precision @ residual[used].T[..., None])[:, places, 0]
        precision, members = precision[:, places[:, None], places], fold_rows(entries)
        if kept is None:
            return np.array(
                [_normal_density(precision[:, k[:, None], k], pull[:, k]) for k in members]
            )
        spread, scores = np.linalg.inv(precision), []  # the other held-out rows are unknown
        errors = spread @ pull[..., None]
        for own in members:
            block = np.linalg.inv(spread[:, own[:, None], own])
            scores.append(_normal_density(block, (block @ errors[:, own])[..., 0]))
        return np.array(scores)

    def held_out(
        self, points: Array, test: Array, entries: Array, kept: Array | None
    ) -> Iterator[Array]:
        step = max(1, _MOST_AT_ONCE // self.rows**2)
        chunks = (points[:, i : i + step] for i in range(0, points.shape[1], step))
        yield np.hstack([self._given(x, test, entries, kept) for x in chunks])

    def keeping(self, kept: Any) -> ModelGraph:
        if isinstance(kept, np.ndarray):
            rows, constant = np.flatnonzero(kept), 0.0
            residual, covariance = self.residual[rows], self.covariance[rows][:, rows]
        else:  # a row that is left out becomes an independent standard normal, at zero
            residual, constant = self.residual * kept, (1 - kept).sum() * np.log(2 * np.pi) / 2
            covariance = self.covariance * pt.outer(kept, kept) + pt.eye(self.rows) * (1 - kept)
        term = pm.logp(pm.MvNormal.dist(pt.zeros_like(residual), covariance), residual) + constant
        return self.graph.with_likelihood({self.names[0]: term})


def rows_of(graph: ModelGraph, *, in_order: bool) -> Pointwise:
    """The rows that cross-validation holds out. `in_order` says that time may run along them."""
    target, observed = graph.model.target, {rv.name: rv for rv in graph.observed}
    names = [n for n in graph.likelihood_names if n in observed or graph.terms[n].ndim]
    names = [n for n in names if target is None or n in (target, f"{target}_observed")]
    rv = observed.get(names[0]) if len(names) == 1 else None
    if rv is not None and is_normal_over_rows(rv):
        return NormalRows(graph, rv.name, *_of_values(graph, rv))
    if rv is not None and series_of(rv):
        own, data = _of_values(graph, rv)
        if in_order and (series := series_of(own)):
            return SeriesRows(graph, rv.name, series, data)
        if not graph.terms[rv.name].ndim:
            raise ModelError(IN_ORDER)
    return Pointwise(graph, {name: graph.terms[name] for name in names})
