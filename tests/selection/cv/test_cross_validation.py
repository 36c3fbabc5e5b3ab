import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytest
from catalogue import X, Y
from helpers import Y as FIVE
from helpers import codes, mean_draws, mean_model
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bayespp as bp
from bayespp._selection.cv.refits import _averaged
from bayespp._selection.folding import Folding

polynomial = bp.models.polynomial


def exact_mean_scores(y, folds):
    """Those of `mean_model`."""
    kept = folds[:, None] != folds
    precision = 1 + kept.sum(axis=1)
    return stats.norm.logpdf(y, kept @ y / precision, np.sqrt(1 + 1 / precision))


@pytest.mark.parametrize("noise_sd", [None, 0.3])
def test_exact_leave_one_out_equals_fitting_again(noise_sd):
    def model(rows):
        return polynomial(X[rows], Y[rows], 3, prior_sd=2, noise_sd=noise_sd)

    rows = np.arange(len(X))
    expected = [bp.fit(model(rows != i)).predict([X[i]]).log_prob([Y[i]])[0] for i in rows]
    for folds in (None, rows):
        assert bp.cross_validate(model(rows), folds=folds).pointwise == pytest.approx(expected)


@pytest.mark.slow
def test_the_g_prior_stays_that_of_all_the_inputs():
    model = polynomial(X, Y, 2)
    exact = bp.cross_validate(model, folds=3, random_seed=0)
    twin = bp.cross_validate(model, folds=3, method="smc", random_seed=0)
    assert abs(exact.elpd - twin.elpd) < 4 * twin.mcse < 0.6
    by_row = bp.cross_validate(model, folds=np.arange(24)).pointwise
    assert bp.cross_validate(model).pointwise == pytest.approx(by_row)


@pytest.mark.slow
def test_psis_matches_arviz_and_its_error_matches_its_spread():
    model, exact = mean_model(), exact_mean_scores(FIVE, np.arange(5)).sum()
    results = [bp.cross_validate(bp.from_idata(model, mean_draws(seed))) for seed in range(30)]
    assert 0.6 < np.sqrt(np.mean([((r.elpd - exact) / r.mcse) ** 2 for r in results])) < 1.5
    idata = pm.compute_log_likelihood(mean_draws(0), model=model, progressbar=False)
    assert results[0].elpd == pytest.approx(az.loo(idata).elpd, abs=1e-3)


def test_a_row_that_holds_up_its_own_parameter_has_it_integrated_out():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("theta", 0, 10, shape=5), 1, observed=FIVE)
    result = bp.cross_validate(model, method="smc", random_seed=0)
    assert result.pointwise == pytest.approx(stats.norm.logpdf(FIVE, 0, 101**0.5), abs=0.01)
    assert "refitted" not in codes(result)


def latent_classes():
    pm.Normal("y", 8 * pm.Bernoulli("z", 0.5, shape=6), 1, observed=np.resize([0.0, 8.0], 6))


def rare_state():
    pm.Normal("y", 0, 1 + 2 * pm.Bernoulli("h", 0.5), observed=np.r_[np.zeros(9), 12])


def upper_bound():
    pm.Uniform(
        "y", 0, pm.Pareto("top", 1, 0.1, initval=3), observed=np.r_[np.linspace(0.1, 1, 9), 2]
    )


def highest_serial_number():
    pm.DiscreteUniform(
        "y", 1, pm.DiscreteUniform("count", 1, 50_000), observed=[90, 400, 1500, 2600, 2900]
    )


def serial_score():
    counts = np.arange(1, 50_001.0)
    return np.log(np.sum(counts[2899:] ** -5) / np.sum(counts[2599:] ** -4))


def rare_score():
    return np.log(np.average(stats.norm.pdf(12, 0, [1, 3]), weights=[1, 3**-9]))


@pytest.mark.parametrize(
    ("build", "folds", "last"),
    [
        (latent_classes, None, stats.norm.logpdf(0) - np.log(2)),
        (rare_state, None, rare_score()),
        (upper_bound, None, np.log(10 / 11 / 2**11)),
        (highest_serial_number, None, serial_score()),
        (rare_state, [0] * 9 + [1], rare_score()),
    ],
)
def test_states_that_are_never_drawn_are_still_counted(build, folds, last):
    with pm.Model() as model:
        build()
    result = bp.cross_validate(model, folds=folds, method="smc", random_seed=0)
    assert result.pointwise[-1] == pytest.approx(last, abs=0.06)


