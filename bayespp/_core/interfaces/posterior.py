"""What a fit needs of a posterior, however it was computed."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.predictive import Predictive, Query, Replicas
from bayespp._core.results.diagnostics import Diagnostic


class Posterior(Protocol):
    """Summaries by variable name, and predictions."""

    def mean(self) -> Mapping[str, Array]: ...

    def sd(self) -> Mapping[str, Array]: ...

    def quantile(self, level: float) -> Mapping[str, Array]: ...

    def idata(self) -> Any: ...

    def predictive(self, inputs: Any) -> Predictive: ...

    def gibbs(self, inputs: Any, rng: np.random.Generator) -> Predictive:
        """Predict each query from its own posterior draw."""

    def replicate(self, rng: np.random.Generator, count: int) -> Replicas: ...


@runtime_checkable
class Extensible(Protocol):
    """A posterior whose new rows may add to the model, as new groups and forecasts do."""

    def extended(
        self, query: Query, rng: np.random.Generator, gibbs: bool
    ) -> tuple[Predictive, list[Diagnostic]]:
        """The prediction, and what to know about the query."""

    def query_keys(self) -> set[str]: ...

    def history(self) -> Array:
        """The rows of the target that were fitted."""

    def predictive(self, inputs: Any) -> Predictive:
        return self.extended(Query(inputs), np.random.default_rng(0), False)[0]

    def gibbs(self, inputs: Any, rng: np.random.Generator) -> Predictive:
        return self.extended(Query(inputs), rng, True)[0]


@runtime_checkable
class Curved(Protocol):
    """A point estimate that knows the curvature of the density there."""

    def error_axes(self) -> Mapping[str, Array]:
        """Each variable's move along some last axis of independent, standard errors."""


@runtime_checkable
class OfGraph(Protocol):
    """A posterior that keeps its PyMC model, and so can look for inputs in it."""

    def curves(self) -> list[Any]:
        """A `Curve` for each array that could be the model's only input."""


@runtime_checkable
class Enumerated(Protocol):
    """A posterior whose only variable is a choice among labelled hypotheses, numbered from 0."""

    variable: str
    shares: Array

    def label(self, index: int) -> Any: ...

    def leading(self, count: int) -> list[tuple[Any, float]]:
        """The most probable labels with their shares, leaving out those that the data refute."""


def unknown(values: Mapping[str, Any]) -> dict[str, Array]:
    """A point estimate knows nothing of its spread."""
    return {name: np.full(np.shape(value), np.nan) for name, value in values.items()}
