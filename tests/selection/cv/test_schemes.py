"""Groups, the future and splitters, against the conditionals of one normal distribution."""

import numpy as np
import pymc as pm
import pytest
from catalogue import X, Y
from helpers import codes
from scipy import stats
from sklearn import model_selection

import bayespp as bp

NOISE = np.random.default_rng(2).normal(size=40)
GROUP = np.array([2, 0, 1, 3] * 4)
SCORES = np.array([3.0, -1.0, 0.5, 6.0])[GROUP] + NOISE[:16]
ROWS, TIME = np.arange(16), np.linspace(0, 3, 16)
WALK = np.cumsum(0.5 * NOISE[:16]) + NOISE[20:36]
START = pm.Normal.dist(0, 3)


def given(cov, y, test, train):
    """log p(y[test] | y[train]) under a centred normal."""

    def log_density(rows):
        return stats.multivariate_normal(cov=cov[np.ix_(rows, rows)]).logpdf(y[rows])

    return log_density(np.r_[train, test]) - log_density(train)


def by_group(cov, y, groups):
    return [given(cov, y, ROWS[groups == g], ROWS[groups != g]) for g in dict.fromkeys(groups)]


def scores_of(build, **arguments):
    with pm.Model() as model:
        build()
    return bp.cross_validate(model, **{"method": "smc", "random_seed": 0} | arguments)


def grouped(count=1):
    """`count` effects in each group, on powers of time."""
    effects = pm.Normal("e", 0, 2, shape=(4, count))[GROUP] * np.vander(TIME / 3, count, True)
    pm.Normal("y", pm.Normal("mu", 0, 5) + effects.sum(axis=1), 1, observed=SCORES)


def group_cov(count=1):
    design = np.vander(TIME / 3, count, True)
    return 25 + 4 * design @ design.T * (GROUP[:, None] == GROUP) + np.eye(16)


@pytest.mark.parametrize(("count", "is_refitted"), [(1, False), (2, False), (4, True)])
def test_each_group_is_scored_jointly(count, is_refitted):
    result = scores_of(lambda: grouped(count), groups=GROUP, joint=True)
    assert result.pointwise == pytest.approx(by_group(group_cov(count), SCORES, GROUP), abs=0.12)
    assert result.rows.tolist() == [0, 1, 2, 3]
    assert ("refitted" in codes(result)) == is_refitted


def test_groups_are_scored_jointly_in_folds():
    result = scores_of(
        grouped, groups=GROUP, folds=GROUP % 2, joint=True, options={"particles": 2000}
    )
    expected = [
        given(group_cov(), SCORES, ROWS[g == GROUP], ROWS[g % 2 != GROUP % 2]) for g in GROUP[:4]
    ]
    assert result.pointwise == pytest.approx(expected, abs=0.1)


def test_the_held_out_factor_of_crossed_groups_is_the_one_integrated():
    item = ROWS // 2

    def build():
        mean = pm.Normal("e", 0, 2, shape=4)[GROUP] + pm.Normal("i", 0, 0.3, shape=8)[item]
        pm.Normal("y", mean, 1, observed=SCORES)

    cov = group_cov() - 25 + 0.09 * (item[:, None] == item)
    result = scores_of(build, groups=GROUP, joint=True)
    assert result.pointwise == pytest.approx(by_group(cov, SCORES, GROUP), abs=0.05)
    assert "refitted" not in codes(result)


def test_a_row_keeps_what_other_data_say_of_its_latent_variable():
    with pm.Model() as model:
        truth = pm.Normal("truth", 0, 3, shape=16)
        pm.Normal("x", truth, 1, observed=WALK)
        pm.Normal("y", truth, 0.1, observed=SCORES)
    result = bp.cross_validate(bp.Model(model, target="y"), method="smc", random_seed=0)
    assert result.pointwise == pytest.approx(
        stats.norm.logpdf(SCORES, 0.9 * WALK, 0.91**0.5), abs=0.01
    )


PROCESS = np.exp(-((TIME[:, None] - TIME) ** 2)) + np.eye(16)


def process():
    pm.MvNormal("y", pm.Normal("mu") * np.ones(16), PROCESS, observed=WALK)


