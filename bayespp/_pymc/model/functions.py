"""What a model of a user's own function needs of PyMC: its priors, and the function as a graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.model import Model
from bayespp._pymc.backend import BatchedFunction, Call, Stream
from bayespp._pymc.internals import RandomVariable, SymbolicRandomVariable, change_dist_size
from bayespp._pymc.model.distributions import components, family_name
from bayespp._pymc.model.expressions import simplified
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.log_uniform import LogUniform

_DRAWS, _MOST_PARAMETERS = 1000, 2000
# Where PyTensor's name is not NumPy's.
_OPERATIONS = {
    "absolute": pt.abs,
    "fabs": pt.abs,
    "subtract": pt.sub,
    "multiply": pt.mul,
    "divide": pt.true_div,
    "negative": pt.neg,
    "positive": lambda x: x,
    "less": pt.lt,
    "less_equal": pt.le,
    "greater": pt.gt,
    "greater_equal": pt.ge,
    "equal": pt.eq,
    "not_equal": pt.neq,
    "ndtr": lambda x: pt.erfc(-x / np.sqrt(2)) / 2,
}


def operation(name: str) -> Callable[..., Any]:
    """PyTensor's function for NumPy's name. A comparison gives 0 or 1, as a double."""
    function = _OPERATIONS.get(name) or getattr(pt, name)
    return lambda *given: function(*map(as_double, given)).astype("float64")


def as_a_graph(run: Callable[..., Any], parameters: Array, columns: Array) -> Array:
    """The values of a traced curve, with a column for each row of `parameters`."""
    slots = [pt.dscalar() for _ in parameters.T]
    mean = run([*slots, *map(pt.as_tensor, columns)], operation) + np.zeros(columns.shape[1])
    return BatchedFunction(slots, simplified([mean]))(*parameters.T)[0]


def as_double(value: Any) -> Any:
    """PyTensor would store a plain number in the smallest type that holds it."""
    return pt.as_tensor(np.float64(value) if isinstance(value, float) else value)


def distribution(name: str, prior: Any) -> Any:
    """From (low, high, is_log), or from what should be a `.dist()`."""
    if isinstance(prior, tuple):
        low, high, is_log = prior
        return (LogUniform if is_log else pm.Uniform).dist(np.float64(low), np.float64(high))
    op = getattr(getattr(prior, "owner", None), "op", None)
    if not isinstance(op, RandomVariable | SymbolicRandomVariable):
        raise ModelError(
            f"The prior of {name!r} must be (low, high), (low, high, 'log') or a PyMC "
            f"distribution such as pm.Normal.dist(0, 1), not {prior!r:.60}."
        )
    if isinstance(op, RandomVariable) and len(components(prior)) > 1:
        raise ModelError(f"The prior of {name!r} has random parameters. Write a PyMC model.")
    return prior


def variable(name: str, prior: Any) -> Any:
    """A copy in the current model, since one `.dist()` may serve several parameters."""
    return pm.modelcontext(None).register_rv(change_dist_size(prior, (), expand=True), name)


def described(prior: Any) -> str:
    node = prior.owner
    if isinstance(node.op, RandomVariable) and family_name(node.op) == "HalfNormal":
        given = node.op.dist_params(node)[1:]
    else:
        given = node.op.dist_params(node) if isinstance(node.op, RandomVariable) else []
    values = [x[..., 0] for x in BatchedFunction([], list(given)).at_once()]
    texts = [f"{x.item():g}" if x.size == 1 else "..." for x in values]
    if family_name(node.op) in ("Exponential", "Gamma"):  # stored unlike in their signatures
        texts[-1] = f"scale={texts[-1]}"
    return f"{family_name(node.op)}({', '.join(texts) or '...'})"


class PriorOutline(NamedTuple):
    """Many draws, the open ends of the range, and the centre. A flat prior has one draw."""

    draws: Array
    ends: Array
    centre: Array


def outlines(priors: Mapping[str, Any]) -> dict[str, PriorOutline]:
    with pm.Model(model=None) as model:
        for name, prior in priors.items():
            variable(name, prior)
    graph, found = ModelGraph(Model(model)), {}
    if (size := graph.layout.dimension) > _MOST_PARAMETERS:
        raise ModelError(
            f"The priors have {size:,} parameters, and a function may have {_MOST_PARAMETERS:,}."
        )
    start = graph.layout.start[:, None]
    middles, ends = graph.constrained(start), graph.constrained(0 * start + [-1e4, 1e4])
    for p in graph.layout.parameters:
        stream, draws = Stream(np.random.default_rng(0), _DRAWS), middles[p.name]
        if "Flat" not in family_name(p.rv.owner.op):
            try:
                (draws,) = BatchedFunction([], [p.rv])(stream=stream)
            except ValueError as error:
                raise ModelError(f"The prior of {p.name!r} cannot be sampled: {error}.") from None
        has_ends = getattr(p.transform, "name", "") in (
            "log",
            "logodds",
            "interval",
            "log_interval",
        )
        endless = np.broadcast_to([-np.inf, np.inf], ends[p.name].shape)
        found[p.name] = PriorOutline(
            draws, np.sort(ends[p.name]) if has_ends else endless, middles[p.name]
        )
    return found


def called(
    function: Callable[..., Array],
    priors: Sequence[Any],
    variables: Sequence[Any],
    *rows: Any,
) -> Any:
    """The function gets the log prior, then all the parameters as one vector, and any rows."""
    pairs = zip(priors, variables, strict=True)
    log_prior = pt.add(*(pm.logp(prior, own, warn_rvs=False).sum() for prior, own in pairs))
    flat = pt.concatenate([own.astype("float64").ravel() for own in variables])
    return Call(function)(log_prior, flat, *rows)
