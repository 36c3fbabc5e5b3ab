"""A model with a block integrated out, and the way back to draws of the whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.collapsed import Collapsed, stand_in
from bayespp._numerics.marginal.noise import replicates
from bayespp._numerics.optimize.data_side import data_side_starts
from bayespp._numerics.proposals.clusters import moments
from bayespp._numerics.proposals.mixture import lower_factor
from bayespp._numerics.proposals.reference import reaches, wide_student_t
from bayespp._numerics.search.peaks import climb_to_a_peak
from bayespp._numerics.settings import SMCSettings
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._pymc.integration.integral import Integral
from bayespp._pymc.model.density import FEW_DIMENSIONS
from bayespp._pymc.structure.search import Structure, StructureSearch

MOST_SAMPLED = 2000  # parameters that are not integrated out
_CHAIN_WORK = 2e9  # in array elements; chains are thinned to this
_MOST_SWEPT = 12  # scales
_SWEEP = np.sinh(np.linspace(-4.5, 4.5, 25))  # in the log of a scale
_RIPPLE = 0.01  # nats
_COMPLETIONS = 16  # to find the scale of the block


class Reduced:
    """An integral with a block integrated out."""

    def __init__(self, whole: Integral, structure: Structure, rng: np.random.Generator) -> None:
        self.whole, self.rng = whole, rng
        self.split, self.integrator = structure.split, structure.integrator
        self.integrated = dict.fromkeys(
            (p.name for p in self.split.inner.parameters), structure.kind
        )
        names = [name for name in whole.names if name not in self.split.terms]
        self.outer = Integral(whole.graph, self.split.outer, names, whole.drawable)
        if self.split.outer.dimension:
            target = (
                self.outer.rough_target if self.integrator.gradient is None else self.outer.target
            )
        else:
            target = stand_in(float(self.outer.density.value(np.zeros((0, 1)))[0]))
        self.collapsed = Collapsed(
            target, self.integrator, self._data_side, on_threads=not whole.density.function.looped
        )

    def locate_reference(self) -> bool:
        """Give a reference to what cannot start from its prior. False if nothing confines it."""
        if not len(rows := self.outer.rows):
            return True
        start, terms = self.split.outer.start, self.collapsed.terms
        peak = climb_to_a_peak(terms, start, np.eye(len(start)), np.full(len(start), np.inf))
        if not peak.is_smooth or np.isinf(reaches(terms.height, peak.point, peak.axes)).any():
            return False
        self.outer.reference = wide_student_t(peak.point[rows], lower_factor(peak.axes[rows]))
        return True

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

    def marginal_chains(self, chains: Array) -> tuple[Array, Array] | None:
        """Chains of theta with their log densities, from chains of the whole model.

        The shapes are (dimension, chains, draws) and (chains, draws). None if a check fails.
        """
        x = chains.reshape(len(chains), -1)
        theta = self.theta(x)
        centre, axes = moments(theta, np.ones(theta.shape[1]))
        if not self.collapsed.calibrate(centre, axes, self.rng):
            return None
        affordable = np.clip(_CHAIN_WORK / self.integrator.work, 400, 4000) + 8 * len(theta)
        every = max(1, int(x.shape[1] / affordable))
        theta = theta.reshape(-1, *chains.shape[1:])[..., ::every]
        u = chains[self.split.inner_rows, :, ::every].reshape(len(self.split.inner_rows), -1)
        flat = theta.reshape(len(theta), -1)
        if not self.collapsed.holds(flat, u, self.rng):
            return None
        log_target = self.collapsed.densities(flat, u)[1].reshape(theta.shape[1:])
        return (theta, log_target) if np.isfinite(log_target).all() else None

    def completed(self, found: Weighed) -> Weighed:
        """The result with draws of the block too, if the integrator's checks hold at them."""
        u = self.collapsed.complete(found.points, self.rng)
        if not self.collapsed.holds(found.points, u, self.rng):
            raise DeclinedError("its checks failed at the posterior draws")
        return replace(found, points=self.split.joined(found.points, u), integrated=self.integrated)


def reductions(
    whole: Integral, settings: SMCSettings, rng: np.random.Generator
) -> Iterator[Reduced]:
    for structure in StructureSearch(
        whole.graph, whole.density, settings.shortcuts, rng
    ).structures():
        if structure.split.outer.dimension <= MOST_SAMPLED:
            reduced = Reduced(whole, structure, rng)
            if reduced.locate_reference():
                yield reduced
