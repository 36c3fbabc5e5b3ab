"""What is known of PyMC's distributions: which are normalised, discrete, or have point masses."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.internals import (
    CensoredRV,
    Constant,
    CustomDistRV,
    CustomSymbolicDistRV,
    DiracDeltaRV,
    Elemwise,
    HurdleRV,
    IntervalTransform,
    LogOddsTransform,
    LogTransform,
    RandomType,
    RandomVariable,
    SymbolicRandomVariable,
    TruncatedRV,
    ancestors,
    default_transform,
    graph_inputs,
    multivariate,
    scalar,
)
from bayespp._pymc.model.expressions import Snapshot, is_integer

# By the class of the operation. A test integrates each one's density, and compares it with its
# draws. Whatever is not listed has its constant estimated, unless `missing_log_constant` knows it.
# CAR is left out because its draws do not follow its density.
NORMALISED = frozenset(
    """
    AsymmetricLaplace AutoRegressive Bernoulli Beta BetaBinomial Binomial Categorical Cauchy
    Censored DiracDelta Dirichlet DirichletMultinomial DiscreteUniform DiscreteWeibull EulerMaruyama
    ExGaussian Exponential GARCH11 Gamma Geometric Gumbel HalfCauchy HalfNormal HalfStudentT
    HyperGeometric Interpolated InvGamma KroneckerNormal Kumaraswamy LKJCorr Laplace LogNormal
    LogUniform Logistic MatrixNormal Mixture Moyal Multinomial MvNormal MvStudentT NegBinomial
    Normal Pareto Poisson RandomWalk Rice SkewNormal SkewStudentT StickBreakingWeights StudentT
    Triangular Truncated TruncatedNormal Uniform VonMises Wald WeibullBeta Wishart ZeroSumNormal
    _Hurdle _LKJCholeskyCov
    """.split()  # noqa: SIM905
)


def family_name(op: Any) -> str:
    return type(op).__name__.removesuffix("RV")


def untruncated(rv: Any) -> Any:
    return rv.owner.op.base_rv_op.make_node(*rv.owner.inputs[:-2]).default_output()


def components(rv: Any, others: Sequence[Any] = ()) -> list[Any]:
    """The distributions that this one is built from, itself included, short of the `others`."""
    found = []
    for part in set(ancestors([rv], blockers=others)).difference(others):
        op = part.owner and part.owner.op
        if isinstance(op, RandomVariable | SymbolicRandomVariable):
            if not isinstance(part.type, RandomType):
                found.append(part)
            if isinstance(op, CustomSymbolicDistRV):
                found += components(op.inner_outputs[0])
            if isinstance(op, TruncatedRV):
                found += components(untruncated(part), part.owner.inputs)
    return found


def _is_positive(rv: Any) -> bool:
    transform = default_transform(rv.owner.op, rv)
    if not isinstance(transform, IntervalTransform):
        return isinstance(transform, LogTransform | LogOddsTransform)
    lower = transform.args_fn(*rv.owner.inputs)[0]
    if lower is None or not all(
        isinstance(v, Constant) for v in graph_inputs([pt.as_tensor(lower)])
    ):
        return False
    return bool(np.all(Snapshot().evaluate([pt.as_tensor(lower)])[0] >= 0))


def is_normalised(rv: Any) -> bool:
    """Whether this distribution's density integrates to one, if those of its components do."""
    op = rv.owner.op
    if isinstance(op, CustomSymbolicDistRV):
        return bool(op.inline_logprob)  # PyMC derived the density, and the user gave none
    if family_name(op) == "_LKJCholeskyCov":
        return _is_positive(rv.owner.inputs[-1])
    is_pymcs = type(op).__module__.startswith(("pymc.", "pytensor.", "bayespp."))
    return is_pymcs and not isinstance(op, CustomDistRV) and family_name(op) in NORMALISED


def is_discrete(rv: Any) -> bool:
    """A truncated or censored count may have the type of a float."""
    op = rv.owner.op
    if isinstance(op, TruncatedRV):
        return is_integer(untruncated(rv))
    return is_integer(rv) or (isinstance(op, CensoredRV) and is_discrete(rv.owner.inputs[0]))


def is_angle(rv: Any, others: Sequence[Any] = ()) -> bool:
    """Whether it is a von Mises variable, or a mixture of them."""
    kinds = {family_name(part.owner.op) for part in components(rv, others)}
    return kinds - {"Mixture"} == {"VonMises"}


def has_point_mass(rv: Any, others: Sequence[Any]) -> bool:
    """Whether a continuous variable takes some values with positive probability."""
    if is_discrete(rv):
        return False
    ops = [part.owner.op for part in components(rv, others)]
    derived = [op for op in ops if isinstance(op, CustomSymbolicDistRV)]
    inner = [v for op in derived for v in ancestors(op.inner_outputs[:1]) if v.owner]
    clips = scalar.Clip | scalar.Maximum | scalar.Minimum
    return any(isinstance(op, CensoredRV | HurdleRV | DiracDeltaRV) for op in ops) or any(
        isinstance(getattr(v.owner.op, "scalar_op", None), clips)
        and isinstance(v.owner.op, Elemwise)
        and bool(components(v))
        for v in inner
    )


def _adjacency(rv: Any, position: int, evaluate: Callable[[list[Any]], list[Array]]) -> Array:
    matrix = rv.owner.op.dist_params(rv.owner)[position]
    if components(matrix):
        raise ModelError(f"The adjacency matrix of {rv.name!r} must not depend on parameters.")
    (weights,) = evaluate([matrix.toarray() if hasattr(matrix, "toarray") else matrix])
    return weights.reshape(weights.shape[-2:])


def missing_log_constant(rv: Any, evaluate: Callable[[list[Any]], list[Array]]) -> Any | None:
    """What PyMC leaves out of a spatial field's log density. It may depend on parameters."""
    op = rv.owner.op
    if isinstance(op, multivariate.CARRV):  # the precision is tau (D - alpha W)
        neighbours = _adjacency(rv, 1, evaluate).sum(axis=1)
        return pt.constant(np.log(neighbours / (2 * np.pi)).sum() / 2)
    if not isinstance(op, multivariate.ICARRV):
        return None
    weights, sigma = _adjacency(rv, 0, evaluate), op.dist_params(rv.owner)[1]
    eigenvalues = np.linalg.eigvalsh(np.diag(weights.sum(axis=1)) - weights)[1:]
    if eigenvalues.min() < 1e-9:
        return None  # a map with islands has an improper prior
    # The contrasts are Gaussian, with these eigenvalues over sigma^2 as their precisions. PyMC
    # gives the sum a density of its own, and the sum is sqrt(N) times the last coordinate.
    constant = (np.log(eigenvalues / (2 * np.pi)).sum() + np.log(len(weights))) / 2
    return constant - len(eigenvalues) * pt.log(sigma)