def test_the_rows_of_one_multivariate_normal():
    cov = 1 + PROCESS
    assert scores_of(process).pointwise == pytest.approx(by_group(cov, WALK, ROWS), abs=0.03)
    joint = scores_of(process, groups=ROWS // 4, joint=True)
    assert joint.pointwise == pytest.approx(by_group(cov, WALK, ROWS // 4), abs=0.06)
    expected = [given(cov, WALK, [t], ROWS[:t]) for t in range(10, 16)]
    assert scores_of(process, future=10).pointwise == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("method", ["smc", pytest.param("nuts", marks=pytest.mark.slow)])
def test_folds_of_one_multivariate_normal(method):
    expected = [given(1 + PROCESS, WALK, [i], ROWS[i // 8 != ROWS // 8]) for i in ROWS]
    result = scores_of(process, folds=ROWS // 8, method=method)
    assert result.pointwise == pytest.approx(expected, abs=0.06)


WALK_COV = 9 + 0.25 * np.minimum.outer(ROWS, ROWS)


def test_the_future_of_a_latent_series_with_a_surprise():
    y = WALK + 7 * (ROWS == 13)

    def build():
        pm.Normal(
            "y", pm.GaussianRandomWalk("level", 0, 0.5, init_dist=START, shape=16), 1, observed=y
        )

    result = scores_of(build, future=8, horizon=2)
    expected = [given(WALK_COV + np.eye(16), y, [t, t + 1], ROWS[:t]) for t in range(8, 15)]
    assert result.pointwise == pytest.approx(expected, abs=0.12)
    assert abs(result.elpd - sum(expected)) < 4 * result.mcse < 1
    assert (result.method, result.rows[0], "refitted" in codes(result)) == ("future", 8, True)


STEPS = np.cumsum(0.5 * NOISE[:16])
SERIES = {
    "walk": lambda d: pm.GaussianRandomWalk("y", d, 0.5, init_dist=START, observed=STEPS),
    "autoregression": lambda d: pm.AR(
        "y", [d, 1], 0.5, constant=True, init_dist=START, observed=STEPS
    ),
}


@pytest.mark.parametrize("name", SERIES)
def test_an_observed_series(name):
    def build():
        SERIES[name](pm.Normal("drift"))

    cov, splitter = WALK_COV + np.outer(ROWS, ROWS), model_selection.TimeSeriesSplit(2, test_size=3)
    expected = [given(cov, STEPS, [t], ROWS[:t]) for t in range(4, 16)]
    result = scores_of(build, future=4, options={"particles": 8000})
    assert result.pointwise == pytest.approx(expected, abs=0.06)
    expected = [given(cov, STEPS, [t], train) for train, test in splitter.split(ROWS) for t in test]
    assert scores_of(build, folds=splitter).pointwise == pytest.approx(expected, abs=0.1)
    expected = [given(cov, STEPS, test, train) for train, test in splitter.split(ROWS)]
    assert scores_of(build, folds=splitter, joint=True).pointwise == pytest.approx(
        expected, abs=0.06
    )
    for folds in (None, 3, model_selection.KFold(2)):
        with pytest.raises(bp.ModelError, match="only its future"):
            scores_of(build, folds=folds)


def test_the_future_of_garch_without_parameters():
    variance, expected = 1.0, []
    for value in WALK:
        expected.append(stats.norm.logpdf(value, 0, variance**0.5))
        variance = 0.4 + 0.2 * value**2 + 0.5 * variance
    result = scores_of(lambda: pm.GARCH11("y", 0.4, 0.2, 0.5, 1.0, observed=WALK), future=3)
    assert result.pointwise == pytest.approx(expected[3:], rel=1e-6)


CLOSED_FORMS = {
    "polynomial": lambda rows: bp.models.polynomial(X[rows], Y[rows], 2, prior_sd=2),
    "normal": lambda rows: bp.models.normal_unknown_variance(Y[rows], 0, 1, 2, 2),
    "counts": lambda rows: bp.models.gamma_poisson((rows * 7) % 5, 2, 1),
    "finite": lambda rows: bp.models.hypotheses(
        "uniform", {k: stats.norm.pdf(Y[rows], k) for k in (0, 1)}
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_a_joint_score_in_closed_form_is_a_ratio_of_evidences(name):
    def evidence(rows):
        return bp.evidence(CLOSED_FORMS[name](rows)).log_evidence

    rows = np.arange(24)
    model = CLOSED_FORMS[name](rows)
    expected = [evidence(rows) - evidence(rows[rows % 3 != g]) for g in range(3)]
    assert bp.cross_validate(model, groups=rows % 3, joint=True).pointwise == pytest.approx(
        expected
    )
    expected = [evidence(rows[: t + 3]) - evidence(rows[:t]) for t in range(19, 22)]
    assert bp.cross_validate(model, future=19, horizon=3).pointwise == pytest.approx(expected)


def test_splitters():
    model = CLOSED_FORMS["polynomial"](np.arange(24))
    by_labels = bp.cross_validate(model, folds=np.arange(24) // 8)
    for folds in (model_selection.KFold(3), model_selection.KFold(3).split(X)):
        assert bp.cross_validate(model, folds=folds).pointwise == pytest.approx(by_labels.pointwise)
    by_group = bp.cross_validate(
        model, folds=model_selection.GroupKFold(3), groups=np.arange(24) // 8
    )
    assert by_group.elpd == pytest.approx(by_labels.elpd)
    result = bp.cross_validate(model, folds=model_selection.TimeSeriesSplit(2, gap=1))
    assert result.rows.tolist() == list(range(8, 24))
    first = bp.fit(CLOSED_FORMS["polynomial"](np.arange(7))).predict(X[8:16]).log_prob(Y[8:16])
    assert result.pointwise[:8] == pytest.approx(first)


def test_a_splitter_that_shuffles_gives_every_model_the_same_folds():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    splitter = model_selection.RepeatedKFold(n_splits=3, n_repeats=2)
    ranking = bp.select_polynomial(X, Y, 3, by="cv", folds=splitter, random_seed=0)
    assert np.array_equal(ranking.scores[0].rows, ranking.scores[3].rows)
    assert np.bincount(ranking.scores[0].rows).tolist() == [2] * 24
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002