def test_a_gross_outlier_costs_no_digits():
    y = np.array([1, 2, 4, 3, 1e10])
    expected = stats.t.logpdf(y[4], 3, 2.5, y[:4].std(ddof=1) * np.sqrt(1.25))
    assert bp.cross_validate(bp.models.normal_unknown_variance(y)).pointwise[4] == pytest.approx(
        expected
    )


@pytest.mark.slow
def test_k_fold_compiles_once_and_leaves_the_model_alone(monkeypatch):
    calls, compile_model = [], nutpie.compile_pymc_model
    monkeypatch.setattr(nutpie, "compile_pymc_model", lambda m: calls.append(m) or compile_model(m))
    model = mean_model(y=Y)
    result = bp.cross_validate(model, folds=4, method="nuts", random_seed=0)
    assert abs(result.elpd - exact_mean_scores(Y, result.folds).sum()) < 4 * result.mcse < 0.3
    assert (len(calls), list(model.named_vars)) == (1, ["mu", "y"])
    assert result.fit.mean["mu"] == pytest.approx(Y.sum() / 25, abs=0.02)


def test_a_held_out_row_does_not_bound_the_fit():
    y = np.array([0.2, 0.5, 0.9, 1.3])
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("top", 2, 0.1, initval=2), observed=y)
    result = bp.cross_validate(model, folds=[0, 0, 0, 1], method="smc", random_seed=0)
    assert result.pointwise[3] == pytest.approx(np.log(5 / 6 * 0.9**5 / 1.3**6), abs=0.15)


def test_discrete_variables_and_models_without_parameters():
    with pm.Model() as choice:
        pm.Normal("y", pm.Bernoulli("k", 0.5), 1, observed=FIVE)
    with pm.Model() as fixed:
        pm.Normal("y", 0, 1, observed=FIVE)
    table = {k: stats.norm.pdf(FIVE, k) for k in (0, 1)}
    exact = bp.cross_validate(bp.models.hypotheses("uniform", table), folds=2, random_seed=0)
    found = bp.cross_validate(choice, folds=2, random_seed=0)
    assert abs(found.elpd - exact.elpd) < 4 * found.mcse < 0.1
    by_weights = bp.cross_validate(choice, random_seed=0)
    exact = bp.cross_validate(bp.models.hypotheses("uniform", table))
    assert abs(by_weights.elpd - exact.elpd) < 4 * by_weights.mcse < 0.3
    assert bp.cross_validate(fixed).pointwise == pytest.approx(np.log(table[0]))


def test_leaks_and_joint_likelihoods_are_refused():
    with pm.Model() as leaky:
        y = pm.Data("observed", FIVE)
        pm.Normal("y", pm.Normal("mu", y.mean()), observed=y)
    with pm.Model() as joint:
        pm.Dirichlet("y", pm.Gamma("a", 2, 1, shape=5), observed=FIVE / FIVE.sum())
    with pm.Model() as flat:
        pm.Normal("y", pm.Flat("a", shape=2)[[0, 0, 1, 1, 1]], observed=FIVE)
    for model, message in ((leaky, "leak"), (joint, "term for each row"), (flat, "improper")):
        with pytest.raises(bp.ModelError, match=message):
            bp.cross_validate(model, folds=[0, 0, 1, 1, 1])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 2), min_size=12, max_size=60), st.integers(2, 4))
