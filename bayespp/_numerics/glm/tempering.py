"""SMC from near the posterior, for a model without groups where no flow gets all the way.

Classes that are nearly separated make a wall, which only moves with a Metropolis step can follow.
Given theta the density is log-concave, so there is no search for other modes.
"""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.budget import Budget
from bayespp._numerics.glm.density import Latent
from bayespp._numerics.proposals.mixture import student_t
from bayespp._numerics.smc.bridging import one_round, reduce_error, settle
from bayespp._numerics.smc.population import RUNS
from bayespp._numerics.smc.run import allowed_gap
from bayespp._numerics.smc.tempering import temper
from bayespp._numerics.target import SamplingError, Target
from bayespp._numerics.weighed import DeclinedError, Weighed

_DOF, _STEP, _CHUNK = 30.0, 1e-4, 1e5
_PARTICLES, _EVALUATIONS = 100, 3e5
_AUTOCORRELATION = 0.3  # between the sets of particles that serve as draws


def _target(latent: Latent, near: Array) -> Target:
    """Theta holds the logs of the loadings, and comes before the normals."""
    prior, size = latent.varying.prior, len(near) - latent.size
    reference = student_t(near.mean(axis=1), np.linalg.cholesky(np.cov(near)), _DOF)
    blocks = 1.0 * (latent.kinds == 1 + np.arange(size)[:, None])

    def value(x: Array) -> Array:
        theta, u = x[:size], x[size:]
        # At a huge scale, rounding could make a probability of the data above one.
        normal = np.minimum(latent.value(latent.loadings(theta), u), -(u**2).sum(axis=0) / 2)
        normal -= len(u) / 2 * np.log(2 * np.pi)
        return np.nan_to_num(normal + prior.log_density(theta), nan=-np.inf, neginf=-np.inf)

    def slopes(x: Array) -> Array:
        theta, u = x[:size], x[size:]
        of_u, steps = latent.gradient(latent.loadings(theta), u), _STEP * np.eye(size)[..., None]
        of_prior = [prior.log_density(theta + h) - prior.log_density(theta - h) for h in steps]
        of_theta = blocks @ (u * (of_u + u)) + np.reshape(of_prior, theta.shape) / (2 * _STEP)
        return np.vstack([of_theta, of_u])

    def chunks(x: Array) -> list[Array]:
        return np.array_split(x, min(1 + x.shape[1] * len(latent.y) // _CHUNK, x.shape[1]), axis=1)

    def gradient(x: Array, beta: float) -> Array:
        own = np.hstack(list(map(slopes, chunks(x))))
        return own if beta == 1 else beta * own + (1 - beta) * reference.gradient(x)

    def densities(x: Array) -> tuple[Array, Array]:
        return reference.log_density(x), np.hstack(list(map(value, chunks(x))))

    return Target(len(near), reference.draw, densities, gradient, lambda: True)


def by_tempering(
    latent: Latent,
    near: Array,
    rng: np.random.Generator,
    tolerance: float,
    draws: int,
    report: Progress,
) -> Weighed:
    """`near` are draws of theta and the normals from a rough proposal."""
    particles = max(_PARTICLES, len(near))
    budget = Budget(particles, particles, 0, _EVALUATIONS)
    try:
        tempered = temper(_target(latent, near), rng, budget, report)
    except SamplingError as error:
        raise DeclinedError(str(error)) from None
    population, sets = tempered.population, list[Array]()
    population.kernel.insist_on_gradients = True
    if abs((bridge := one_round(population)).log_z - tempered.log_z) > allowed_gap(
        tempered.mcse, bridge
    ):
        bridge, _, is_settled = settle(population, tempered)
        if not is_settled or tempered.log_z - bridge.log_z > allowed_gap(tempered.mcse, bridge):
            raise DeclinedError("the tempering sum and the bridge estimate differed")
    while len(sets) * RUNS * particles < draws or len(sets) < 2:
        population.refit(1.0)
        if not population.mix(1.0, _AUTOCORRELATION, 2 * budget.moves, refit=False):
            raise DeclinedError("the particles moved too slowly")
        sets.append(population.particles.points.reshape(len(near), RUNS, -1))
    bridge = reduce_error(population, one_round(population), tolerance, report)
    points = np.concatenate(sets, axis=2)[..., -draws // RUNS :].reshape(len(near), -1)
    estimates = {"bridge": bridge.log_z, "tempering": tempered.log_z}
    source = f"SMC, {RUNS} runs of {particles} particles"
    return Weighed("smc", estimates, bridge.mcse, points, source)
