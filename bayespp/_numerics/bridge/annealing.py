"""Annealed importance sampling (Neal 2001) between a proposal and a target, both ways."""

from dataclasses import dataclass

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.kernels.mutation import MutationKernel
from bayespp._numerics.kernels.state import ChainState
from bayespp._numerics.proposals.mixture import Mixture
from bayespp._numerics.proposals.transforms import Reparameterization
from bayespp._numerics.target import Particles

WANTED_OVERLAP = 0.15  # below which steps of annealing cost less than more draws would
MOST_STEPS = 256


@dataclass(frozen=True)
class AnnealingPath:
    """The geometric path from a fitted mixture to a target, in the proposal's coordinates.

    With steps along it, each log ratio becomes the log weight of an annealed run, forward or in
    reverse. The bridge equation holds for those too (Crooks 2000). No steps give the plain bridge.
    """

    transform: Reparameterization
    mixture: Mixture
    kernel: MutationKernel

    @property
    def has_gradient(self) -> bool:
        return self.transform.has_gradient

    @property
    def scale_rows(self) -> Array:
        return self.transform.scale_rows

    def densities(self, z: Array) -> tuple[Array, Array]:
        return self.mixture.log_density(z), self.transform.densities(z)[1]

    def gradient(self, z: Array, beta: float) -> Array:
        return (1 - beta) * self.mixture.gradient(z) + beta * self.transform.gradient(z, 1.0)

    def from_proposal(self, rng: np.random.Generator, count: int, steps: int) -> Array:
        z = self.mixture.draw(rng, count)
        return self._log_weights(rng, Particles(z, *self.densities(z)), np.arange(1, steps + 1))

    def from_density(self, rng: np.random.Generator, draws: Particles, steps: int) -> Array:
        start = draws._replace(log_reference=self.mixture.log_density(draws.points))
        return self._log_weights(rng, start, np.arange(steps, 0, -1))

    def _log_weights(self, rng: np.random.Generator, start: Particles, order: Array) -> Array:
        total, intervals = start.log_ratio, len(order) + 1
        if len(order):
            state = ChainState(self, start, self.mixture)
            for step in order:
                self.kernel.move(state, rng, step / intervals, adapt=False)
                total = total + state.particles.log_ratio
        return total / intervals
