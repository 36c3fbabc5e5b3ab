"""A model with a block integrated out, and the way back to draws of the whole."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.collapsed import Collapsed, stand_in
from bayespp._numerics.marginal.interface import Integrator
from bayespp._numerics.marginal.noise import replicates
from bayespp._numerics.optimize.data_side import data_side_starts
from bayespp._numerics.proposals.clusters import moments
from bayespp._numerics.proposals.mixture import lower_factor
from bayespp._numerics.proposals.reference import reaches, wide_student_t
from bayespp._numerics.search.peaks import climb_to_a_peak
from bayespp._numerics.sparse.cholesky import TooDenseError
from bayespp._numerics.target import Target
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.model.density import FEW_DIMENSIONS
from bayespp._pymc.structure.blocks import Split
from bayespp._pymc.structure.search import Structure, StructureSearch

MOST_SAMPLED = 2000  # parameters that are not integrated out
_CHAIN_WORK = 2e9  # in array elements; chains are thinned to this
_MOST_SWEPT = 12  # scales
_SWEEP = np.sinh(np.linspace(-4.5, 4.5, 25))  # in the log of a scale
_RIPPLE = 0.01  # nats
_COMPLETIONS = 16  # to find the scale of the block


@dataclass(frozen=True)
class Reduced:
    """An integral with a block integrated out. `outer` has the terms that do not involve it."""

    whole: Integral
    outer: Integral
    structure: Structure
    integrator: Integrator
    rng: np.random.Generator

    @property
    def split(self) -> Split:
        return self.structure.split

    @property
    def integrated(self) -> Mapping[str, str]:
        """How, by the variable's name."""
        return dict.fromkeys((p.name for p in self.split.inner.parameters), self.structure.kind)

    @property
    def is_a_finite_sum(self) -> bool:
        """Then nothing is left to sample."""
        return self.structure.kind == "enumeration" and not self.split.outer.dimension

    @property
    def log_sum(self) -> float:
        log_stand_in, log_target = self.collapsed.densities(np.zeros((1, 1)))
        return float(log_target[0] - log_stand_in[0])

    def for_the_kept_rows(self, rng: np.random.Generator) -> "Reduced":
        return replace(self, integrator=self.structure.integrator_for(rng), rng=rng)

    @cached_property
    def collapsed(self) -> Collapsed:
        if not self.split.outer.dimension:
            target = stand_in(float(self.outer.density.value(np.zeros((0, 1)))[0]))
        else:
            target = self.outer.target if self.integrator.gradient else self.outer.rough_target
        on_threads = not self.whole.density.function.looped
        return Collapsed(target, self.integrator, self._data_side, on_threads=on_threads)

    def drawing_from(self, rng: np.random.Generator) -> "Reduced":
        return replace(self, rng=rng)

    def centred(self, theta: Array) -> "Reduced":
        return replace(self, integrator=self.integrator.centred(theta[:, None]))

    def calibrated(self, centre: Array, axes: Array) -> "Reduced":
        """For a posterior with about this centre and these axes."""
        directions = self.rng.standard_normal((axes.shape[1], 4))
        offsets = axes @ directions / np.linalg.norm(directions, axis=0) * np.sqrt(len(centre) + 3)
        theta = centre[:, None] + np.c_[0 * centre, offsets, -offsets]
        if not (integrator := self.integrator.calibrated(theta, self.rng)):
            raise DeclinedError("its integral was not precise enough")
        return replace(self, integrator=integrator)

    def with_a_reference(self) -> "Reduced | None":
        """For what cannot start from its prior. None if nothing confines that."""
        if not len(rows := self.outer.rows):
            return self
        start, terms = self.split.outer.start, self.collapsed.terms
        peak = climb_to_a_peak(terms, start, np.eye(len(start)), np.full(len(start), np.inf))
        if not peak.is_smooth or np.isinf(reaches(terms.height, peak.point, peak.axes)).any():
            return None
        reference = wide_student_t(peak.point[rows], lower_factor(peak.axes[rows]))
        return replace(self, outer=self.outer.with_reference(reference))

    def theta(self, x: Array) -> Array:
        """The remaining coordinates of points of the whole model."""
        rows = self.split.outer_rows
        return x[rows] if len(rows) else self.rng.standard_normal((1, x.shape[1]))

    def _data_side(self, theta: Array, axes: Array) -> Array:
        """Search in the whole model, where every prior can be relaxed, or have its way."""
        layout, terms = self.whole.layout, self.whole.rough_terms
        if not (
            self.split.outer.dimension and (terms.gradient or layout.dimension <= FEW_DIMENSIONS)
        ):
            return np.zeros((len(theta), 0))
        u = self.collapsed.complete(replicates(theta[:, None], _COMPLETIONS), self.rng)
        spreads = np.linalg.norm(axes, axis=1, keepdims=True), u.std(axis=1, keepdims=True)
        scales = self.split.joined(*spreads)[:, 0]
        scales[layout.integers] = 0
        home = self.split.joined(theta[:, None], u[:, :1])[:, 0]
        metric = sparse.diags_array(scales).tocsr() if len(home) > 100 else np.diag(scales)
        return np.c_[self.theta(data_side_starts(terms, home, metric)), self._prior_side()]

    def _prior_side(self) -> Array:
        """From the centre of the prior, the peaks along each scale while the others stay.

        A noise or a spread can swell until it explains away data that conflict with a prior. Each
        then has a mode of its own, which tempering may pass by once the block is integrated out.
        """
        outer, terms = self.split.outer, self.collapsed.terms
        rows = outer.transformed[:_MOST_SWEPT]
        x = np.tile(outer.start[:, None, None], (1, len(rows), len(_SWEEP)))
        x[rows, np.arange(len(rows))] += _SWEEP
        if not x.size:
            return x[..., 0]
        heights = terms.height(x.reshape(len(x), -1))
        heights = heights.reshape(len(rows), -1)
        # Every peak counts, since the nodes are too far apart to show how high each goes.
        is_top = heights > np.maximum(np.roll(heights, 1, 1), np.roll(heights, -1, 1)) + _RIPPLE
        is_top[np.arange(len(rows)), heights.argmax(axis=1)] = True
        return x[:, is_top]

    def _calibrated_at(self, theta: Array) -> Collapsed:
        return self.calibrated(*moments(theta, np.ones(theta.shape[1]))).collapsed

    def _checked_densities(
        self, collapsed: Collapsed, theta: Array, u: Array, *, are_its_draws: bool
    ) -> Array:
        densities = collapsed.densities(theta, u) if are_its_draws else collapsed.densities(theta)
        if not (collapsed.holds(theta, u, self.rng) and np.isfinite(densities[1]).all()):
            raise DeclinedError("its checks failed at the posterior draws")
        return densities[1]

    def marginal_chains(self, chains: Array) -> tuple[Target, Array, Array]:
        """The target of theta, chains of it and their log densities, from the whole model's chains.

        The shapes are (dimension, chains, draws) and (chains, draws).
        """
        x = chains.reshape(len(chains), -1)
        theta = self.theta(x)
        collapsed = self._calibrated_at(theta)
        affordable = np.clip(_CHAIN_WORK / collapsed.integrator.work, 400, 4000) + 8 * len(theta)
        every = max(1, int(x.shape[1] / affordable))
        theta = theta.reshape(-1, *chains.shape[1:])[..., ::every]
        u = chains[self.split.inner_rows, :, ::every].reshape(len(self.split.inner_rows), -1)
        flat = theta.reshape(len(theta), -1)
        log_target = self._checked_densities(collapsed, flat, u, are_its_draws=True)
        return collapsed.target, theta, log_target.reshape(theta.shape[1:])

    def log_densities(self, x: Array, *, are_its_draws: bool) -> Array:
        """Those of theta at points of the whole model, if the integrator's checks hold there."""
        theta, u = self.theta(x), x[self.split.inner_rows]
        collapsed = self._calibrated_at(theta)
        return self._checked_densities(collapsed, theta, u, are_its_draws=are_its_draws)

    def completed(self, found: Weighed) -> Weighed:
        """The result with draws of the block too, if the integrator's checks hold at them."""
        u = self.collapsed.complete(found.points, self.rng)
        if not self.collapsed.holds(found.points, u, self.rng):
            raise DeclinedError("its checks failed at the posterior draws")
        return replace(found, points=self.split.joined(found.points, u), integrated=self.integrated)


def reductions(whole: Integral, rng: np.random.Generator) -> Iterator[Reduced]:
    for structure in StructureSearch(whole.graph, whole.density, rng).structures():
        if (split := structure.split).outer.dimension <= MOST_SAMPLED:
            names = [name for name in whole.names if name not in split.terms]
            outer = Integral(whole.graph, split.outer, names, whole.drawable)
            try:
                reduced = Reduced(whole, outer, structure, structure.integrator_for(rng), rng)
            except TooDenseError:
                continue
            yield from filter(None, [reduced.with_a_reference()])
