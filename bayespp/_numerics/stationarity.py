"""A test of stationarity: draws that follow a density do not shift when its kernels move them."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.kernels.mutation import MutationKernel
from bayespp._numerics.kernels.state import ChainState
from bayespp._numerics.proposals.adaptation import fit_proposal
from bayespp._numerics.target import Target, as_particles

_TESTED = 200
_MOVES = 20


def stationarity_score(target: Target, x: Array, rng: np.random.Generator) -> float | None:
    """The largest sign-test z over the coordinates and the density. None for too few draws."""
    if x.shape[1] < 2 * _TESTED + 10 * len(x):
        return None
    with np.errstate(all="ignore"):
        draws = as_particles(target, x, rng)
        weights = np.isfinite(draws.log_target) * 1.0
        transform, mixture, _ = fit_proposal(target, draws, weights, 1.0, iterations=2, patience=0)
        before = transform.forward(draws.take(np.linspace(0, draws.size - 1, _TESTED).astype(int)))
        state, kernel = ChainState(transform, before, mixture), MutationKernel()
        for _ in range(_MOVES):
            kernel.move(state, rng, 1.0, adapt=True)
        after = state.particles
        changes = np.vstack([after.points - before.points, after.log_target - before.log_target])
    # At equilibrium the start and the end have one distribution, so rises about balance falls.
    signs = np.sign(np.nan_to_num(changes).round(10))
    return float(np.max(np.abs(signs.sum(axis=1)) / np.sqrt(np.abs(signs).sum(axis=1) + 1)))
