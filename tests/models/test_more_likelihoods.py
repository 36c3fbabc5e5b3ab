"""Positive numbers, shares, extra zeros, censored times, several classes and known error bars."""

import numpy as np
import pandas as pd
import pytest
from helpers import codes
from scipy import optimize, special, stats

import bayespp as bp
from bayespp.models import regression
from bayespp.models._likelihoods.record import LIKELIHOODS

RNG = np.random.default_rng(0)
X, KEPT = RNG.normal(size=300), RNG.random(300) > 0.3
MEAN, SHARE = np.exp(1.5 + X / 2), special.expit(X / 2)
TIME, END = MEAN * RNG.weibull(1.5, 300), RNG.uniform(1, 12, 300)
DATA = pd.DataFrame(
    {
        "x": X,
        "size": RNG.gamma(3, MEAN / 3),
        "share": RNG.beta(8 * SHARE, 8 * (1 - SHARE)),
        "count": KEPT * RNG.poisson(MEAN),
        "wild": KEPT * RNG.negative_binomial(3, 3 / (3 + MEAN)),
        "time": np.minimum(TIME, END),
        "died": TIME < END,
        "kind": np.array(list("abc"))[
            np.argmax(np.outer(X, [-1, 0, 1]) + RNG.gumbel(size=(300, 3)), 1)
        ],
        "id": np.arange(300) // 10,
        "se": RNG.uniform(0.2, 1, 300),
    }
)
DATA["effect"] = RNG.normal(X / 2 + RNG.normal(0, 0.7, 30)[DATA.id], DATA.se)


def inflated(counts, y, share):
    return np.log(share * (y == 0) + (1 - share) * counts.pmf(y))


