"""The quickest route for a graph that is a generalised linear mixed model: through its matrices."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices, Varying
from bayespp._numerics.glm.density import Latent
from bayespp._numerics.glm.importance import MOST_THETA, weigh
from bayespp._numerics.glm.kernels import Binomial, Poisson
from bayespp._numerics.sparse.cholesky import TooDenseError
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.request import Request
from bayespp._pymc.model.distributions import family_name
from bayespp._pymc.structure.mixed_model import (
    GraphPredictor,
    ModelColumns,
    is_normal,
    read_columns,
    read_response,
)

# Priors with one peak. A mixture could hide a second mode of theta.
_OF_SCALES = (
    *("Exponential", "Gamma", "HalfCauchy", "HalfNormal", "HalfStudentT", "InvGamma"),
    *("LogNormal", "TruncatedNormal", "Uniform", "WeibullBeta"),
)
_OF_CORRELATIONS = ("_LKJCholeskyCov",)
_PRIOR_DRAWS, _PROBED, _CHECKED = 4000, 12, 8
_LEAST_LOG, _MOST_WIDTH = -9.0, 2.0
_POWERS = np.array([1, 0.5, -0.5, -1])  # of a variable that give a scale: an sd, a variance, ...
_SAME = 1e-4  # nats


class _GraphPrior:
    """A `ThetaPrior`. An element is exp(power * value), or the value itself where power is 0."""

    def __init__(self, outer: Integral, powers: Array, rng: np.random.Generator) -> None:
        self.outer, self.order = outer, np.argsort(powers == 0, kind="stable")
        self.scales = int(np.count_nonzero(powers))
        self.powers = powers[self.order[: self.scales], None]
        draws = self.draw(rng, _PRIOR_DRAWS)
        # On the scale of a link, effects are seldom wider than this, however vague their prior.
        widths = np.quantile(np.abs(draws), 0.68, axis=1)
        least = np.quantile(np.abs(draws), 0.02, axis=1).clip(None, 1e3)
        self.widths = np.maximum(np.minimum(widths, _MOST_WIDTH), least)
        self.limits = np.quantile(draws[: self.scales], [0.0005, 0.9995], axis=1)

    def values(self, theta: Array) -> Array:
        logs = np.log(theta[: self.scales]) / self.powers
        return np.vstack([logs, theta[self.scales :]])[np.argsort(self.order)]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        theta = self.outer.draw(rng, count)[self.order]
        theta[: self.scales] = np.exp(self.powers * theta[: self.scales]).clip(1e-150, 1e150)
        return theta

    def log_density(self, theta: Array) -> Array:
        log_jacobian = np.log(np.abs(self.powers) * theta[: self.scales]).sum(axis=0)
        return self.outer.density.value(self.values(theta)) - log_jacobian


def _loadings(
    predictor: GraphPredictor, columns: ModelColumns, rng: np.random.Generator
) -> Callable[[Array], Array]:
    """One value of the predictor, at normals that are random but fixed, gives all the loadings."""
    u, width = np.zeros((len(columns.order), 1)), columns.fixed.shape[1]
    u[columns.order[width:], 0] = free = rng.uniform(1, 2, len(u) - width)
    by_kind = np.eye(columns.kinds.max() + 1)[columns.kinds] * free[columns.normals, None]
    inverse = np.linalg.pinv(columns.varying @ by_kind)
    return lambda values: inverse @ (predictor(values, u) - columns.offset[:, None])


def _power(loadings: Callable[[Array], Array], centre: Array, row: int) -> float:
    """The power of exp(value) that the loadings follow as they vanish, or else 0.

    They must also grow steadily, so that two values cannot give the same effects.
    """
    values = np.tile(centre[:, None], 25)
    values[row] = np.linspace(_LEAST_LOG, -_LEAST_LOG, 25)
    steps = np.diff(loadings(values), axis=1)
    lengths = np.linalg.norm(steps, axis=0)
    slope = np.log(lengths[1] / lengths[0]) / (values[row, 1] - values[row, 0])
    matches = np.abs(_POWERS - slope) < 0.05
    is_steady = (steps[:, 0] @ steps >= 0).all()
    return float(_POWERS[matches][0]) if matches.any() and is_steady else 0.0


def read_matrices(integral: Integral, rng: np.random.Generator) -> Matrices[Array] | None:
    """None if the model is of another kind. The `variables` are the model's own points."""
    graph, known = integral.graph, (*_OF_SCALES, *_OF_CORRELATIONS)
    others = [p for p in graph.layout.parameters if not is_normal(p)]
    if (
        len(integral.drawable) < len(graph.layout.parameters)
        or sum(p.start.size for p in others) > MOST_THETA
        or any(family_name(p.rv.owner.op) not in known for p in others)
        or any(graph.parents([p.name]) != [p] for p in others)
        or (response := read_response(graph)) is None
        or not (predictor := GraphPredictor(graph, response)).is_linear
    ):
        return None
    layout = predictor.split.outer
    probed = layout.start[:, None] + rng.uniform(-1, 1, (layout.dimension, _PROBED))
    try:
        columns = read_columns(predictor, probed if others else probed[:, :2])
    except TooDenseError:  # effects that nearly all share rows are no groups
        return None
    if columns is None:
        return None
    varying, prior = None, None
    if others or len(columns.kinds):
        if not (others and len(columns.kinds)):
            return None
        loadings = _loadings(predictor, columns, rng)
        powers = np.array([_power(loadings, probed[:, 0], j) for j in range(layout.dimension)])
        free = layout.rows(p for p in others if family_name(p.rv.owner.op) in _OF_CORRELATIONS)
        if not np.isin(np.flatnonzero(powers == 0), free).all() or not powers.any():
            return None
        own = prior = _GraphPrior(
            Integral(graph, layout, [p.name for p in others], others), powers, rng
        )
        varying = Varying(
            columns.varying, columns.normals, columns.kinds, lambda x: loadings(own.values(x)), own
        )

    def points(theta: Array, u: Array) -> Array:
        return predictor.points(prior.values(theta) if prior else theta, u[columns.order.argsort()])

    y, trials = response.y, response.trials
    kernel = Poisson(y) if trials is None else Binomial(y, trials)
    return Matrices(kernel, columns.offset, columns.fixed, varying, points)


def by_matrices(matrices: Matrices[Array], integral: Integral, request: Request) -> Weighed:
    """The graph has the last word on what was read."""
    found = weigh(matrices, request.rng, request.tolerance, request.draws, request.report)
    points = matrices.variables(*matrices.split(found.points))
    every, latent = request.draws // _CHECKED, Latent(matrices)
    theta, u = matrices.split(found.points[:, ::every])
    loadings = latent.loadings(theta)
    ours = latent.log_likelihood(latent.predictor(loadings, u), loadings)
    term = integral.density.names.index(integral.graph.observed[0].name)
    if not (np.abs(ours - integral.density.each(points[:, ::every])[term]) < _SAME).all():
        raise DeclinedError("the matrices that were read do not give the model's likelihood")
    return replace(found, points=points)
