"""The mean, variance and marginals of a distribution, as graphs of its parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespp._pymc.internals import (
    BaseMixtureRV,
    Constant,
    DiracDeltaRV,
    TruncatedRV,
    change_dist_size,
    graph_inputs,
)
from bayespp._pymc.model.distributions import family_name, untruncated
from bayespp._pymc.model.expressions import Snapshot

type Moments = tuple[Any, Any]


def _student(dof: Any, location: Any, scale: Any) -> Moments:
    return location, pt.switch(dof > 2, scale**2 * dof / (dof - 2), np.inf)


def _categorical(p: Any) -> Moments:
    classes = pt.arange(p.shape[-1])
    mean = (p * classes).sum(axis=-1)
    return mean, (p * classes**2).sum(axis=-1) - mean**2


def _beta_binomial(n: Any, a: Any, b: Any) -> Moments:
    return n * a / (a + b), n * a * b * (a + b + n) / ((a + b) ** 2 * (a + b + 1))


def _weibull(shape: Any, scale: Any) -> Moments:
    mean = scale * pt.gamma(1 + 1 / shape)
    return mean, scale**2 * pt.gamma(1 + 2 / shape) - mean**2


# By the class of the operation, with the parameters in its own order.
_FORMULAS: dict[str, Callable[..., Moments]] = {
    "NormalRV": lambda mu, sd: (mu, sd**2),
    "StudentTRV": _student,
    "CauchyRV": lambda centre, scale: (centre, scale * np.inf),
    "LaplaceRV": lambda mu, b: (mu, 2 * b**2),
    "LogisticRV": lambda mu, s: (mu, (np.pi * s) ** 2 / 3),
    "GumbelRV": lambda mu, b: (mu + np.euler_gamma * b, (np.pi * b) ** 2 / 6),
    "UniformRV": lambda low, high: ((low + high) / 2, (high - low) ** 2 / 12),
    "LogNormalRV": lambda mu, s: (pt.exp(mu + s**2 / 2), pt.expm1(s**2) * pt.exp(2 * mu + s**2)),
    "HalfNormalRV": lambda low, s: (low + s * np.sqrt(2 / np.pi), s**2 * (1 - 2 / np.pi)),
    "ExponentialRV": lambda scale: (scale, scale**2),
    "GammaRV": lambda shape, scale: (shape * scale, shape * scale**2),
    "BetaRV": lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
    "WeibullBetaRV": _weibull,
    "BernoulliRV": lambda p: (p, p * (1 - p)),
    "BinomialRV": lambda n, p: (n * p, n * p * (1 - p)),
    "BetaBinomialRV": _beta_binomial,
    "PoissonRV": lambda rate: (rate, rate),
    "NegBinomialRV": lambda n, p: (n * (1 - p) / p, n * (1 - p) / p**2),
    "GeometricRV": lambda p: (1 / p, (1 - p) / p**2),
    "CategoricalRV": _categorical,
}


def _mixture(weights: Any, components: list[Any]) -> Moments | None:
    parts = [moments(component) for component in components]
    if any(part is None for part in parts):
        return None
    means, variances = (
        pt.stack(side, axis=-1) if len(side) > 1 else side[0] for side in zip(*parts, strict=True)
    )
    mean = (weights * means).sum(axis=-1)
    return mean, (weights * (variances + (means - mean[..., None]) ** 2)).sum(axis=-1)


def _without_zero(rv: Any) -> Moments | None:
    """Those of a count that is truncated at zero alone, as in a hurdle model."""
    whole, bounds = untruncated(rv), list(rv.owner.inputs[-2:])
    if not all(isinstance(x, Constant) for x in graph_inputs(bounds)):
        return None
    lower, upper = Snapshot().evaluate(bounds)
    is_count = family_name(whole.owner.op) in ("Poisson", "NegBinomial")
    if not (is_count and np.all(lower == 1) and np.all(upper == np.inf)):
        return None
    mean, variance = _FORMULAS[type(whole.owner.op).__name__](
        *whole.owner.op.dist_params(whole.owner)
    )
    kept = -pt.expm1(pm.logp(whole, 0, warn_rvs=False))
    return mean / kept, pt.maximum((variance + mean**2) / kept - (mean / kept) ** 2, 0)


def _censored_times(whole: Any, lower: Any, upper: Any) -> Moments | None:
    """Those of a Weibull time that stops at `upper`: the restricted mean survival time."""
    if type(whole.owner.op).__name__ != "WeibullBetaRV":
        return None
    shape, scale = whole.owner.op.dist_params(whole.owner)

    def moment(k: int) -> Any:
        below, above = (pt.gammainc(k / shape, (x / scale) ** shape) for x in (start, upper))
        return start**k + scale**k * pt.gamma(1 + k / shape) * (above - below)

    start = pt.maximum(lower, 0)
    return moment(1), moment(2) - moment(1) ** 2


def moments(rv: Any) -> Moments | None:
    """Both, in the shape of `rv`, or None for a distribution that has no formula here."""
    node = rv.owner
    found: Moments | None = None
    if isinstance(node.op, BaseMixtureRV) and not node.op.ndim_supp:
        found = _mixture(node.inputs[1], node.inputs[2:])
    elif isinstance(node.op, TruncatedRV):
        found = _without_zero(rv)
    elif family_name(node.op) == "Censored":
        found = _censored_times(*node.inputs)
    elif isinstance(node.op, DiracDeltaRV):
        found = node.op.dist_params(node)[0], 0.0
    elif names := [c.__name__ for c in type(node.op).__mro__ if c.__name__ in _FORMULAS]:
        found = _FORMULAS[names[0]](*(p.astype("float64") for p in node.op.dist_params(node)))
    if found is None:
        return None
    zeros = pt.zeros(rv.shape)
    return found[0] + zeros, found[1] + zeros


def _others(weights: Any) -> Any:
    return weights.sum(axis=-1, keepdims=True) - weights


def _scales(matrix: Any) -> Any:
    return pt.sqrt(pt.diagonal(matrix, axis1=-2, axis2=-1))


_MARGINALS: dict[str, Callable[..., Any]] = {
    "MultinomialRV": lambda n, p: pm.Binomial.dist(n[..., None], p),
    "DirichletMultinomialRV": lambda n, a: pm.BetaBinomial.dist(a, _others(a), n[..., None]),
    "DirichletRV": lambda a: pm.Beta.dist(a, _others(a)),
    "MvNormalRV": lambda mu, cov: pm.Normal.dist(mu, _scales(cov)),
    "MvStudentTRV": lambda nu, mu, s: pm.StudentT.dist(nu[..., None], mu=mu, sigma=_scales(s)),
}


def marginals(rv: Any) -> Any:
    """The distribution of each entry of a random vector on its own, where that is known."""
    node = rv.owner
    if not (formula := _MARGINALS.get(type(node.op).__name__)):
        return rv
    return change_dist_size(formula(*node.op.dist_params(node)), tuple(rv.shape))