# The response, and its log density by SciPy, given the predictor and the other parameters.
CASES = {
    "gamma": (
        "size",
        lambda eta, d: stats.gamma(d**-2, scale=np.exp(eta) * d**2).logpdf(DATA["size"]),
    ),
    "beta": (
        "share",
        lambda eta, p: stats.beta(*p * special.expit([eta, -eta])).logpdf(DATA.share),
    ),
    "zero-inflated-poisson": (
        "count",
        lambda eta, z: inflated(stats.poisson(np.exp(eta)), DATA["count"], z),
    ),
    "zero-inflated-negative-binomial": (
        "wild",
        lambda eta, d, z: inflated(stats.nbinom(d**-2, 1 / (1 + np.exp(eta) * d**2)), DATA.wild, z),
    ),
    "weibull": (
        "Surv(time, died)",
        lambda eta, k: np.where(
            DATA.died,
            *(
                f(DATA.time, k, 0, np.exp(eta))
                for f in (stats.weibull_min.logpdf, stats.weibull_min.logsf)
            ),
        ),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_likelihood_is_scipys_and_a_right_model_passes_its_checks(name):
    response, log_density = CASES[name]
    model, extras = regression(f"{response} ~ x", DATA, likelihood=name), LIKELIHOODS[name].extras
    point = bp.fit(model, "ml", random_seed=0).point
    found = [point[key] for key in ("Intercept", "x", *(extra.name for extra in extras))]
    best = optimize.minimize(
        lambda t: -log_density(t[0] + t[1] * X, *t[2:]).sum(),
        1.05 * np.array(found),
        method="Nelder-Mead",
        tol=1e-8,
    )
    assert found == pytest.approx(best.x, rel=1e-4, abs=1e-5)
    fit = bp.fit(model, random_seed=0)
    assert bp.predictive_check(fit, random_seed=0).passed
    means = bp.marginal_means(fit, "x", at={"x": [0, 1]}).table["mean"].to_numpy()
    assert means == pytest.approx(fit.predict({"x": [0, 1]}).mean)
    assert fit.predict().mean[:3] == pytest.approx(fit.predict(DATA[:3]).mean)


@pytest.mark.parametrize("name", CASES)
def test_the_score_is_the_slope_and_simulations_give_it_a_mean_of_zero(name):
    (response, log_density), record = CASES[name], LIKELIHOODS[name]
    read = regression(f"{response} ~ x", DATA, likelihood=name)._family.response
    eta, values = 0.5 + X / 2, [0.6, 0.3][: len(record.extras)]
    given = {extra.name: np.array(x) for extra, x in zip(record.extras, values, strict=True)}
    slopes = record.score(read.y, record.link.inverse(eta), given | dict(read.columns))[0]
    expected = (log_density(eta + 1e-6, *values) - log_density(eta - 1e-6, *values)) / 2e-6
    assert slopes == pytest.approx(np.asarray(expected), abs=1e-5)
    mean = record.link.inverse(np.full(200_000, 0.5))
    slopes, weights = record.score(
        record.simulate(np.random.default_rng(0), mean, given), mean, given
    )
    assert abs(slopes.mean()) < 4 * slopes.std() / len(mean) ** 0.5
    assert name == "beta" or slopes.var() == pytest.approx(weights.mean(), rel=0.03)


@pytest.mark.slow
def test_the_effect_on_a_time_is_a_ratio_in_any_units():
    def weighed(unit):
        data = DATA.assign(time=DATA.time * unit)
        return bp.select_terms("Surv(time, died) ~ x", data, likelihood="weibull", random_seed=0)

    days, seconds = weighed(1), weighed(86_400)
    assert days.log_bayes_factor("x", "1") == pytest.approx(
        seconds.log_bayes_factor("x", "1"), abs=0.1
    )
    assert seconds.coefficients["time_ratio"]["x"] == pytest.approx(np.exp(0.5), abs=0.2)


@pytest.mark.parametrize(
    ("formula", "likelihood", "message"),
    [
        ("count ~ x", "gamma", "above 0"),
        ("size ~ x", "beta", "between 0 and 1"),
        ("Surv(time, died + 1) ~ x", "weibull", "Name the event"),
        ("Surv(time, 0 * died) ~ x", "weibull", "no event"),
        ("Surv(time, died) ~ x", "normal", "likelihood 'weibull'"),
        ("kind ~ x + (1 | id)", "categorical", "no offset or group term"),
    ],
)
def test_a_response_that_does_not_suit_is_refused(formula, likelihood, message):
    with pytest.raises(bp.ModelError, match=message):
        regression(formula, DATA, likelihood=likelihood)


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_extra_zeros_name_their_remedy():
    fit = bp.fit(regression("count ~ x", DATA, likelihood="poisson"), random_seed=0)
    assert "excess-zeros" in codes(fit, "doubt")
    assert "zero-inflated-poisson" in str(fit)
    assert bp.fit(regression("count ~ x", DATA[KEPT], likelihood="poisson"), random_seed=0).reliable


def test_several_classes_have_effects_and_probabilities_for_each():
    terms = bp.select_terms("kind ~ x + se", DATA, likelihood="categorical", random_seed=0)
    assert terms.best == "x"
    assert terms.coefficients["mean"][["x[a]", "x[b]", "x[c]"]].to_numpy() == pytest.approx(
        [-1, 0, 1], abs=0.3
    )
    means = bp.marginal_means(terms.scores["x"].fit, "x", at={"x": [-1, 2]})
    expected = terms.predict({"x": [-1, 2], "se": 0.5}, using="best").probs
    assert means.table["mean"].to_numpy() == pytest.approx(expected.ravel())
    assert len(bp.plots.marginal_means(means).axes[0].lines) == 3


@pytest.mark.parametrize("noise_sd", ["se", DATA.se, 0.6], ids=["column", "series", "number"])
def test_known_noise_beside_groups_is_a_gaussian_integral(noise_sd):
    rows = DATA[:60]
    sds = np.broadcast_to(noise_sd if np.ndim(noise_sd) or noise_sd == 0.6 else DATA.se, 300)[:60]
    model = regression(
        "effect ~ 1 + (1 | id)", rows, noise_sd=noise_sd[:60] if np.ndim(noise_sd) else noise_sd
    )
    same, unit = np.equal.outer(*[rows.id.to_numpy()] * 2), np.mean(sds**-2.0) ** -1

    def given(g):  # a very wide normal intercept, scaled to a density of 1
        covariance = np.diag(sds**2) + g * unit * same + 1e6
        return (
            stats.multivariate_normal.logpdf(rows.effect, cov=covariance) + np.log(2e6 * np.pi) / 2
        )

    g = np.exp(np.arange(-6, 12, 0.1))
    expected = special.logsumexp(
        [given(x) for x in g] + stats.invgamma.logpdf(g, 0.5, scale=0.5), b=0.1 * g
    )
    assert bp.evidence(model).log_evidence == pytest.approx(expected, abs=1e-4)


def test_a_meta_analysis_has_no_sigma_and_scores_each_row_by_its_error_bar():
    model = regression("effect ~ x + (1 | id)", DATA[:80], noise_sd="se")
    fit = bp.fit(model)
    assert "sigma" not in fit.table.index
    exact, precise = (fit.predict({"x": [0], "id": [1], "se": [se]}).sd for se in (1e-6, 2))
    assert precise**2 - exact**2 == pytest.approx(4)
    singly = bp.cross_validate(model).pointwise
    assert singly[5] == pytest.approx(
        model._family.closed_form.predicted(np.r_[:5, 6:80], np.r_[5])[0], abs=1e-3
    )
    tenfold = regression(
        "effect ~ x + (1 | id)",
        DATA[:80].assign(effect=10 * DATA.effect, se=10 * DATA.se),
        noise_sd="se",
    )
    assert bp.fit(tenfold).mean["x"] == pytest.approx(10 * fit.mean["x"])


def test_censored_times_do_not_compare_with_events():
    models = {
        "weibull": bp.models.regression("Surv(time, died) ~ x", DATA, likelihood="weibull"),
        "gamma": bp.models.regression("time ~ x", DATA, likelihood="gamma"),
    }
    with pytest.raises(bp.ModelError, match="'gamma' censors 0"):
        bp.compare(models)