def test_folds_are_even_keep_groups_whole_and_share_out_strata(labels, count):
    y = np.array(labels)
    folds = Folding(count, stratify=True).divide(y)
    for rows in (y >= 0, y == 0, y == 1):
        assert np.ptp(np.bincount(folds[rows], minlength=count)) <= 1
    groups = np.arange(len(y)) // 3
    folds = Folding(count, groups, stratify=True).divide(y)
    assert len(set(zip(groups, folds, strict=True))) == groups.max() + 1
    assert len(set(folds)) == count


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "from 2 to 24"),
        ({"folds": 25}, "from 2 to 24"),
        ({"folds": [0, 1]}, "2 labels for 24"),
        ({"folds": [0] * 24}, "two folds"),
        ({"folds": [range(13), range(12, 24)]}, "exactly once"),
        ({"folds": [0, 1] * 12, "groups": np.arange(24) // 2}, "split a group"),
        ({"folds": [(range(10), range(9, 24))]}, "trains on rows that it holds out"),
        ({"folds": [(range(9), range(9, 25))]}, "from 0 to 23"),
        ({"future": 24}, "from 1 to 23"),
        ({"future": 20, "horizon": 5}, "from 1 to 4"),
        ({"horizon": 2}, "needs future"),
        ({"future": 5, "folds": 3}, "in their order"),
        ({"stratify": True}, "number of folds"),
    ],
)
def test_bad_folds(arguments, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.cross_validate(polynomial(X, Y, 1), **arguments)


def test_a_comparison_shares_folds_pairs_errors_and_stacks():
    ranking = bp.select_polynomial(
        X, Y, 3, by="cv", folds=4, beside=["evidence", "mdl"], random_seed=0
    )
    scores, table = ranking.scores, ranking.table
    assert all(np.array_equal(score.folds, scores[0].folds) for score in scores.values())
    gaps = scores[1].pointwise - scores[ranking.best].pointwise
    assert table.loc[1, "diff_se"] == pytest.approx(gaps.std(ddof=1) * np.sqrt(24))
    assert table.loc[2, "log_evidence"] == bp.evidence(polynomial(X, Y, 2)).log_evidence
    assert table.loc[2, "bits"] == pytest.approx(bp.mdl(polynomial(X, Y, 2)).bits)
    densities = np.exp([score.pointwise for score in scores.values()])
    slopes = np.mean(densities / (table["weight"].to_numpy() @ densities), axis=1)
    assert slopes.max() < 1 + 1e-5  # no model could raise the score by taking more weight
    with pytest.raises(bp.ModelError, match="Only evidence"):
        ranking.log_bayes_factor(1, 2)
    with pytest.raises(bp.ModelError, match="same rows"):
        bp.compare([scores[0], bp.cross_validate(polynomial(X, Y, 1))], by="cv")


def test_improper_priors_compare_by_cv_without_an_evidence():
    flat, proper = (bp.models.normal_known_variance(Y, 1.2, *prior) for prior in ((), (9, 0.1)))
    ranking = bp.compare({"flat": flat, "proper": proper}, by="cv")
    assert (ranking.best, "log_evidence" in ranking.table) == ("flat", False)
    assert "not-shown" in codes(ranking, "note")


def test_a_pareto_k_that_could_not_be_estimated_calls_for_a_new_fit(monkeypatch):
    def fail(*_, **__):
        raise ValueError

    monkeypatch.setattr("bayespp._selection.cv.psis.array_stats.psislw", fail)
    result = bp.cross_validate(bp.from_idata(mean_model(), mean_draws()), random_seed=0)
    assert [item.value for item in result.diagnostics if item.code == "refitted"] == [5]
    assert result.pointwise == pytest.approx(exact_mean_scores(FIVE, np.arange(5)), abs=0.02)


def test_folds_need_some_tuning():
    with pytest.raises(bp.ModelError, match="tune"):
        bp.cross_validate(mean_model(), folds=2, options={"tune": 0})


def test_a_row_that_sways_its_group_is_left_out_with_the_effects_integrated_out():
    groups = np.arange(80) // 2
    y = np.random.default_rng(0).normal(size=120)
    y = 3 * y[80 + groups] + y[:80]
    y[0] += 5
    with pm.Model() as model:
        levels = pm.Normal("levels", 0, pm.HalfNormal("between", 5), shape=40)
        pm.Normal("y", levels[groups], 1, observed=y)
    found = bp.cross_validate(model, random_seed=0)

    # Given the sd between them, the pairs are independent and bivariate normal.
    between = np.linspace(0.5, 8, 400)[:, None]
    share, other = between**2 / (1 + between**2), y[np.arange(80) ^ 1]
    given_other = stats.norm.logpdf(y, share * other, np.sqrt(1 + share))
    alone = stats.norm.logpdf(y[::2], 0, np.sqrt(1 + between**2))
    posterior = (alone + given_other[:, 1::2]).sum(axis=1, keepdims=True) - between**2 / 50
    exact = special.logsumexp(posterior) - special.logsumexp(posterior - given_other, axis=0)
    assert found.reliable
    assert "refitted" not in codes(found)
    assert found.pointwise[:2] == pytest.approx(exact[:2], abs=0.02)
    assert found.elpd == pytest.approx(exact.sum(), abs=4 * found.mcse)


def test_the_log_of_a_mean_density_is_not_biased_by_few_draws():
    log_densities = np.random.default_rng(0).normal(-0.125, 0.5, (40_000, 30))  # of mean density 1
    assert abs(_averaged([log_densities], 30, 10)[0].mean()) < 0.002  # and else it is -0.005
