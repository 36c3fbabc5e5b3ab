"""Discrete variables that are summed out, and what rests on those sums."""

import numpy as np
import pymc as pm
import pytest
from helpers import codes
from scipy import special, stats

import bayespp as bp


def test_a_small_network_is_summed_exactly():
    with pm.Model() as model:
        cause = pm.Bernoulli("cause", 0.5)
        first, second = (pm.Bernoulli(name, 0.3 + 0.4 * cause) for name in ("first", "second"))
        pm.Bernoulli("seen", 0.1 + 0.4 * (first + second), observed=1)
    found = bp.evidence(model, random_seed=0)
    assert (found.method, found.mcse) == ("enumeration", 0)
    assert found.log_evidence == pytest.approx(np.log(0.5))
    assert found.fit.mean["cause"] == pytest.approx(0.66, abs=2e-3)


@pytest.mark.slow
def test_counts_without_a_bound_are_summed_as_far_as_they_have_mass():
    """A Poisson count that is seen through a binomial is Poisson too."""
    seen = np.random.default_rng(0).poisson(3, 30)
    with pm.Model() as model:
        present = pm.Poisson("present", pm.Gamma("rate", 2, 0.2), shape=30, initval=seen + 1)
        pm.Binomial("seen", present, 0.3, observed=seen)
    found = bp.evidence(model, random_seed=0)
    exact = bp.evidence(bp.models.gamma_poisson(seen, 2, 0.2, exposure=0.3)).log_evidence
    assert dict(found.integrated) == {"present": "enumeration"}
    assert abs(found.log_evidence - exact) < 4 * found.mcse < 0.1
    assert "zero-likelihood" not in codes(found)


@pytest.mark.slow
def test_coefficients_are_integrated_out_beside_their_indicators():
    y = np.array([0.1, 3.0, -0.4, 1.8, 0.2])
    with pm.Model() as model:
        used = pm.Bernoulli("used", pm.Beta("share", 1, 1), shape=5)
        pm.Normal("y", used * pm.Normal("slab", 0, 2, shape=5), 1, observed=y)
    share = (np.arange(1000)[:, None] + 0.5) / 1000
    each = np.log(share * stats.norm.pdf(y, 0, 5**0.5) + (1 - share) * stats.norm.pdf(y))
    found = bp.evidence(model, random_seed=0)
    assert dict(found.integrated) == {"slab": "gaussian"}
    assert abs(found.log_evidence - special.logsumexp(each.sum(1), b=1e-3)) < 4 * found.mcse < 0.1


@pytest.mark.slow
def test_a_table_of_visits_takes_a_label_for_each_site():
    seen = np.random.default_rng(0).binomial(1, 0.4, (12, 3))
    with pm.Model() as model:
        pm.Bernoulli("seen", pm.Beta("p", 1, 1), observed=seen)
    sites, cells = (
        bp.cross_validate(model, groups=np.arange(12).repeat(n), joint=True, random_seed=0)
        for n in (1, 3)
    )
    assert len(sites.pointwise) == 12
    assert sites.elpd == cells.elpd
