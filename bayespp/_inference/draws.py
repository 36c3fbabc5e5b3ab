"""A posterior that is known through draws of a PyMC model."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.family import Curve
from bayespp._core.interfaces.posterior import Extensible, unknown
from bayespp._core.interfaces.predictive import Predictive, Query, Replicas
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.results.result import FrozenDict
from bayespp._numerics.angles import unwrapped
from bayespp._pymc.mcmc import traces
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.predict.predictor import Predictor

_DELTA_STEP = 1e-4  # standard errors


class Draws(Extensible):
    """`free` holds the free variables, with points last and one chain after another."""

    def __init__(
        self,
        graph: ModelGraph,
        free: Mapping[str, Array],
        chains: int,
        *,
        idata: Any = None,
        points: Array | None = None,
    ) -> None:
        self.graph, self.free, self.chains = graph, free, chains
        self.model = graph.model
        self.count = max((values.shape[-1] for values in free.values()), default=1)
        self._idata, self._points = idata, points

    @classmethod
    def at(cls, graph: ModelGraph, points: Array, chains: int = 1) -> "Draws":
        return cls(graph, graph.constrained(points), chains, points=points)

    @classmethod
    def read(
        cls, graph: ModelGraph, idata: Any, *, complete: bool = True, points: Array | None = None
    ) -> "Draws":
        """Without `complete`, a variable may be NaN, as a hyperparameter of an ML fit is."""
        free, chains = traces.read_draws(graph, idata, complete=complete)
        return cls(graph, free, chains, idata=idata, points=points)

    def __getstate__(self) -> dict[str, Any]:
        """Without what can be built again, much of which only cloudpickle could take."""
        rebuilt = {"predictor", "_predictors", *["graph"] * bool(self.model._recipe)}
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    @cached_property
    def graph(self) -> ModelGraph:
        return ModelGraph(self.model)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.graph)

    @cached_property
    def _predictors(self) -> dict[str, Predictor]:
        return {}

    def predictor_of(self, variable: str | None) -> Predictor:
        if variable is None:
            return self.predictor
        if variable not in self._predictors:
            self._predictors[variable] = self.predictor.of_variable(variable, self.free)
        return self._predictors[variable]

    @property
    def points(self) -> Array:
        """The unconstrained draws."""
        if self._points is None:
            self._points = traces.unconstrained_draws(self.graph, self._idata, self.free)
        return self._points

    @cached_property
    def variables(self) -> dict[str, Array]:
        derived = self.graph.derived(self.free)
        shapes = {name: (*values.shape[:-1], self.count) for name, values in derived.items()}
        return {**self.free, **{n: np.broadcast_to(x, shapes[n]) for n, x in derived.items()}}

    @cached_property
    def summarised(self) -> dict[str, Array]:
        """The variables, with each angle unwrapped around its circular mean."""
        angles = {name: unwrapped(self.free[name]) for name in self._angles}
        # In one layout, sums round in one way, and a saved fit gives the same digits.
        return {name: np.ascontiguousarray(x) for name, x in (self.variables | angles).items()}

    @property
    def _angles(self) -> Iterable[str]:
        return self.graph.angles

    def mean(self) -> dict[str, Array]:
        if self.count == 1:  # keeps integers whole
            return {name: values[..., 0] for name, values in self.variables.items()}
        return {name: values.mean(axis=-1) for name, values in self.summarised.items()}

    def probs(self) -> Mapping[Any, float] | None:
        layout = self.graph.layout
        if not layout.dimension == len(layout.integers) == 1:
            return None
        values, counts = np.unique(next(iter(self.free.values())), return_counts=True)
        return FrozenDict(zip(values.tolist(), (counts / self.count).tolist(), strict=True))

    def sd(self) -> dict[str, Array]:
        if self.count == 1:
            return unknown(self.mean())
        return {name: values.std(axis=-1, ddof=1) for name, values in self.summarised.items()}

    def quantile(self, level: float) -> dict[str, Array]:
        if self.count == 1:
            return unknown(self.mean())
        return {
            name: np.quantile(
                values * 1,
                level,
                -1,
                method="linear" if values.dtype.kind == "f" else "inverted_cdf",
            )
            for name, values in self.summarised.items()
        }

    def idata(self) -> Any:
        if self._idata is None:
            self._idata = traces.to_idata(self.graph, self.variables, self.chains)
        return self._idata

    def extended(
        self, query: Query, rng: np.random.Generator, gibbs: bool
    ) -> tuple[Predictive, list[Diagnostic]]:
        predictor = self.predictor_of(query.variable)
        return predictor.predictive(self.free, query, rng, gibbs and self.count > 1)

    def curves(self) -> list[Curve]:
        return self.predictor.curves()

    def query_keys(self) -> set[str]:
        return self.predictor.keys()

    def history(self) -> Array:
        return self.predictor.history()

    def replicate(self, rng: np.random.Generator, count: int) -> Replicas:
        return self.predictor.replicate(self.free, rng.integers(self.count, size=count), rng)


class PointDraws(Draws):
    """A mode. `axes` are one standard error long, and NaN in a row that has no such error."""

    def __init__(
        self, graph: ModelGraph, free: Mapping[str, Array], point: Array, axes: Array
    ) -> None:
        super().__init__(graph, free, 1, points=point[:, None])
        self._axes = axes

    def error_axes(self) -> dict[str, Array]:
        """By the delta method, which is exact for the curvature at a mode."""
        unknown_rows = np.isnan(self._axes).any(axis=1)
        # A last column moves the rows that have no error, to see which variables depend on them.
        axes = np.c_[
            np.nan_to_num(self._axes), unknown_rows * np.sqrt(2 + np.arange(len(self._axes)))
        ]
        sizes = np.abs(self.points) / np.abs(axes).clip(1e-300)
        steps = np.clip(1e-7 * sizes.min(axis=0), _DELTA_STEP, 1e4)
        steps[-1], found = 1, {}
        with np.errstate(all="ignore"):
            ahead, behind = (
                Draws.at(self.graph, self.points + side * steps * axes).variables
                for side in (1, -1)
            )
            for name, values in ahead.items():
                slopes = (1.0 * values - behind[name]) / (2 * steps)
                is_known = (slopes[..., -1:] == 0) & (values.dtype.kind == "f")
                found[name] = np.where(is_known, np.insert(slopes[..., :-1], 0, 0, -1), np.nan)
        for name in self.graph.layout.names(np.flatnonzero(unknown_rows)):
            if found[name][..., 0].size == 1:  # at a bound, floating point may show no change
                found[name] = np.nan * found[name]
        return found


class MatrixDraws(Draws):
    """Draws that were made without the model's graph, which is built only if it is needed."""

    def __init__(
        self, model: Model, weighed: Array, chains: int, graph: ModelGraph | None = None
    ) -> None:
        self.model, self._weighed, self.chains = model, weighed, chains
        if graph:
            self.graph = graph
        self.count, self._idata, self._points = weighed.shape[-1], None, None

    @cached_property
    def _free_and_derived(self) -> tuple[dict[str, Array], dict[str, Array]]:
        matrices = self.model._family.matrices
        assert matrices
        return matrices.variables(*matrices.split(self._weighed))

    @cached_property
    def free(self) -> Mapping[str, Array]:  # type: ignore[override]
        return self._free_and_derived[0]

    @cached_property
    def variables(self) -> dict[str, Array]:
        return {**self.free, **self._free_and_derived[1]}

    _angles = ()


class StoredDraws(Draws):
    """Those of a saved fit. The model's graph is built only if it is needed."""

    def __init__(self, model: Model, state: Mapping[str, Any]) -> None:
        self.model, self.chains, self.variables = model, state["chains"], dict(state["variables"])
        self.free = {name: self.variables[name] for name in state["free"]}
        self.count = max((values.shape[-1] for values in self.free.values()), default=1)
        self._idata, self._points, self._angle_names = None, state["points"], state["angles"]

    @property
    def _angles(self) -> Iterable[str]:
        return self._angle_names


def stored(draws: Draws) -> dict[str, Any]:
    """As plain data."""
    axes = draws._axes if isinstance(draws, PointDraws) else None
    return {
        "variables": draws.variables,
        "free": list(draws.free),
        "chains": draws.chains,
        "angles": list(draws._angles),
        "points": None if axes is None else draws.points,
        "axes": axes,
    }


def restored(model: Model, state: Mapping[str, Any]) -> Draws:
    draws = StoredDraws(model, state)
    if state["axes"] is None:
        return draws
    return PointDraws(draws.graph, draws.free, state["points"][:, 0], state["axes"])
