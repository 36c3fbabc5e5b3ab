"""Every formula for a mean and a variance, against SciPy's."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from bayespp._pymc.model.expressions import Snapshot
from bayespp._pymc.predict.moments import _FORMULAS, moments

PAIRS = {
    "NormalRV": (pm.Normal.dist(1.5, 0.7), stats.norm(1.5, 0.7)),
    "StudentTRV": (pm.StudentT.dist(5.5, mu=1.5, sigma=0.7), stats.t(5.5, 1.5, 0.7)),
    "LaplaceRV": (pm.Laplace.dist(1.5, 0.7), stats.laplace(1.5, 0.7)),
    "LogisticRV": (pm.Logistic.dist(1.5, 0.7), stats.logistic(1.5, 0.7)),
    "GumbelRV": (pm.Gumbel.dist(1.5, 0.7), stats.gumbel_r(1.5, 0.7)),
    "UniformRV": (pm.Uniform.dist(1.5, 4), stats.uniform(1.5, 2.5)),
    "LogNormalRV": (pm.LogNormal.dist(1.5, 0.7), stats.lognorm(0.7, scale=np.exp(1.5))),
    "HalfNormalRV": (pm.HalfNormal.dist(0.7), stats.halfnorm(0, 0.7)),
    "ExponentialRV": (pm.Exponential.dist(4), stats.expon(0, 0.25)),
    "GammaRV": (pm.Gamma.dist(1.5, 4), stats.gamma(1.5, 0, 0.25)),
    "BetaRV": (pm.Beta.dist(1.5, 4), stats.beta(1.5, 4)),
    "WeibullBetaRV": (pm.Weibull.dist(1.5, 4), stats.weibull_min(1.5, 0, 4)),
    "BernoulliRV": (pm.Bernoulli.dist(0.3), stats.bernoulli(0.3)),
    "BinomialRV": (pm.Binomial.dist(7, 0.3), stats.binom(7, 0.3)),
    "BetaBinomialRV": (pm.BetaBinomial.dist(n=7, alpha=1.5, beta=4), stats.betabinom(7, 1.5, 4)),
    "PoissonRV": (pm.Poisson.dist(2.5), stats.poisson(2.5)),
    "NegBinomialRV": (pm.NegativeBinomial.dist(n=7, p=0.3), stats.nbinom(7, 0.3)),
    "GeometricRV": (pm.Geometric.dist(0.3), stats.geom(0.3)),
    "CategoricalRV": (
        pm.Categorical.dist([0.2, 0.1, 0.7]),
        stats.rv_discrete(values=([0, 1, 2], [0.2, 0.1, 0.7])),
    ),
}


def evaluated(rv):
    return [float(x) for x in Snapshot().evaluate(moments(rv))]


@pytest.mark.parametrize("name", PAIRS)
def test_a_formula(name):
    rv, reference = PAIRS[name]
    assert evaluated(rv) == pytest.approx([reference.mean(), reference.var()])


def test_heavy_tails_have_an_infinite_variance():
    assert evaluated(pm.Cauchy.dist(1.5, 0.7)) == [1.5, np.inf]
    assert evaluated(pm.StudentT.dist(2, mu=1.5)) == [1.5, np.inf]


def test_a_hurdle():
    counts = np.arange(1, 500)
    chances = 0.6 * stats.nbinom.pmf(counts, 7, 0.7) / stats.nbinom.sf(0, 7, 0.7)
    mean = chances @ counts
    found = evaluated(pm.HurdleNegativeBinomial.dist(0.6, n=7, p=0.7))
    assert found == pytest.approx([mean, chances @ counts**2 - mean**2])
    assert moments(pm.Truncated.dist(pm.Poisson.dist(2), lower=1, upper=4)) is None


def test_no_formula_goes_untested():
    assert set(_FORMULAS) == {*PAIRS, "CauchyRV"}
