"""The mutation step of SMC: one step of each kernel that is worth its cost."""

import numpy as np

from bayespp._numerics.kernels.crank_nicolson import CrankNicolson
from bayespp._numerics.kernels.hamiltonian import Hamiltonian
from bayespp._numerics.kernels.scale_walk import ScaleWalk
from bayespp._numerics.kernels.state import ChainState, Kernel
from bayespp._numerics.settings import Speed
from bayespp._numerics.target import Path


class MutationKernel:
    """What its kernels have learnt carries over from one temperature to the next."""

    def __init__(self, speed: Speed) -> None:
        self.speed = speed
        self.crank_nicolson, self.hamiltonian = CrankNicolson(), Hamiltonian()
        self.insist_on_gradients = False  # even where cheaper kernels seem to do well

    def _kernels(self, path: Path) -> list[Kernel]:
        kernels: list[Kernel] = []
        pays = (
            self.hamiltonian.decorrelation / self.hamiltonian.cost
            > self.crank_nicolson.decorrelation
        )
        if self.speed.hamiltonian and (pays or self.insist_on_gradients) and path.has_gradient:
            kernels.append(self.hamiltonian)
        if self.speed.scale_walk and len(path.scale_rows):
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
