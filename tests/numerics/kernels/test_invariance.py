"""Every kernel leaves its target as it is."""

import numpy as np
import pytest
from scipy import stats

from bayespp._numerics.kernels.crank_nicolson import CrankNicolson
from bayespp._numerics.kernels.hamiltonian import Hamiltonian
from bayespp._numerics.kernels.mutation import ScaleWalk
from bayespp._numerics.kernels.state import ChainState
from bayespp._numerics.proposals.mixture import Mixture
from bayespp._numerics.target import Particles


class Skewed:
    """At beta = 1/2, the logs of two Gamma(2) variables."""

    has_gradient, scale_rows = True, np.array([0])

    def densities(self, z):
        return (z - np.exp(z)).sum(0), (3 * z - np.exp(z)).sum(0)

    def gradient(self, z, beta):
        return 1 + 2 * beta - np.exp(z)


@pytest.mark.parametrize("kind", [CrankNicolson, Hamiltonian, ScaleWalk])
def test_each_kernel_keeps_its_target_under_a_poor_proposal(kind):
    rng = np.random.default_rng(0)
    start = np.log(rng.gamma(2, size=(2, 10_000)))
    factors = np.array([[[0.5, 0], [0.3, 0.5]], [[1.5, 0], [0, 0.7]]])
    mixture = Mixture(np.array([0.3, 0.7]), np.array([[-1.0, 0], [1, 1]]), factors, 4)
    particles = Particles(start, *Skewed().densities(start))
    state, kernel = ChainState(Skewed(), particles, mixture), kind()
    with np.errstate(all="ignore"):
        for _ in range(20):
            kernel.step(state, rng, 0.5, adapt=False)
    assert np.mean(state.particles.points[0] != start[0]) > 0.9
    for row in state.particles.points:
        assert stats.kstest(np.exp(row), stats.gamma(2).cdf).statistic < 0.02
