"""What is listed as normalised is so, and what PyMC leaves unnormalised is mended."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import Y, assert_right, codes, mean_evidence
from problems.integrals import gaussian_marginal, log_integral_over_scale
from scipy import sparse, stats

import bayespp as bp
from bayespp._numerics.bridge.chains import bridge_from_chains
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.model.distributions import NORMALISED, components, family_name
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.log_uniform import LogUniform
from bayespp._pymc.model.priors import drawable_parameters

COV = np.array([[1.0, 0.4], [0.4, 2.0]])
CHAIN = np.eye(5, k=1, dtype=int) + np.eye(5, k=-1, dtype=int)  # five regions in a row
DEGREES = np.diag(CHAIN.sum(axis=1))


def first():
    return {"init_dist": pm.Normal.dist()}


# Each takes a name, and adds a variable to the model.
EXAMPLES = {
    "AsymmetricLaplace": lambda n: pm.AsymmetricLaplace(n, b=2, kappa=0.6, mu=1),
    "AutoRegressive": lambda n: pm.AR(n, [0.6], 0.7, shape=4, **first()),
    "Bernoulli": lambda n: pm.Bernoulli(n, 0.3),
    "Beta": lambda n: pm.Beta(n, 2, 0.8),
    "BetaBinomial": lambda n: pm.BetaBinomial(n, n=9, alpha=2, beta=3),
    "Binomial": lambda n: pm.Binomial(n, 9, 0.3),
    "Categorical": lambda n: pm.Categorical(n, [0.2, 0.5, 0.3]),
    "Cauchy": lambda n: pm.Cauchy(n, 1, 2),
    "Censored": lambda n: pm.Censored(n, pm.Poisson.dist(3), 1, 4),
    "DiracDelta": lambda n: pm.ZeroInflatedPoisson(n, 0.6, 3),
    "Dirichlet": lambda n: pm.Dirichlet(n, [1, 2, 3]),
    "DirichletMultinomial": lambda n: pm.DirichletMultinomial(n, 4, [1, 2]),
    "DiscreteUniform": lambda n: pm.DiscreteUniform(n, -2, 5),
    "DiscreteWeibull": lambda n: pm.DiscreteWeibull(n, 0.8, 1.3),
    "EulerMaruyama": lambda n: pm.EulerMaruyama(
        n, 0.3, lambda x, a: (-a * x, 0.8), (0.5,), shape=3, **first()
    ),
    "ExGaussian": lambda n: pm.ExGaussian(n, 1, 0.5, nu=2),
    "Exponential": lambda n: pm.Exponential(n, 3),
    "GARCH11": lambda n: pm.GARCH11(n, 0.5, 0.2, 0.3, 1.2, shape=3),
    "Gamma": lambda n: pm.Gamma(n, 2, 3),
    "Geometric": lambda n: pm.Geometric(n, 0.3),
    "Gumbel": lambda n: pm.Gumbel(n, 1, 2),
    "HalfCauchy": lambda n: pm.HalfCauchy(n, 2),
    "HalfNormal": lambda n: pm.HalfNormal(n, 2),
    "HalfStudentT": lambda n: pm.HalfStudentT(n, 3, 2),
    "HyperGeometric": lambda n: pm.HyperGeometric(n, 20, 8, 6),
    "Interpolated": lambda n: pm.Interpolated(n, np.arange(4.0), np.array([1, 3, 2, 1.0])),
    "InvGamma": lambda n: pm.InverseGamma(n, 3, 2),
    "KroneckerNormal": lambda n: pm.KroneckerNormal(n, np.zeros(4), [COV, COV], sigma=0.5),
    "Kumaraswamy": lambda n: pm.Kumaraswamy(n, 2, 3),
    "LKJCorr": lambda n: pm.LKJCorr(n, n=3, eta=2),
    "Laplace": lambda n: pm.Laplace(n, 1, 2),
    "LogNormal": lambda n: pm.LogNormal(n, 1, 0.5),
    "LogUniform": lambda n: LogUniform(n, 0.1, 30),
    "Logistic": lambda n: pm.Logistic(n, 1, 2),
    "MatrixNormal": lambda n: pm.MatrixNormal(n, np.zeros((2, 2)), rowcov=COV, colcov=COV),
    "Mixture": lambda n: pm.NormalMixture(n, [0.3, 0.7], [0, 2], [1, 0.5]),
    "Moyal": lambda n: pm.Moyal(n, 1, 2),
    "Multinomial": lambda n: pm.Multinomial(n, 4, [0.3, 0.7]),
    "MvNormal": lambda n: pm.MvNormal(n, [0, 1], COV),
    "MvStudentT": lambda n: pm.MvStudentT(n, 4, mu=[0, 1], scale=COV),
    "NegBinomial": lambda n: pm.NegativeBinomial(n, 3, 2),
    "Normal": lambda n: pm.Normal(n, 1, 2),
    "Pareto": lambda n: pm.Pareto(n, 2, 1.5),
    "Poisson": lambda n: pm.Poisson(n, 3),
    "RandomWalk": lambda n: pm.GaussianRandomWalk(n, 0.2, 0.7, shape=4, **first()),
    "Rice": lambda n: pm.Rice(n, 2, 1.5),
    "SkewNormal": lambda n: pm.SkewNormal(n, mu=1, sigma=2, alpha=3),
    "SkewStudentT": lambda n: pm.SkewStudentT(n, 2, 4, mu=1, sigma=2),
    "StickBreakingWeights": lambda n: pm.StickBreakingWeights(n, 2, 3),
    "StudentT": lambda n: pm.StudentT(n, 3, mu=1, sigma=2),
    "Triangular": lambda n: pm.Triangular(n, lower=0, c=1, upper=4),
    "Truncated": lambda n: pm.Truncated(n, pm.Geometric.dist(0.2), 2, 7),
    "TruncatedNormal": lambda n: pm.TruncatedNormal(n, 1, 2, lower=0, upper=3),
    "Uniform": lambda n: pm.Uniform(n, 1, 4),
    "VonMises": lambda n: pm.VonMises(n, 2, 1.5),
    "Wald": lambda n: pm.Wald(n, 2, 3),
    "WeibullBeta": lambda n: pm.Weibull(n, 1.5, 2),
    "Wishart": lambda n: pm.Wishart(n, 4, COV),
    "ZeroSumNormal": lambda n: pm.ZeroSumNormal(n, 2, shape=4),
    "_Hurdle": lambda n: pm.HurdlePoisson(n, 0.6, 2),
    "_LKJCholeskyCov": lambda n: pm.LKJCholeskyCov(
        n, n=3, eta=2, sd_dist=pm.Exponential.dist(1, shape=3)
    ),
}


def test_every_listed_distribution_has_an_example():
    assert set(EXAMPLES) == NORMALISED


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_listed_density_integrates_to_one_and_matches_its_draws(name):
    """A bridge from the forward draws gives log Z = 0 only if both hold."""
    with pm.Model() as model:
        EXAMPLES[name]("x")
    assert name in {family_name(part.owner.op) for part in components(model.free_RVs[0])}
    graph, rng = ModelGraph(bp.Model(model)), np.random.default_rng(0)
    assert len(drawable_parameters(graph)) == 1
    target = Integral(graph, graph.layout, list(graph.terms), drawable_parameters(graph)).target
    draws = target.draw(rng, 4000).reshape(target.dimension, 4, -1)
    with np.errstate(all="ignore"):
        bridge = bridge_from_chains(
            target, draws, rng, tolerance=0.02, evaluations=0, mcmc_ess=np.size
        )
    assert abs(bridge.log_z) < 4 * bridge.mcse < 0.1


def evidence(build):
    with pm.Model() as model:
        build()
    return bp.evidence(model, random_seed=1)


@pytest.mark.parametrize("adjacency", [CHAIN, sparse.csr_matrix(CHAIN)], ids=["dense", "sparse"])
def test_a_car_likelihood_is_the_normal_that_it_stands_for(adjacency):
    result = evidence(
        lambda: pm.CAR("y", pm.Normal("mu") * np.ones(5), adjacency, 0.6, 2.0, observed=Y)
    )
    assert_right(result, gaussian_marginal(Y, 1 + np.linalg.inv(2 * (DEGREES - 0.6 * CHAIN))))


def test_a_car_prior_is_too():
    result = evidence(
        lambda: pm.Normal("y", pm.CAR("field", np.ones(5), CHAIN, 0.6, 2.0), observed=Y)
    )
    covariance = np.eye(5) + np.linalg.inv(2 * (DEGREES - 0.6 * CHAIN))
    assert_right(result, gaussian_marginal(Y, covariance, 1))


def icar():
    pm.Normal("y", 1 + pm.ICAR("field", CHAIN, pm.LogNormal("scale", 0, 0.5)), 0.4, observed=Y)


def icar_given(scale):
    field = np.linalg.pinv(DEGREES - CHAIN)
    return np.array([gaussian_marginal(Y, s**2 * field + 0.16 * np.eye(5), 1) for s in scale])


@pytest.mark.slow
def test_an_icar_is_normalised_for_each_scale_in_every_engine():
    prior = stats.lognorm(0.5)
    exact = log_integral_over_scale(icar_given, prior, -4, 3)
    mean = np.exp(
        log_integral_over_scale(lambda s: icar_given(s) + np.log(s), prior, -4, 3) - exact
    )
    result = evidence(icar)
    assert_right(result, exact)
    nuts = bp.fit(result.fit.model, "nuts", random_seed=1, options={"target_accept": 0.95})
    assert [result.fit.mean["scale"], nuts.mean["scale"]] == pytest.approx([mean] * 2, abs=0.05)
    with pytest.raises(bp.ModelError, match="lacks a term"):
        bp.from_idata(
            result.fit.model,
            pm.sample(200, model=result.fit.model.to_pymc(), random_seed=1, progressbar=False),
        )


def test_a_custom_prior_with_a_density_of_its_own_is_normalised():
    def build():
        wide = lambda size: pm.Normal.dist(0, 9, size=size)  # noqa: E731
        pm.Normal("y", pm.CustomDist("mu", dist=wide, logp=lambda mu: -(mu**2) / 2), observed=Y)

    assert_right(evidence(build), mean_evidence())


@pytest.mark.slow
def test_a_signed_sd_dist_stands_for_its_positive_half():
    def covariance(sd_dist):
        chol = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=sd_dist)[0]
        pm.MvNormal("y", np.zeros(2), chol=chol, observed=np.c_[Y, Y[::-1]])

    signed, half = (
        evidence(lambda d=d: covariance(d.dist(shape=2))) for d in (pm.Normal, pm.HalfNormal)
    )
    assert ("prior-normalised" in codes(signed), "prior-normalised" in codes(half)) == (True, False)
    assert abs(signed.log_evidence - half.log_evidence) < 4 * np.hypot(signed.mcse, half.mcse) < 0.1


@pytest.mark.parametrize(
    "prior",
    [
        lambda: pm.Mixture("a", [0.5, 0.5], [pm.DiracDelta.dist(1.0), pm.Normal.dist()]),
        lambda: pm.CustomDist("a", dist=lambda size: pt.clip(pm.Normal.dist(size=size), 0, 1)),
        lambda: pm.HurdleGamma("a", 0.5, 2, 2),
    ],
)
def test_a_point_mass_in_a_continuous_prior_is_refused(prior):
    with pytest.raises(bp.ModelError, match="'a' mixes point masses"):
        evidence(lambda: pm.Normal("y", prior(), observed=Y))


def test_a_truncated_count_is_a_count():
    k = np.arange(2, 8)
    result = evidence(lambda: pm.Normal("y", EXAMPLES["Truncated"]("k"), observed=3.4))
    assert_right(result, np.log(np.average(stats.norm.pdf(3.4, k), weights=0.8**k)))
    assert set(result.fit.probs) <= set(k)
    with pytest.raises(bp.ModelError, match="'k' for a real number"):
        bp.fit(result.fit.model, "nuts")


@pytest.mark.parametrize("power", [-3.0, -2.0])
def test_a_potential_that_leaves_no_finite_prior_is_refused(power):
    with pm.Model() as model:
        rates = pm.Exponential("rates", 1, shape=2)
        pm.Potential("spike", power * pt.log(rates.sum()))
        pm.Poisson("y", rates, observed=[3, 5])
    with pytest.raises(bp.ModelError, match="'rates' is improper"):
        bp.evidence(bp.Model(model, potentials={"spike": "prior"}), random_seed=1)


def test_a_simulator_is_refused_by_name():
    with pytest.raises(bp.ModelError, match=r"'y' is a .*Simulator"):
        evidence(
            lambda: pm.Simulator(
                "y", lambda rng, m, size: rng.normal(m, size=size), pm.Normal("m"), observed=Y
            )
        )
