"""The posterior of linear functions of the coefficients, in one model or averaged over several."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.linear_predictor import CONSTANT, Functions, LinearPredictor
from bayespp._inference.fitted import Fit
from bayespp._numerics.weights import kish_ess, systematic_resample

_MIXED_DRAWS, _MOST_CELLS, _PRIOR_DRAWS = 40_000, 20_000_000, 40_000
_WIDTHS, _FEWEST_NEAR = 0.6 * 1.3 ** np.arange(40), 200  # in sds, and effective draws
_FAR, _MOST_FAR, _MOST_MODELS, _BATCHES = 2.5, 15, 8, 8  # the first in sds


class Member(NamedTuple):
    fit: Fit
    weight: float

    @property
    def predictor(self) -> LinearPredictor:
        found = self.fit.model._family.linear_predictor()
        assert found
        return found

    @property
    def variables(self) -> Any:
        return self.fit._posterior.variables  # type: ignore[attr-defined]

    def reads(self, functions: Functions) -> Array:
        """Whether each function involves any of its coefficients."""
        sizes = [np.abs(functions[name]).max(axis=1) for name in (CONSTANT, *self.predictor.parts)]
        return np.max(sizes, axis=0) > 0


def _some(functions: Functions, rows: Array) -> Functions:
    return {name: each[rows] for name, each in functions.items()}


class _Margins:
    """Those of one model: exact, or else from its draws."""

    def __init__(self, member: Member, functions: Functions, *, as_response: bool) -> None:
        predictor = member.predictor
        self.exact: Any = predictor.exactly(member.fit._posterior, functions)
        if self.exact:
            self.mean, self.variance = self.exact.mean(), self.exact.variance("mean")
            return
        draws = predictor.values(member.variables, functions)
        draws = predictor.to_response(member.variables, draws) if as_response else draws
        self.draws = draws.reshape(-1, draws.shape[-1])
        self.mean, self.variance = self.draws.mean(axis=1), self.draws.var(axis=1, ddof=1)

    def quantile(self, level: float) -> Array:
        return (
            self.exact.quantile(level, "mean") if self.exact else np.quantile(self.draws, level, 1)
        )

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        if self.exact:
            return self.exact.sample_of_means(rng, count)
        return self.draws[:, systematic_resample(rng, np.ones(self.draws.shape[1]), count)]


def summarised(
    members: Sequence[Member],
    functions: Functions,
    prob: float,
    rng: np.random.Generator,
    *,
    as_response: bool = False,
) -> dict[str, Array]:
    """The mean, the sd, and the ends of an interval. A function is 0 in a model that lacks it.

    If each class has its own predictor, a function has a row for each.
    """
    classes = len(members[0].predictor.classes) or 1
    levels, size = [(1 - prob) / 2, (1 + prob) / 2], classes * len(functions[CONSTANT])
    weights = np.array([member.weight for member in members])
    total = int(min(_MIXED_DRAWS, _MOST_CELLS / size))
    counts = np.bincount(systematic_resample(rng, weights, total), minlength=len(members))
    means, variances, draws = *np.zeros((2, len(members), size)), np.zeros((size, total))
    bounds: Any = np.zeros((2, size))
    for place, (member, end) in enumerate(zip(members, np.cumsum(counts), strict=True)):
        if len(rows := np.flatnonzero(member.reads(functions))):
            own = _Margins(member, _some(functions, rows), as_response=as_response)
            rows = (classes * rows[:, None] + np.arange(classes)).ravel()
            means[place, rows], variances[place, rows] = own.mean, own.variance
            if len(members) == 1:
                bounds[:, rows] = [own.quantile(level) for level in levels]
            elif count := counts[place]:
                draws[rows, end - count : end] = own.sample(rng, count)
    mean = np.average(means, 0, weights)
    sd = np.sqrt(np.average(variances + (means - mean) ** 2, 0, weights))
    lower, upper = bounds if len(members) == 1 else np.quantile(draws, levels, axis=1)
    return {"mean": mean, "sd": sd, "lower": lower, "upper": upper}


def _log_density_at_zero(draws: Array, width: float) -> float:
    """That of the Gaussian which fits best under a kernel there (Hjort and Jones 1996)."""
    log_kernel = -((draws / width) ** 2) / 2
    weights = special.softmax(log_kernel)
    mean = weights @ draws
    local = stats.norm.logpdf(0, mean, np.sqrt(weights @ (draws - mean) ** 2))
    return float(local + special.logsumexp(log_kernel) - np.log(len(draws)))


def _at_zero(draws: Array) -> tuple[float, float]:
    """The log density with its error, which is NaN where zero lies beyond the draws."""
    low, middle, high = np.quantile(draws, stats.norm.cdf([-1, 0, 1]))
    for width in _WIDTHS * (high - low) / 2:
        if kish_ess(special.softmax(-((draws / width) ** 2) / 2)) > min(
            _FEWEST_NEAR, len(draws) / 2
        ):
            break
    each = [_log_density_at_zero(batch, width) for batch in np.array_split(draws, _BATCHES)]
    is_far = abs(middle) > _FAR * (high - low) / 2
    error = np.nan if is_far else np.std(each, ddof=1) / np.sqrt(_BATCHES)
    return _log_density_at_zero(draws, width), float(error)


def _log_prior(member: Member, functions: Functions, rng: np.random.Generator) -> Array:
    if (known := member.predictor.log_prior_at_zero(functions)) is not None:
        return known
    from bayespp._inference.engines import prior_draws

    try:
        draws = member.predictor.values(prior_draws(member.fit, rng, _PRIOR_DRAWS), functions)
    except ModelError:  # an improper prior has no density, and so there is no Bayes factor
        return np.full(len(functions[CONSTANT]), np.nan)
    return np.array([_at_zero(row)[0] for row in draws])


def _in_one_model(
    member: Member, functions: Functions, rng: np.random.Generator
) -> tuple[Array, Array]:
    predictor, posterior = member.predictor, member.fit._posterior
    if not hasattr(posterior, "variables"):
        found = predictor.against_zero(posterior, functions, rng)
        assert found
        return found
    unit = member.variables.get(member.fit.model._family.unit, 1)
    draws = predictor.values(member.variables, functions) / unit
    at_zero, errors = np.array([_at_zero(row) for row in draws]).T
    values, far = _log_prior(member, functions, rng) - at_zero, np.flatnonzero(np.isnan(errors))
    far = far[np.argsort(values[far])][:_MOST_FAR]
    if len(far) and (found := predictor.against_zero(posterior, _some(functions, far), rng)):
        values[far], errors[far] = found
    return values, errors


def against_zero(
    members: Sequence[Member], functions: Functions, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Log Bayes factors for a difference, with their errors. One that is approximate has NaN.

    Of several models, the leading ones that have the difference count, on both sides.
    """
    has = np.array([member.reads(functions) for member in members])
    members = [member for member, own in zip(members, has, strict=True) if own.any()]
    members = sorted(members, key=lambda member: -member.weight)[:_MOST_MODELS]
    total, size = sum(member.weight for member in members), has.shape[1]
    weights, values, errors = np.zeros((3, len(members), size))
    for place, member in enumerate(members):
        rows = np.flatnonzero(member.reads(functions))
        weights[place, rows] = member.weight / total
        values[place, rows], errors[place, rows] = _in_one_model(
            member, _some(functions, rows), rng
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        without = np.log(weights / weights.sum(axis=0)) - values
        shares = special.softmax(without, axis=0)
        variances = np.where(shares > 0.01, shares * errors, 0) ** 2
        return -special.logsumexp(without, axis=0), np.sqrt(variances.sum(axis=0))
