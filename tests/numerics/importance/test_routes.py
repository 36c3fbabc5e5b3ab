"""Importance sampling, on densities with known constants."""

import numpy as np
import pytest
from scipy import stats

from bayespp._numerics.importance.estimator import Sample, concluded, heavy_tail
from bayespp._numerics.importance.sampler import by_importance
from bayespp._numerics.search.peaks import Search, climb_to_a_peak
from bayespp._numerics.target import Target, Terms
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.engine.request import plan


def target_and_peak(log_density, dimension=2):
    """Independent coordinates, which integrate to e^3."""

    def joint(x):
        return 3 + log_density(x).sum(axis=0)

    target = Target(
        dimension,
        lambda rng, count: rng.normal(0, 9, (dimension, count)),
        lambda x: (stats.norm.logpdf(x, 0, 9).sum(axis=0), joint(x)),
        None,
        lambda: False,
        terms=lambda: Terms(1, lambda x: joint(x)[None], None),
    )
    with np.errstate(all="ignore"):
        ones = np.ones(dimension)
        return target, climb_to_a_peak(target.as_terms(), ones, np.diag(ones), 9 * ones)


def importance(target, peak, rng):
    with np.errstate(all="ignore"):
        peaks, budget = [Search(target, rng).with_ridges(peak)], plan(target, 1e4, short=True)
        return by_importance(target, peaks, rng, budget, 0.02, lambda _: None)


def test_the_stated_error_matches_the_spread():
    skewed = stats.loggamma(1.5)
    target, peak = target_and_peak(skewed.logpdf)
    runs = [importance(target, peak, np.random.default_rng(seed)) for seed in range(40)]
    scores = [(run.log_z - 3) / run.mcse for run in runs]
    assert abs(np.mean(scores)) < 3 / np.sqrt(40)
    assert 0.6 < np.std(scores) < 1.4
    assert stats.kstest(np.ravel([run.points for run in runs]), skewed.cdf).statistic < 0.01


def sample_of(sd, rng, count, log_density=stats.norm.logpdf):
    x = rng.normal(0, sd, count)
    return Sample(x[None], log_density(x) - stats.norm.logpdf(x, 0, sd))


def test_a_proposal_that_is_too_narrow_has_a_heavy_tail():
    rng = np.random.default_rng(0)
    assert heavy_tail(sample_of(1.3, rng, 20_000)) is None
    assert "Pareto k" in heavy_tail(sample_of(0.2, rng, 20_000))


def test_a_wider_proposal_finds_mass_that_the_first_never_reached():
    def two_bumps(x):
        return np.logaddexp(stats.norm.logpdf(x), stats.norm.logpdf(x, 9))

    rng = np.random.default_rng(0)
    with pytest.raises(DeclinedError, match="wider proposal"):
        concluded(
            sample_of(1.1, rng, 9000, two_bumps), lambda n: sample_of(8, rng, n, two_bumps), rng
        )
