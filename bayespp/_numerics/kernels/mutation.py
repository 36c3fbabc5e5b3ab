"""The mutation step of SMC: one step of each kernel that is worth its cost."""

import numpy as np

from bayespp._numerics.kernels.crank_nicolson import CrankNicolson
from bayespp._numerics.kernels.hamiltonian import Hamiltonian
from bayespp._numerics.kernels.state import ChainState, Kernel
from bayespp._numerics.target import Path


class ScaleWalk:
    """A random walk in the coordinates that set the scale of others, beyond the mixture's reach."""

    cost = 1.0

    def step(
        self, state: ChainState, rng: np.random.Generator, beta: float, *, adapt: bool
    ) -> None:
        count = state.particles.size
        rows = rng.choice(state.path.scale_rows, count)
        spreads = np.linalg.norm(state.mixture.factors, axis=2).max(axis=0)[rows]
        points = state.particles.points.copy()
        points[rows, np.arange(count)] += (
            spreads * np.exp(rng.uniform(-1, 1, count)) * rng.normal(size=count)
        )
        state.accept(rng, beta, state.evaluate(points), np.zeros(count), np.ones(count))


class MutationKernel:
    """What its kernels have learnt carries over from one temperature to the next."""

    def __init__(self) -> None:
        self.crank_nicolson, self.hamiltonian = CrankNicolson(), Hamiltonian()
        self.insist_on_gradients = False  # even where cheaper kernels seem to do well

    def _kernels(self, path: Path) -> list[Kernel]:
        kernels: list[Kernel] = []
        gain = self.hamiltonian.decorrelation / self.hamiltonian.cost
        pays = self.insist_on_gradients or gain > self.crank_nicolson.decorrelation
        if pays and path.has_gradient:
            kernels.append(self.hamiltonian)
        if len(path.scale_rows):
            kernels.append(ScaleWalk())
        return [*kernels, self.crank_nicolson]

    def cost(self, path: Path) -> float:
        """The cost of the next move, in Crank-Nicolson steps."""
        return sum(kernel.cost for kernel in self._kernels(path))

    def move(
        self, state: ChainState, rng: np.random.Generator, beta: float, *, adapt: bool
    ) -> float:
        """Move each chain once, leaving the density at `beta` invariant, and return the cost."""
        cost = self.cost(state.path)
        for kernel in self._kernels(state.path):
            kernel.step(state, rng, beta, adapt=adapt)
        return cost
