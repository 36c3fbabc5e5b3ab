import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from bayespp._core.model import as_model
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.structure.degree import degrees
from bayespp._pymc.structure.search import StructureSearch

RNG = np.random.default_rng(0)
GROUP, OTHER, X = np.arange(240) % 40, RNG.integers(45, size=240), RNG.normal(size=240)
COUNTS = RNG.poisson(2, 240)


def effects(name="u", count=40, prior=pm.Normal):
    return prior(name, 0, pm.HalfNormal(f"sd_{name}"), shape=count)


def correlated():
    chol = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.HalfNormal.dist(shape=2))[0]
    line = pm.MvNormal("line", pm.Normal("b", shape=2), chol=chol, shape=(40, 2))
    return line[GROUP, 0] + line[GROUP, 1] * X


def normal(mean):
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=X)


def poisson(log_rate):
    pm.Poisson("y", pt.exp(log_rate), observed=COUNTS)


MODELS = {
    "correlated slopes": (lambda: normal(correlated()), "gaussian", {"b", "line"}),
    "a normal log scale": (
        lambda: normal((pt.exp(pm.Normal("s")) * pm.Normal("z", shape=40))[GROUP] + pm.Flat("a")),
        "gaussian",
        {"z", "a"},
    ),
    "sum to zero": (
        lambda: normal(pm.ZeroSumNormal("u", pm.HalfNormal("sd"), shape=40)[GROUP]),
        "gaussian",
        {"u"},
    ),
    "random walk": (
        lambda: normal(
            pm.GaussianRandomWalk(
                "u", 0, pm.HalfNormal("sd"), init_dist=pm.Normal.dist(), steps=239
            )
        ),
        "gaussian",
        {"u"},
    ),
    "heavy-tailed effects": (lambda: normal(effects(prior=pm.Cauchy)[GROUP]), "quadrature", {"u"}),
    "counts with slopes": (lambda: poisson(correlated()), "quadrature", {"line"}),
    "two variables in a group": (
        lambda: poisson(effects()[GROUP] + effects("v")[GROUP] * X),
        "quadrature",
        {"u", "v"},
    ),
    "classes": (
        lambda: normal(pm.Normal("m", shape=3)[pm.Categorical("z", [0.2, 0.3, 0.5], shape=240)]),
        "enumeration",
        {"z"},
    ),
    "crossed counts": (
        lambda: poisson(pm.Normal("a") + effects()[GROUP] + effects("v", 45)[OTHER]),
        "field",
        {"a", "u", "v"},
    ),
    "a chain with outliers": (
        lambda: pm.StudentT("y", 3, mu=pm.Normal("z", shape=240).cumsum(), observed=X),
        None,
        None,
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_structure_that_is_found(name):
    build, kind, variables = MODELS[name]
    with pm.Model() as model:
        build()
    graph = ModelGraph(as_model(model))
    search = StructureSearch(graph, graph.density(), np.random.default_rng(0))
    with np.errstate(all="ignore"):
        found = next(search.structures(), None)
    assert (found and found.kind) == kind
    assert (found and {p.name for p in found.split.inner.parameters}) == variables


def test_degrees():
    u, s = pt.vector(shape=(3,)), pt.scalar()
    expected = {
        pt.exp(s) * u.shape[0]: 0,
        pt.linalg.solve(s * np.eye(3), u[::-1].cumsum() / s): 1,
        pt.switch(s > 0, u @ u, -np.inf): 2,
        pt.sqr(u) * u.sum(): 3,
        pt.switch(u > 0, u, 0): np.inf,
        s / u: np.inf,
        u.prod(): np.inf,
        u.max(): np.inf,
    }
    assert degrees(list(expected), {u: 1}) == list(expected.values())
