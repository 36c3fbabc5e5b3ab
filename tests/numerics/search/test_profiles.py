"""Profiles and their proposals, on a thin parabola whose integral is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from bayespp._numerics.budget import Budget
from bayespp._numerics.importance.sampler import by_importance
from bayespp._numerics.search.peaks import Search, climb_to_a_peak
from bayespp._numerics.target import Target
from bayespp._numerics.weighed import DeclinedError

BUDGET = Budget(100, 100, 10, 1e5, pilot=300)


def parabola(bend):
    def densities(x):
        own = stats.norm.logpdf([x[0], (x[1] - bend * x[0] ** 2) / 0.01]).sum(axis=0) - np.log(0.01)
        return stats.norm.logpdf(x, 0, 9).sum(axis=0), own

    target = Target(2, lambda rng, n: rng.normal(0, 9, (2, n)), densities, None, lambda: False)
    search = Search(target, np.random.default_rng(0))
    with np.errstate(all="ignore"):
        peak = climb_to_a_peak(search.terms, np.array([0.1, 0.1]), np.eye(2), search.spreads)
        return target, search.with_ridges(peak)


def test_a_gaussian_has_no_ridges():
    peak = parabola(0)[1]
    assert not peak.ridges
    assert peak.log_mass == pytest.approx(0, abs=0.2)


def test_a_ridge_is_followed_to_both_ends_and_its_proposal_is_normalised():
    target, peak = parabola(1)
    ridge = next(ridge for ridge in peak.ridges if ridge.row == 0)
    assert ridge.places[0] < -3.5 < 3.5 < ridge.places[-1]
    x = ridge.draw(np.random.default_rng(0), 40_000)
    log_weights = target.densities(x)[1] - ridge.log_density(x)
    assert special.logsumexp(log_weights) - np.log(40_000) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    ("change", "reason"), [({"log_mass": 2.0}, "profiles held"), ({"are_whole": False}, "its end")]
)
def test_an_estimate_needs_the_profiles_to_agree(change, reason):
    target, peak = parabola(1)
    peak = replace(peak, profiles=peak.profiles._replace(**change))
    with np.errstate(all="ignore"), pytest.raises(DeclinedError, match=reason) as caught:
        by_importance(target, [peak], np.random.default_rng(0), BUDGET, 0.05, lambda _: None)
    assert caught.value.doubtful.log_z == pytest.approx(0, abs=0.15)
