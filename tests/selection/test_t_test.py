import numpy as np
import pytest
from helpers import assert_right, codes
from scipy import integrate, stats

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


def test_an_outlier_is_noted():
    assert "misfit" in codes(bp.t_test([*np.tile(GAIN, 5), 500]), "note")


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
