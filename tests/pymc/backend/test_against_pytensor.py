"""The batched evaluator, against PyTensor's own evaluation one point at a time."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from helpers import assert_right, codes
from problems import PROBLEMS
from problems.integrals import log_integral
from pytensor.compile.mode import Mode
from pytensor.scan.utils import until
from scipy import sparse, stats

import bayespp as bp
from bayespp._core.model import as_model
from bayespp._pymc.backend import BatchedFunction, Stream
from bayespp._pymc.backend.arithmetic import _FUNCTIONS
from bayespp._pymc.model.graph import ModelGraph

MATRIX = np.arange(9.0).reshape(3, 3) / 7


SPARSE = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(MATRIX))


def covariance(x):
    return pt.outer(x, x) + np.eye(3)


def two_lags(x):
    start = {"initial": x[:2], "taps": [-2, -1]}
    return pytensor.scan(
        lambda t, a, b: pt.sin(a * t) + b, [np.arange(4.0)], [start], return_updates=False
    )


def until_large(x):
    def step(a):
        return 1.5 * a + 1, until(a > 9)

    return pytensor.scan(step, outputs_info=[x[0] ** 2], n_steps=30, return_updates=False)[-1]


EXPRESSIONS = {
    "small integers": lambda x: (
        pt.log((x > 0).astype("int8") + 2) + ((x > 0) + (x > 1).astype("int8"))
    ),
    "softmax": lambda x: pt.special.softmax(x) + pt.logsumexp(x) + pt.log1mexp(-pt.softplus(x)),
    "clips": lambda x: pt.clip(x, 0, x) + pt.clip(x, x, 0.5) + pt.clip(x, -0.5, 0.5),
    "extremes": lambda x: pt.stack([(x - 9).max(), (x + 9).min(), pt.max(x - 9, initial=-np.inf)]),
    "far in the tail": lambda x: pt.logsumexp(x - 2000) + pt.special.log_softmax(x - 2000),
    "products": lambda x: (MATRIX @ x) @ MATRIX @ covariance(x),
    "stacked products": lambda x: np.stack([MATRIX, MATRIX.T]) @ covariance(x),
    "fixed indices": lambda x: covariance(x)[[0, 2, 2], ::-1].T.reshape((-1,)).cumsum(),
    "index by point": lambda x: (
        covariance(x)[(x > 0).astype(int)] + pt.as_tensor(MATRIX)[(x[0] > 0) * 1]
    ),
    "updates": lambda x: pt.inc_subtensor(pt.zeros(4)[[1, 1, -1]], x)[1:].set(x**3),
    "joins": lambda x: pt.concatenate([pt.sort(x), [1.0], pt.repeat(x, 2), pt.diag(covariance(x))]),
    "solves": lambda x: pt.linalg.solve(covariance(x), x) + pt.linalg.inv(covariance(x))[0],
    "cholesky": lambda x: pm.logp(pm.MvNormal.dist(x, covariance(x)), MATRIX),
    "determinant": lambda x: pt.linalg.det(covariance(x)),
    "eigenvalues": lambda x: pt.linalg.eigh(covariance(x) + np.diag([0.0, 1, 3]))[0],
    "no rule": lambda x: pt.linalg.expm(covariance(x) / 9),
    "product": lambda x: pt.prod(x * [1, 0, 1] + [0, 0, 1]) + pt.prod(covariance(x), axis=0),
    "series": lambda x: pt.gammainc(pt.exp(x), 1.3) + pt.betainc(pt.exp(x), 2.0, 0.4),
    "interpolation": lambda x: pt.interp(x, [-1.0, 0, 0.5, 2], [3.0, 1, 2, 0]),
    "columns by point": lambda x: (
        covariance(x)[:, (x > 0).astype(int)] * pt.constant(MATRIX)[:, (x[0] > 0) * 2]
    ),
    "fixed sparse": lambda x: pytensor.sparse.structured_dot(SPARSE, x[:, None]) + x @ SPARSE,
    "loop": two_lags,
    "ragged": lambda x: x[x > 0].sum() + x[: (x > 0).sum()].sum(),
    "stopping rule": until_large,
    "branches of two shapes": lambda x: pytensor.ifelse(
        x[0] > 0, x[x.shape[0] - 1 :], x[x.shape[0] - 3 :]
    ).sum(),
    "short index": lambda x: pt.tile(x, 100)[np.array([1, -1, 127], "int8")],
    "sparse": lambda x: pytensor.sparse.structured_dot(SPARSE * x[0], x[:, None]),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_values_and_gradients(name):
    x = pt.tensor(shape=(3,))
    value = EXPRESSIONS[name](x)
    outputs = [value, pt.grad(pt.sin(value).sum(), x, disconnected_inputs="ignore")]
    points = np.random.default_rng(0).normal(size=(3, 6))
    function = BatchedFunction([x], outputs)
    with pytensor.config.change_flags(cxx="", mode=Mode("py", "fast_compile")):
        reference = pytensor.function([x], outputs)
        expected = zip(*(reference(point) for point in points.T), strict=True)
        for ours, theirs in zip(function(points), expected, strict=True):
            np.testing.assert_allclose(ours, np.stack(theirs, axis=-1), rtol=1e-6, atol=1e-10)
    assert bool(function.looped) == (name in ("no rule", "ragged", "stopping rule", "sparse"))
    assert not function.fell_back


@pytest.mark.parametrize("name", ["lkj", "mixture of 3", "ordered", "censored", "latent classes"])
def test_the_density_is_pymcs(name):
    model = PROBLEMS[name]()[0]
    graph = ModelGraph(as_model(model))
    layout = graph.layout
    x = layout.start[:, None] + np.random.default_rng(0).uniform(-0.9, 0.9, (layout.dimension, 4))
    with pytensor.config.change_flags(cxx="", mode=Mode("py", "fast_compile")):
        logp = model.compile_logp()
        blocks = dict(zip((v.name for v in layout.values), layout.unpack(x), strict=True))
        expected = [logp({key: block[..., i] for key, block in blocks.items()}) for i in range(4)]
    assert graph.density().value(x) == pytest.approx(np.array(expected))


def test_chunks_give_the_same_answer_as_one_piece():
    x = pt.dscalar()
    function = BatchedFunction([x], [pt.cos(x * np.arange(3000.0)).sum()])
    points = np.linspace(0, 1, 150)
    assert function(points)[0] == pytest.approx(function.at_once(points)[0])


@pytest.mark.slow
@pytest.mark.parametrize("fault", [lambda x: np.sin(x) + 0.1, lambda x: np.sin(x[..., :1]), None])
def test_a_faulty_rule_is_caught_and_pytensor_takes_over(fault, monkeypatch):
    with pm.Model() as model:
        pm.Normal("y", pt.sin(pm.Normal("a")), 0.3, observed=0.5)
    monkeypatch.setitem(_FUNCTIONS, pytensor.scalar.Sin, fault or (lambda x: x[9, 9]))
    result = bp.evidence(model, random_seed=1, options={"particles": 200})
    exact = log_integral(
        lambda a: stats.norm.logpdf(a) + stats.norm.logpdf(0.5, np.sin(a), 0.3), -9, 9
    )
    assert_right(result, exact)
    assert "not-batched" in codes(result)


def test_a_fault_in_the_posterior_alone_is_caught(monkeypatch):
    with pm.Model() as model:
        a = pm.Normal("a")
        pm.Normal("y", pt.sinh(a) + pt.exp(-900 - a**2), 0.1, observed=20)  # which underflows
    monkeypatch.setitem(
        _FUNCTIONS, pytensor.scalar.Sinh, lambda x: np.sinh(x) * np.where(x > 3, 2, 1)
    )
    density = ModelGraph(as_model(model)).density()
    assert density.holds_at(np.array([[-1.0, 0, 1]]))
    assert not density.holds_at(np.array([[3.5, 3.6, 3.7]]))


def test_a_truncated_gradient_is_not_used():
    def fit(steps_back):
        with pm.Model() as model:
            start, rate = pt.constant(0.0, dtype="float64"), pm.Uniform("rate")
            sums = pytensor.scan(
                lambda total, rate: 1 + rate * total,
                None,
                [start],
                [rate],
                6,
                steps_back,
                return_updates=False,
            )
            pm.Normal("y", sums[-1], 0.1, observed=2.0)
        return bp.fit(model, "ml", random_seed=1).point["rate"]

    assert np.sum(fit(1) ** np.arange(6)) == pytest.approx(2)


def test_a_singular_covariance_spoils_only_its_own_draw():
    r = pt.dscalar()
    function = BatchedFunction([r], [pm.MvNormal.dist(np.zeros(2), r + (1 - r) * np.eye(2))])
    (draws,) = function(np.array([0.5, 1, 0]), stream=Stream(np.random.default_rng(0), 3))
    assert np.isnan(draws).all(axis=0).tolist() == [False, True, False]
