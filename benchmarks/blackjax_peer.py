"""BlackJAX's adaptive tempered SMC with HMC moves, the population covariance as their metric."""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc import extend_params, resampling
from pymc.sampling.jax import get_jaxified_graph
from scipy import special

jax.config.update("jax_enable_x64", True)


def blackjax_smc(model, seed, particles=2000, runs=4, kept_share=0.8, moves=2, leapfrogs=5):
    """The log evidence of a model from `problems.smooth.linear`."""
    parts = get_jaxified_graph(model.value_vars, [model.varlogp, model.datalogp])

    def sampler(covariance):
        return blackjax.adaptive_tempered_smc(
            lambda x: parts(x[:-1], x[-1])[0],
            lambda x: parts(x[:-1], x[-1])[1],
            blackjax.hmc.build_kernel(),
            blackjax.hmc.init,
            extend_params(
                {
                    "step_size": 0.25,
                    "inverse_mass_matrix": covariance,
                    "num_integration_steps": leapfrogs,
                }
            ),
            resampling.systematic,
            kept_share,
            num_mcmc_steps=moves,
        )

    @jax.jit
    def step(key, state):
        state, info = sampler(jnp.cov(state.particles.T, aweights=state.weights)).step(key, state)
        return state, info.log_likelihood_increment

    rng, key, estimates = np.random.default_rng(seed), jax.random.key(seed), []
    size = model["weights"].type.shape[0]
    for _ in range(runs):
        start = np.c_[rng.normal(0, 10, (particles, size)), np.log(abs(rng.normal(size=particles)))]
        state, total = sampler(jnp.eye(size + 1)).init(jnp.asarray(start)), 0.0
        while state.tempering_param < 1:
            key, subkey = jax.random.split(key)
            state, increment = step(subkey, state)
            total += float(increment)
        estimates.append(total)
    return special.logsumexp(estimates) - np.log(runs)
