"""What marginal means need of a model that has a formula."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.interfaces.predictive import Predictive

type Variables = Mapping[str, Array]  # with the draws last
# Linear functions of the coefficients: for each part, and for CONSTANT, a row for each function.
type Functions = Mapping[str, Array]

CONSTANT = "1"
RATIOS = {
    "logit": "odds_ratio",
    "log": "rate_ratio",
    "log mean": "mean_ratio",
    "log time": "time_ratio",
}
INVERSE_LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": np.asarray,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "inverse": np.reciprocal,
}


def with_antilogs(
    columns: Mapping[str, Any], name: str | None, base: float = math.e
) -> dict[str, Any]:
    """Beside a mean and its interval on a log scale, their antilogs under that name, if any."""
    if not name:
        return dict(columns)
    with np.errstate(over="ignore"):
        ends = {f"{name}_{side}": base ** columns[side] for side in ("lower", "upper")}
        return {**columns, name: base ** columns["mean"], **ends}


def with_ratios(columns: Mapping[str, Any], link: str) -> dict[str, Any]:
    """Beside effects on the log odds or the log rate, the ratio and its interval."""
    return with_antilogs(columns, RATIOS.get(link))


class Part(NamedTuple):
    """A fixed term or an offset: the columns of the data that it reads, and its own columns."""

    inputs: Sequence[str]
    at: Callable[[Any], Array]
    is_offset: bool = False
    is_smooth: bool = False


class LinearPredictor(Protocol):
    """The fixed part of a regression. `levels` has those of each column that is a factor."""

    data: Any  # a DataFrame
    levels: Mapping[str, Sequence[Any]]
    parts: Mapping[str, Part]
    response: str  # what the means are of
    observed: Array  # each row's response, on the scale of the means
    link: str
    classes: Sequence[Any] = ()  # if each has a predictor of its own

    @property
    def logged(self) -> tuple[str, float] | None:
        """If the response is written as a logarithm, of what and to which base."""
        found = re.fullmatch(r"(?:np\.|numpy\.)?log(10|2|)\(([^(),]+)\)", self.response)
        return (found[2], float(found[1] or math.e)) if found and self.link == "identity" else None

    def values(self, variables: Variables, functions: Functions) -> Array:
        """A row of draws for each function, on the scale of the link."""

    def to_response(self, variables: Variables, values: Array) -> Array:
        return INVERSE_LINKS[self.link](values)

    def exactly(self, posterior: Posterior, functions: Functions) -> Predictive | None:
        """Their distributions, as those of a mean, if the posterior is a closed form."""
        return None

    def log_prior_at_zero(self, functions: Functions) -> Array | None:
        """For contrasts, in units of the family's `unit`. None if only draws can tell."""
        return None

    def against_zero(
        self, posterior: Posterior, functions: Functions, rng: np.random.Generator
    ) -> tuple[Array, Array] | None:
        """Log Bayes factors of contrasts with their errors, if they can be had without draws."""
        return None
