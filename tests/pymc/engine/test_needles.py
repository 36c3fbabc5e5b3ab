"""Likelihoods with very many peaks, in every verb."""

from functools import cache

import numpy as np
import pymc as pm
import pytest
from helpers import as_idata, assert_right, codes, mean_model, wave
from problems import hard
from problems.generated.needles import needle
from problems.smooth import sine

import bayespp as bp
from bayespp._core.runtime.progress import SILENT
from bayespp._inference.engines import graph_of
from bayespp._numerics.weighed import Weighed
from bayespp._pymc.engine.labellings import with_twins
from bayespp._pymc.engine.problem import Problem

pytestmark = pytest.mark.slow


@cache
def solved():
    return bp.evidence(wave()[0], random_seed=1)


def test_the_evidence_lists_and_draws_the_mode_that_it_found():
    assert_right(result := solved(), wave()[1])
    (mode, *_), (whole, _) = result.modes, bp.plots.modes(result).axes
    assert mode["share"] > 0.99
    assert mode["mean"]["frequency"] == pytest.approx(7, abs=3 * mode["sd"]["frequency"])
    assert whole.get_xlim() == pytest.approx((0, 60), abs=0.1)
    assert "Leading modes" in str(result)
    with pytest.raises(bp.ModelError, match="many peaks"):
        bp.plots.modes(bp.evidence(mean_model()))


def test_smc_gives_way_if_it_misses_the_peak():
    model, exact = wave(top=3000)
    assert_right(result := bp.evidence(model, "smc", random_seed=1), exact)
    assert result.method == "smc" or result.declined["smc"]


@pytest.mark.parametrize("method", ["ml", "map", "laplace"])
def test_a_point_estimate_is_on_the_best_peak(method):
    fit = bp.fit(wave()[0], method, random_seed=1)
    assert fit.point["frequency"] == pytest.approx(7, abs=0.01)


def test_only_draws_on_a_minor_peak_are_doubted():
    draws = solved().fit.idata.posterior
    rng, model = np.random.default_rng(0), wave()[0]
    own = {name: rng.permutation(draws[name].values.ravel()) for name in ("frequency", "size")}
    assert bp.from_idata(model, as_idata(**{k: x.reshape(4, -1) for k, x in own.items()})).reliable
    with pytest.warns(bp.InferenceWarning):
        fit = bp.fit(model, "nuts", random_seed=1, options={"draws": 200, "tune": 200})
    assert "missed-mass" in codes(fit, "doubt")
    assert "many peaks along 'frequency'" in str(fit)


# Between them: counts, heavy tails, a phase, twins, no signal, and parts with unlike priors.
@pytest.mark.parametrize("seed", [6, 9, 12, 29, 34])
def test_generated_needles(seed):
    problem = needle(seed)
    assert_right(bp.evidence(problem.model, random_seed=0), problem.log_evidence)


def test_twins_are_counted_and_shown_in_one_labelling():
    t = np.random.default_rng(0).uniform(0, 50, 30)
    y = np.sin(2 * t) + np.sin(5 * t)

    def waves(low_and_high, bonus=0, seed=1):
        with pm.Model() as model:
            mean = sum(pm.math.sin(pm.Uniform(k, *ends) * t) for k, ends in low_and_high.items())
            pm.Normal("y", mean, 0.2, observed=y)
            if bonus:
                pm.Potential("bonus", bonus * (abs(model["a"] - 2) < 0.02))
        roles = {"bonus": "likelihood"} if bonus else None
        return bp.evidence(bp.Model(model, potentials=roles), random_seed=seed)

    twins, near = waves({"a": (0, 20), "b": (0, 20)}), waves({"a": (1.98, 2.02), "b": (4.98, 5.02)})
    assert_right(twins, near.log_evidence + np.log(2 * (0.04 / 20) ** 2))
    assert [twins.fit.mean["a"], twins.fit.mean["b"]] == pytest.approx([2, 5], abs=0.01)
    assert [item.value for item in twins.diagnostics if item.code == "labellings"] == [2]
    for seed in range(4):
        unlike = waves({"a": (0, 20), "b": (0, 20)}, 2, seed)  # only on the peak do they differ
        assert_right(unlike, near.log_evidence + np.log((1 + np.e**2) * (0.04 / 20) ** 2))


def clusters():
    with pm.Model() as model:
        shares, centres = pm.Dirichlet("shares", np.ones(2)), pm.Normal("centres", 0, 5, shape=2)
        pm.NormalMixture("y", shares, centres, 1, observed=np.repeat([-4.0, 4.0], [10, 30]))
    return model


def test_clusters_are_shown_in_one_labelling_which_no_other_verb_takes_for_the_whole():
    fit = (result := bp.evidence(clusters(), random_seed=1)).fit
    assert sorted(fit.mean["shares"]) == pytest.approx([11 / 42, 31 / 42], abs=0.02)
    assert "the draws show one" in str(result)
    assert "meaningless" in str(bp.fit(clusters(), "smc", random_seed=1))
    first_is_higher = bp.hypothesis(fit, "centres[0] > centres[1]", tolerance=0.1, random_seed=1)
    assert first_is_higher.posterior == pytest.approx(0.5, abs=0.1)
    assert bp.evidence(fit, random_seed=2).log_evidence == pytest.approx(
        result.log_evidence, abs=0.05
    )


def test_a_run_that_lacks_a_labelling_is_doubted():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") * pm.Normal("b") ** 3, 0.1, observed=[2.0])
        pm.Normal("z", model["a"] ** 2, 0.1, observed=[2.0])
    rng = np.random.default_rng(0)
    points = rng.normal([[1.41], [1.12]], 0.02, (2, 400))
    run, integral = (
        Weighed("smc", {"bridge": 0}, 0.01, points, ""),
        Problem(graph_of(model), rng).integral,
    )
    (doubt,) = with_twins(integral, run, rng, one_labelling=True).doubts
    assert "missed 1 of 2 labellings" in doubt.message


def test_groups_with_the_same_data_are_no_twins():
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("level", shape=2), 1, observed=[0.5, 0.5])
    assert "labellings" not in codes(bp.evidence(model, "smc", random_seed=1))


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize(("dimension", "teeth"), [(1, 30), (2, 8), (1, 400)])
def test_equal_peaks_are_all_counted_or_doubted(monkeypatch, dimension, teeth):
    monkeypatch.setattr("bayespp._pymc.engine.scan._MANY_PEAKS", 0)  # no help from SMC
    model, exact = hard.comb(dimension, teeth)
    if (result := bp.evidence(model, random_seed=1)).reliable or teeth < 100:
        assert_right(result, exact)
    else:
        assert "unsearched" in codes(result)


def test_a_grid_that_cannot_be_afforded_is_a_doubt(monkeypatch):
    monkeypatch.setattr("bayespp._numerics.scan.survey._MOST_NODES", 2000)
    with pytest.warns(bp.InferenceWarning, match="'frequency'.*too many to scan.*narrower"):
        assert not bp.evidence(wave()[0], random_seed=1).reliable


@pytest.mark.parametrize("model", [sine(5)[0], hard.needle()[0], mean_model()])
def test_a_smooth_likelihood_is_not_scanned(model):
    graph = graph_of(model)
    with np.errstate(all="ignore"):
        assert not Problem(graph, np.random.default_rng(0)).scan(
            graph.layout.start[:, None], SILENT
        )


def test_a_peak_far_out_in_the_tail_of_the_prior():
    problem = needle(10_014)  # 6% of its mass lies where the prior has two millionths
    for seed in (1, 3):
        assert_right(bp.evidence(problem.model, random_seed=seed), problem.log_evidence)
