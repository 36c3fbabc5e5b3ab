import numpy as np
import pytest
from helpers import assert_right, codes
from scipy import integrate, special, stats

import bayespp as bp

# The extra hours of sleep under one drug over another, from Student (1908).
GAIN = np.array([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
OTHER = np.array([0.4, -1.0, 1.9, 0.2, 0.9, -0.3, 0.5])


def factor(*samples, **settings):
    return bp.t_test(*samples, **settings).log_bayes_factor("effect", "null")


@pytest.mark.parametrize(("side", "limits"), [("greater", (0, 9)), ("less", (-9, 0))])
@pytest.mark.parametrize("rows", [2, 10])
def test_the_bayes_factor_is_an_average_of_noncentral_ts(side, limits, rows):
    t = stats.ttest_1samp(GAIN[:rows], 1).statistic

    def density(effect):
        return 2 * stats.cauchy.pdf(effect, 0, 0.5) * stats.nct.pdf(t, rows - 1, effect * rows**0.5)

    expected = np.log(integrate.quad(density, *limits)[0] / stats.t.pdf(t, rows - 1))
    found = factor(GAIN[:rows], mu=1, alternative=side, prior_scale=0.5)
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("rows", "shift"), [(3, 1e6), (200, 3), (100_000, 50), (100_000, 0)])
def test_both_sides_stay_accurate_at_a_huge_t(rows, shift):
    y = shift + np.random.default_rng(0).normal(size=rows)
    both, greater, less = (factor(y, alternative=s) for s in ("two-sided", "greater", "less"))
    assert np.logaddexp(greater, less) - np.log(2) == pytest.approx(both)
    t, log_g = stats.ttest_1samp(y, 0).statistic, np.linspace(-12, 90, 20_000)
    g = np.exp(log_g)
    terms = stats.t.logpdf(t, rows - 1, 0, np.sqrt(1 + rows * g)) - stats.t.logpdf(t, rows - 1)
    terms += stats.invgamma.logpdf(g, 0.5, 0, 0.25) + log_g
    assert both == pytest.approx(np.logaddexp.reduce(terms) + np.log(102 / 19_999), abs=1e-4)
    if rows > 100 and shift:  # the likelihood falls as exp(-n |effect| z), with z near 1
        z = t / np.sqrt(rows - 1 + t**2)
        assert less == pytest.approx(
            np.log(2 * stats.cauchy.pdf(0, 0, 0.5**0.5) / rows / z), abs=0.02
        )


def test_two_samples_are_a_regression_on_a_factor():
    data = {"y": np.r_[GAIN, OTHER], "group": ["a"] * 10 + ["b"] * 7}
    test, exact = bp.t_test(GAIN, OTHER), bp.evidence(bp.models.regression("y ~ group", data))
    assert test.scores["effect"].log_evidence == pytest.approx(exact.log_evidence)
    assert test.effect.mean["difference"] == pytest.approx(2 * exact.fit.mean["group"][0])
    theirs = list(exact.fit.interval()["sigma"])
    assert list(test.effect.interval()["sigma"]) == pytest.approx(theirs, rel=1e-3)
    theirs = exact.fit.predict({"group": ["a", "b"]}).table.to_numpy()
    assert test.effect.predict().table.to_numpy() == pytest.approx(theirs, abs=3e-3)


def test_pairs_lose_a_pair_with_a_gap():
    test = bp.t_test([*GAIN + 5, np.nan], [5] * 11, paired=True)
    assert test.log_bayes_factor("effect", "null") == pytest.approx(factor(GAIN))
    assert "dropped-rows" in codes(test)
    assert "favour an effect over the null by a Bayes factor of 17.3" in str(test)


def test_an_outlier_is_a_doubt():
    with pytest.warns(bp.InferenceWarning, match="outlier"):
        assert not bp.t_test([*np.tile(GAIN, 5), 500]).reliable


@pytest.mark.slow
@pytest.mark.parametrize("samples", [(GAIN,), (OTHER, GAIN)])
def test_the_twin_agrees(samples):
    test = bp.t_test(*samples, alternative="less", mu=0.5)
    sampled = bp.evidence(test.effect.model, random_seed=0)
    assert_right(sampled, test.scores["effect"].log_evidence)
    assert sampled.fit.table["mean"].to_numpy() == pytest.approx(
        test.effect.table["mean"], abs=0.05
    )
    assert bp.from_idata(test.effect.model, test.effect.idata).reliable


@pytest.mark.parametrize(
    ("samples", "settings", "message"),
    [
        (([1],), {}, "Too few"),
        (([2, 2, 2],), {}, "do not vary"),
        ((GAIN, OTHER), {"paired": True}, "paired"),
        ((GAIN,), {"alternative": "bigger"}, "alternative"),
        ((GAIN,), {"prior_scale": 0}, "prior_scale"),
    ],
)
def test_refusals(samples, settings, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.t_test(*samples, **settings)


def test_the_sensitivity_to_the_scale_is_one_call():
    curve = bp.prior_sensitivity(bp.t_test(GAIN))
    row = curve.table.iloc[2]
    assert row.log_bayes_factor == pytest.approx(factor(GAIN, prior_scale=row.setting))
    (ax,) = bp.plots.prior_sensitivity(curve).axes
    assert ax.get_xlabel() == "prior_scale"
    assert "default, 0.707" in ax.get_legend_handles_labels()[1]


def test_a_rival_regression_follows_the_scale():
    data = {"y": GAIN, "x": range(10), "a": list("ab") * 5}
    models = [bp.models.regression(formula, data) for formula in ("y ~ x + a", "y ~ a")]
    scaled = bp.compare([bp.models.regression(f, data, prior_scale=3) for f in ("y~x+a", "y~a")])
    curve = bp.prior_sensitivity(models[0], [1, 3], models[1])
    assert curve.table.log_bayes_factor[1] == pytest.approx(scaled.log_bayes_factor(0, 1))
    for subject in (models[0], bp.compare(models), bp.select_terms("y ~ x + a", data)):
        assert "(default" in str(bp.prior_sensitivity(subject))


TABLE = np.array([[12, 5, 0], [7, 9, 14], [3, 8, 20]])
RANKS = np.arange(1, 9), np.array([2, 1, 4, 3, 7, 8, 6, 9])
# With the log Bayes factors of R's BayesFactor 0.9.12
FROM_R = [
    (lambda: bp.correlation_test(*RANKS), 1.94511651648),
    (lambda: bp.correlation_test(RANKS[0][:3], RANKS[1][:3]), -0.04626445325),
    (lambda: bp.proportion_test(3, 40, 0.2, prior_scale=1), 1.086809757),
    (lambda: bp.proportion_test(3, 40, 0.2, alternative="greater"), -1.828099566),
    (lambda: bp.contingency_test(TABLE, prior_scale=2.5), 8.043268149),
    (lambda: bp.contingency_test(TABLE, fixed="rows", prior_scale=2.5), 7.919016455),
    (lambda: bp.contingency_test(TABLE[:2], fixed="columns", prior_scale=3), 4.032761414),
    (lambda: bp.contingency_test(TABLE[:2], prior_scale=3), 4.156079538),
]
EACH_KIND = {
    "correlation": lambda **more: bp.correlation_test(*RANKS, alternative="less", **more),
    "proportion": lambda **more: bp.proportion_test(3, 40, 0.2, alternative="greater", **more),
    "table": lambda **more: bp.contingency_test(TABLE[:2, :2], **more),
    "fixed rows": lambda **more: bp.contingency_test(TABLE, fixed="rows", **more),
    "two spreads": lambda **more: bp.t_test(GAIN, 3 * OTHER, equal_variance=False, **more),
}


@pytest.mark.parametrize(("test", "expected"), FROM_R)
def test_the_other_tests_agree_with_r(test, expected):
    assert test().log_bayes_factor("effect", "null") == pytest.approx(expected, abs=1e-5)


def test_one_side_of_a_correlation_is_exact_where_r_approximates_it():
    r = np.corrcoef(RANKS)[0, 1]

    def likelihood(rho):  # of r, from 8 pairs
        series = special.hyp2f1(0.5, 0.5, 7.5, (1 + rho * r) / 2)
        return (1 - rho**2) ** 3.5 * (1 - rho * r) ** -6.5 * series

    test = bp.correlation_test(*RANKS, prior_scale=1, alternative="less")
    expected = np.log(integrate.quad(likelihood, -1, 0)[0] / likelihood(0))
    assert test.log_bayes_factor("effect", "null") == pytest.approx(expected, abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("kind", EACH_KIND)
def test_each_twin_has_the_evidence_and_the_posterior(kind):
    test = EACH_KIND[kind]()
    twins = {label: bp.evidence(each.fit.model, "smc") for label, each in test.scores.items()}
    for label, twin in twins.items():
        assert_right(twin, test.scores[label].log_evidence)
    name, row = next(test.effect.summary().iterrows())
    assert abs(twins["effect"].fit.mean[name] - row["mean"]) < 0.12 * row["sd"]
    assert twins["effect"].fit.sd[name] == pytest.approx(row["sd"], rel=0.12)


@pytest.mark.parametrize("kind", EACH_KIND)
def test_each_has_its_sensitivity_and_its_plot(kind):
    test = EACH_KIND[kind]()
    table = bp.prior_sensitivity(test, [1.5, 3]).table
    expected = [EACH_KIND[kind](prior_scale=x).log_bayes_factor("effect", "null") for x in (1.5, 3)]
    assert table["log_bayes_factor"].to_numpy() == pytest.approx(expected)
    assert bp.plots.comparison(test).axes[0].has_data()


@pytest.mark.parametrize("trials", [10**3, 10**6, 10**9])
def test_a_proportion_far_on_the_wrong_side(trials):
    """The likelihood falls as exp(-0.4 n u) with the log odds u, where the prior's density is 1."""
    test = bp.proportion_test(trials // 10, trials, alternative="greater")
    assert test.log_bayes_factor("effect", "null") == pytest.approx(-np.log(0.4 * trials), abs=3e-3)


@pytest.mark.parametrize("rows", [300, 300_000])
def test_the_two_sides_of_a_correlation_average_to_the_whole(rows):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    whole, right, wrong = (
        bp.correlation_test(x, x + noise, alternative=side).log_bayes_factor("effect", "null")
        for side in ("two-sided", "greater", "less")
    )
    assert right == pytest.approx(whole + np.log(2), abs=1e-6)
    r = np.corrcoef(x, x + noise)[0, 1]
    assert wrong == pytest.approx(np.log(2 * 15 / 16 / (rows * r)), abs=0.02)


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_unequal_spreads_are_a_doubt_only_where_they_mislead():
    wide, narrow = np.random.default_rng(0).normal(size=(2, 80)) * [[5], [1]]
    assert "equal_variance=False" in str(bp.t_test(wide[:12], narrow).diagnostics)
    assert bp.t_test(wide, narrow).reliable
    assert bp.t_test(wide[:12], narrow, equal_variance=False).reliable


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.t_test(GAIN, equal_variance=False), "two samples"),
        (lambda: bp.correlation_test(GAIN, OTHER), "10 values"),
        (lambda: bp.correlation_test(GAIN, 2 * GAIN), "line"),
        (lambda: bp.correlation_test(GAIN, 0 * GAIN), "constant"),
        (lambda: bp.proportion_test(5, 4), "5 successes"),
        (lambda: bp.proportion_test(0.5, 4), "successes"),
        (lambda: bp.contingency_test([1, 2, 3]), "crosstab"),
        (lambda: bp.contingency_test([[1, 2, 3], [4, 5, 9], [5, 7, 12]]), "totals"),
        (lambda: bp.contingency_test(TABLE, prior_scale=0.5), "at least 1"),
    ],
)
def test_what_the_other_tests_refuse(call, message):
    with pytest.raises(bp.ModelError, match=message):
        call()
