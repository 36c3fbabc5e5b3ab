"""One problem for every verb, and one way for a route to decline."""

from unittest import mock

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytest
from helpers import codes, mean_model

import bayespp as bp
from bayespp._core.runtime.metering import OutOfEvaluationsError
from bayespp._inference.engines import graph_of
from bayespp._numerics.weighed import DeclinedError, Weighed, first_to_pass
from bayespp._pymc.backend import keeping_rows, numpy_mode
from bayespp._pymc.engine import problem as problems
from bayespp._pymc.engine.optima import undetermined_scales
from bayespp._pymc.model.dependent_rows import rows_of

FOUND = Weighed("smc", {"bridge": 0.0}, 0.01, np.zeros((1, 4)), "")


def decay():
    x = np.linspace(0, 3, 20)
    y = 2 * np.exp(-x) + np.random.default_rng(0).normal(0, 0.04, 20)
    return bp.models.curve("a * exp(-k * x)", x, y, {"a": (0, 9), "k": (0, 5)}, noise_sd=0.04)


def test_the_verbs_on_a_fit_share_its_probe_and_do_not_change_each_other():
    with mock.patch.object(problems, "probe", wraps=problems.probe) as probe:
        fit = bp.fit(decay(), random_seed=0)
        first = bp.evidence(fit, "smc", random_seed=1).log_evidence
        bp.map_vs_posterior(fit, random_seed=0)
        assert bp.evidence(fit, "smc", random_seed=1).log_evidence == first
    assert probe.call_count == 1
    on_a_worker = cloudpickle.loads(cloudpickle.dumps(fit))
    assert bp.evidence(on_a_worker, "smc", random_seed=1).log_evidence == first


def test_a_fold_lacks_its_rows_with_a_jacobian_and_without():
    graph, kept = graph_of(mean_model(y=np.array([0.0, 1, 50]))), np.array([True, True, False])
    problem = problems.Problem(graph, np.random.default_rng(0))
    fold = problem.keeping(rows_of(graph, in_order=False), kept).graph
    alone, x = graph_of(mean_model(y=np.array([0.0, 1]))), np.array([[0.3]])
    for jacobian in (True, False):
        with keeping_rows(kept):
            ours = fold.density(jacobian=jacobian).value(x)
        assert ours == pytest.approx(alone.density(jacobian=jacobian).value(x))


def test_a_failed_factorisation_declines():
    routes = [("first", lambda: np.linalg.cholesky(-np.eye(2))), ("second", lambda: FOUND)]
    assert "could not be factorised" in first_to_pass(routes).declined["first"]


def test_a_doubtful_result_stands_once_the_evaluations_run_out():
    spent = "second", mock.Mock(side_effect=OutOfEvaluationsError)
    doubtful = "first", mock.Mock(side_effect=DeclinedError("why", FOUND))
    assert first_to_pass([doubtful, spent]) is FOUND
    with pytest.raises(OutOfEvaluationsError):
        first_to_pass([spent])


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_a_search_that_fails_leaves_the_draws_in_doubt():
    idata = bp.fit(mean_model(), "smc", random_seed=0).idata
    with mock.patch("bayespp._pymc.engine.posterior_check.heaviest_rival", side_effect=KeyError):
        assert "unsearched" in codes(bp.from_idata(mean_model(), idata), "doubt")


def test_the_map_says_how_far_below_it_find_map_stopped():
    with pm.Model() as model:
        pm.NormalMixture("a", w=[0.2, 0.8], mu=[0, 6], sigma=0.5, initval=0.3)
    fit = bp.fit(model, "map", random_seed=0)
    (found,) = (item for item in fit.diagnostics if item.code == "find-map-stopped")
    assert (fit.point["a"], found.value) == pytest.approx((6, np.log(4)), abs=1e-3)
    assert "lower peak" in found.message
    assert "find-map-stopped" not in codes(bp.fit(mean_model(), "map", random_seed=0))


def test_find_map_does_not_run_on_pytensors_own_slow_operations():
    y = np.random.default_rng(0).gamma(3, size=500)
    with pm.Model() as model:
        pm.Gamma("y", pm.HalfNormal("shape", 5), 1, observed=y)
    start = model.initial_point()
    with pytensor.config.change_flags(cxx=""):
        ours = model.compile_dlogp(mode=numpy_mode())
        theirs = model.compile_dlogp(mode="FAST_COMPILE")(start)
    with mock.patch("pytensor.tensor.elemwise.Elemwise.perform", side_effect=AssertionError):
        assert ours(start) == pytest.approx(theirs)


def test_a_scale_is_undetermined_only_where_the_likelihood_sees_no_more_of_it():
    y = np.random.default_rng(0).normal(size=(3, 4))
    with pm.Model() as model:
        between, noise = pm.HalfNormal("between"), pm.HalfNormal("noise")
        rows, columns = pm.Normal("rows", shape=(3, 1)), pm.Normal("columns", shape=4)
        pm.Normal("y", between * rows + noise * columns, noise, observed=y)
    problem = problems.Problem(graph_of(model), rng := np.random.default_rng(0))
    assert undetermined_scales(problem, rng.normal(size=(9, 2))) == ["between"]


def test_the_peak_of_a_fold_has_the_height_of_its_calibrated_density():
    y = np.random.default_rng(0).poisson(0.2, 80)
    with pm.Model() as model:
        field = pm.Normal("steps", 0, 1.5, shape=81)
        pm.Poisson("y", pm.math.exp(field[1:] + field[:-1] - 3), observed=y)
    whole = problems.Problem(graph := graph_of(model), np.random.default_rng(0))
    fold = whole.keeping(rows_of(graph, in_order=False), np.arange(80) % 10 > 0)
    with keeping_rows(fold.kept):
        remainder = fold.remainder(next(fold.reductions()))
        (peak,) = remainder.modality.peaks
        height = remainder.reduced.collapsed.terms.height(peak.point[:, None])
    assert peak.height == pytest.approx(height[0])
