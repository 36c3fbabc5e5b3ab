"""Turning a model into the `Target` that the samplers work on."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._numerics.optimize.newton import Mode, find_mode
from bayespp._numerics.proposals.mixture import Mixture
from bayespp._numerics.proposals.reference import around_mode, never_falls, reaches, wide_student_t
from bayespp._numerics.target import Residuals, Target, Terms
from bayespp._pymc.backend import BatchedFunction, Stream
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.expressions import substitute, total
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.hierarchy import ScaledVariables
from bayespp._pymc.model.layout import Layout, Parameter
from bayespp._pymc.model.misfits import misfits
from bayespp._pymc.model.objective import feasible_start, objective
from bayespp._pymc.structure.residuals import residuals_of

_LOOP_WORK = 20_000  # what one pass of a Python loop costs, in array elements


class DivergentMassError(Exception):
    """The density has no finite integral over these variables."""

    def __init__(self, names: list[str]) -> None:
        self.names = names


class Integral:
    """The integral of some of a model's terms over the parameters in `layout`.

    Sampling starts from the prior for the `drawable` parameters. The others, whose priors are
    improper or have no sampler that matches them, start from the `reference` distribution.
    """

    def __init__(
        self,
        graph: ModelGraph,
        layout: Layout,
        names: Sequence[str],
        drawable: Sequence[Parameter],
    ) -> None:
        self.graph, self.layout, self.names = graph, layout, list(names)
        self.drawable = [p for p in layout.parameters if p in drawable]
        self.referenced = Layout([p for p in layout.parameters if p not in drawable])
        self.uniform_rows = layout.rows(p for p in self.referenced.parameters if p.circular)
        self.rows = layout.rows(p for p in self.referenced.parameters if not p.circular)
        self.reference: Mixture | None = None
        self.density = Density(layout, {name: graph.terms[name] for name in names})
        # These terms are the density of the starting draws, and so are never tempered.
        self.is_drawn = np.isin(self.density.names, [p.name for p in self.drawable])

    @property
    def work(self) -> float:
        """The array elements that one evaluation takes."""
        function = self.density.function
        self.density.raw(self.layout.start[:, None])
        return function.work + (_LOOP_WORK if function.looped or function.has_long_loop else 0)

    @cached_property
    def residuals(self) -> Residuals | None:
        return residuals_of(self.graph) if len(self.names) == len(self.graph.terms) else None

    @cached_property
    def priors(self) -> Density:
        """Without the likelihood, which may be costly."""
        names = (p.name for p in self.layout.parameters if p.name in self.names)
        terms = {name: self.density.elementwise[name] for name in names}
        return Density(self.layout, terms, stable=True)

    @cached_property
    def centred(self) -> ScaledVariables:
        return ScaledVariables(self.graph, self.layout, self.drawable)

    @cached_property
    def hierarchy(self) -> ScaledVariables:
        return ScaledVariables(self.graph, self.layout, self.drawable, non_centred=True)

    def _highest_point(self, rng: np.random.Generator) -> tuple[Density, Array, Mode]:
        """A density, a start and a mode. A centred hierarchy has none until it is non-centred."""
        density, count = self.density, len(self.centred.priors)
        if count:
            values, log_jacobian = self.centred.recentred([1.0] * count, [0.0] * count)
            terms = substitute([self.graph.terms[name] for name in self.names], values)
            density = Density(self.layout, {"all": total([*terms, log_jacobian])}, rough=True)
        start = feasible_start(density, rng)
        if start is None:
            raise ModelError(
                "The model's density is zero or undefined at its initial point and all around "
                "it. Check the data against the likelihood's support, or set initval= for "
                f"{self.layout.names(self.rows) or self.names}."
            )
        return density, start, find_mode(objective(density), start, iterations=200)

    def refuse_divergence(self, rng: np.random.Generator) -> None:
        """Refuse a density that does not fall along the line on which a climb ran away."""
        density, start, mode = self._highest_point(rng)
        if mode.status == "verified":
            return
        smooth = np.setdiff1d(
            np.arange(len(start)), np.r_[self.layout.integers, self.layout.angles]
        )
        for direction in np.column_stack([mode.point - start, mode.loose, -mode.loose]).T:
            along = np.where(np.isin(np.arange(len(start)), smooth), direction, 0)
            if along.any() and never_falls(density.value, start, along):
                raise DivergentMassError(
                    self.layout.names(np.flatnonzero(np.abs(along) > 0.1 * np.abs(along).max()))
                )

    def with_reference(self, reference: Mixture) -> "Integral":
        other = copy(self)
        other.reference = reference
        return other

    def around_the_start(self) -> "Integral":
        """With any reference that it needs around the initial values, which takes no search."""
        if self.reference or not len(rows := self.rows):
            return self
        return self.with_reference(wide_student_t(self.layout.start[rows], np.eye(len(rows))))

    def around_a_mode(self, rng: np.random.Generator) -> "Integral":
        """With any reference that it needs around a mode."""
        if self.reference or not len(self.rows):
            return self
        density, start, mode = self._highest_point(rng)
        loose = mode.loose[:, np.abs(mode.loose[self.rows]).max(axis=0, initial=0) > 0]
        directions = np.hstack([np.eye(len(start))[:, self.rows], loose])
        extents = reaches(density.value, mode.point, directions)
        if np.isinf(extents).any():
            endless = self.rows[np.isinf(extents[: len(self.rows)])]
            rows = endless if len(endless) else np.intersect1d(mode.loose_rows, self.rows)
            raise DivergentMassError(self.layout.names(rows if len(rows) else self.rows))
        return self.with_reference(around_mode(mode, self.rows, extents[: len(self.rows)]))

    @cached_property
    def _forward(self) -> BatchedFunction:
        referenced = [p.rv for p in self.referenced.parameters]
        given = dict(zip(referenced, self.graph.of_values(referenced), strict=True))
        draws = self.graph.forward(self.drawable, given)
        return BatchedFunction(self.layout.values, draws)

    def draw(self, rng: np.random.Generator, count: int, given: Array | None = None) -> Array:
        """Draw starting points. Until there is a reference, `given` supplies its rows."""
        x = np.zeros((self.layout.dimension, count)) if given is None else given.copy()
        x[self.uniform_rows] = rng.uniform(-np.pi, np.pi, (len(self.uniform_rows), count))
        if self.reference:
            x[self.rows] = self.reference.draw(rng, count)
        if self.drawable:
            try:
                blocks = self._forward(*self.layout.unpack(x), stream=Stream(rng, count))
            except ValueError as error:
                raise ModelError(
                    f"The prior cannot be sampled ({error}). One of "
                    f"{[p.name for p in self.drawable]} has a parameter outside its range: "
                    "give scales and rates positive priors of a moderate width."
                ) from error
            rows = self.layout.rows(self.drawable)
            x[rows] = self.layout.pack(blocks)
            integers = np.intersect1d(rows, self.layout.integers)
            x[integers] += rng.random((len(integers), count))
        return x

    def densities(self, x: Array) -> tuple[Array, Array]:
        each = self.density.each(x)
        log_reference = each[self.is_drawn].sum(axis=0) - len(self.uniform_rows) * np.log(2 * np.pi)
        if self.reference:
            log_reference += np.nan_to_num(self.reference.log_density(x[self.rows]), nan=-np.inf)
        return log_reference, each.sum(axis=0)

    def gradient(self, x: Array, beta: float) -> Array:
        gradient = self.density.gradient(x, np.where(self.is_drawn, 1.0, beta)[:, None])
        if self.reference:
            gradient[self.rows] += (1 - beta) * self.reference.gradient(x[self.rows])
        return gradient

    def has_fast_gradient(self) -> bool:
        return len(self.layout.integers) < self.layout.dimension and self.density.has_fast_gradient

    @property
    def lacks_gradient(self) -> bool:
        """Whether there is none where one would have helped."""
        wanted = len(self.layout.integers) < self.layout.dimension
        return wanted and not (self.density.prefers_differences or self.density.has_fast_gradient)

    @cached_property
    def _misfits(self) -> Callable[[], Terms | None]:
        return cache(partial(misfits, self.graph, self.layout, self.names))

    def _terms_of(self, density: Density) -> Terms:
        terms = density.as_terms(self._misfits)
        return replace(terms, priors_alone=lambda: self.priors.as_priors())

    @cached_property
    def terms(self) -> Terms:
        return self._terms_of(self.density)

    @cached_property
    def rough_terms(self) -> Terms:
        """For a short search, which takes less time than building a good gradient would."""
        return self._terms_of(self.density.roughened())

    @property
    def rough_target(self) -> Target:
        terms = self.rough_terms
        return replace(self.target, has_gradient=lambda: bool(terms.gradient), terms=lambda: terms)

    @property
    def target(self) -> Target:
        return Target(
            self.layout.dimension,
            self.draw,
            self.densities,
            self.gradient,
            self.has_fast_gradient,
            self.layout.integers,
            self.layout.angles,
            self.hierarchy if self.hierarchy.priors else None,
            lambda: self.terms,
        )
