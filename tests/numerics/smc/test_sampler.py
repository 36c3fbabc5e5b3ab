"""The samplers, on densities with known constants."""

from dataclasses import replace

import numpy as np
from scipy import stats

from bayespp._numerics.budget import Budget
from bayespp._numerics.smc.run import diagnose_smc
from bayespp._numerics.smc.sampler import run_smc
from bayespp._numerics.smc.tempering import next_step
from bayespp._numerics.target import Target

BUDGET = Budget(particles=300, max_particles=1000, search_starts=200, evaluations=1e6)


def gaussian_target(dimension, prior_sd, sd):
    """Integrates to e^3, from a wide start."""

    def densities(x):
        return stats.norm.logpdf(x, 0, prior_sd).sum(0), 3 + stats.norm.logpdf(x, 1, sd).sum(0)

    return Target(
        dimension,
        lambda rng, count: rng.normal(0, prior_sd, (dimension, count)),
        densities,
        lambda x, beta: -(1 - beta) * x / prior_sd**2 - beta * (x - 1) / sd**2,
        lambda: True,
    )


def test_the_stated_error_of_smc_matches_its_spread():
    target = gaussian_target(3, 5, 0.2)
    runs = [run_smc(target, np.random.default_rng(seed), BUDGET, 0.02) for seed in range(30)]
    scores = [(run.bridge.log_z - 3) / run.bridge.mcse for run in runs]
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.5
    assert abs(np.mean([run.tempering for run in runs]) - 3) < 0.1


def test_a_smaller_tolerance_is_reached():
    run = run_smc(gaussian_target(3, 5, 0.2), np.random.default_rng(0), BUDGET, 0.001)
    assert run.bridge.mcse <= 0.001
    assert abs(run.bridge.log_z - 3) < 0.004


def test_a_diffuse_start_gets_a_tiny_first_step():
    log_ratio = -1e20 * np.random.default_rng(0).chisquare(1, (4, 500))
    assert 1e-21 < next_step(log_ratio, 1.0, 0.6) < 1e-19


def test_mass_that_a_first_pass_saw_is_not_forgotten():
    run = run_smc(gaussian_target(3, 5, 0.2), np.random.default_rng(0), BUDGET, 0.02)
    assert diagnose_smc(replace(run, first_pass=run)) == []
    for first in (replace(run, tempering=5), replace(run, bridge=replace(run.bridge, log_z=3.7))):
        (found,) = diagnose_smc(replace(run, first_pass=first))
        assert (found.code, found.level) == ("missed-mass", "doubt")
