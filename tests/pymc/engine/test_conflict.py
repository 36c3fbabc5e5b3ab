"""Priors that conflict with the data: every verb finds the far mode, or says that it has not."""

import numpy as np
import pymc as pm
import pytest
from helpers import as_idata, assert_right, codes
from problems import PROBLEMS, conflict
from problems.generated import generate

import bayespp as bp

# Generated problems on which particles easily leave a part of the mass unvisited.
THIN_RIDGE, SMALL_FUNNEL, RARE_INTEGER = 100_079, 100_360, 100_133
SWOLLEN_SCALES = 200_097, 300_090, 800_162
LONE_VISITOR = 311_175
SECOND_CHANGE_POINT, PURE_GROUPS = 700_218, 700_164


@pytest.mark.parametrize(
    ("name", "variable", "mode"),
    [("unscaled line", "b", [28, 1]), ("every row an outlier", "mu", 60)],
)
def test_smc_and_the_map_find_the_far_mode_and_the_note_names_its_variable(name, variable, mode):
    model = PROBLEMS[name]()[0]
    posterior, point = (bp.fit(model, method, random_seed=1) for method in ("smc", "map"))
    assert posterior.mean[variable] == pytest.approx(mode, abs=0.3)
    assert point.point[variable] == pytest.approx(mode, abs=0.3)
    (found,) = (item for item in posterior.diagnostics if item.code == "prior-conflict")
    assert f"of {variable!r} lies" in found.message


def test_draws_are_shared_between_rival_modes_by_their_mass():
    draws = bp.fit(conflict.rival_tails()[0], "smc", random_seed=1).idata.posterior["mu"].values
    assert np.mean(draws < -1.5e4) == pytest.approx(0.5 / 2.5, abs=0.03)


@pytest.mark.slow
def test_nuts_in_a_negligible_mode_is_doubted_and_so_is_all_that_follows():
    model = conflict.unscaled_line()[0]
    with pytest.warns(bp.InferenceWarning, match="missed-mass"):
        fit = bp.fit(model, "nuts", random_seed=1, options={"initvals": {"sigma": 22}})
    assert not fit.predict().reliable
    with pytest.warns(bp.InferenceWarning, match="missed-mass"):
        assert not bp.from_idata(model, fit.idata).reliable


def test_a_trace_that_takes_every_row_for_an_outlier_is_doubted():
    draws = as_idata(mu=np.random.default_rng(0).standard_t(3, (4, 1000)))
    with pytest.warns(bp.InferenceWarning, match="missed-mass.*'mu'"):
        bp.from_idata(conflict.every_row_an_outlier()[0], draws)


def test_a_small_scale_under_a_vague_prior_is_no_conflict():
    y = np.random.default_rng(0).normal(0, 1e-4, 30)
    with pm.Model() as model:
        pm.Normal("y", 0, pm.HalfNormal("sigma", 100), observed=y)
        pm.Normal("z", 0, tau=pm.Gamma("tau", 0.001, 0.001), observed=1e4 * y)
    assert "prior-conflict" not in codes(bp.fit(model, "smc", random_seed=1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        *range(1000, 1012),
        THIN_RIDGE,
        SMALL_FUNNEL,
        RARE_INTEGER,
        LONE_VISITOR,
        *SWOLLEN_SCALES,
        SECOND_CHANGE_POINT,
        PURE_GROUPS,
    ],
)
def test_generated_problems(seed):
    problem = generate(seed)
    result = bp.evidence(problem.model, random_seed=seed)
    assert_right(result, problem.log_evidence)
    assert problem.regime != "model" or "prior-conflict" not in codes(result)


@pytest.mark.slow
def test_a_mode_that_few_ancestors_reached_has_time_to_spread():
    problem = generate(3_000_012)  # on this seed, its particles lie in clumps after tempering
    assert_right(bp.evidence(problem.model, random_seed=3_000_012), problem.log_evidence)
