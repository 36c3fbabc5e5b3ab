"""The distribution of new observations, and copies of the training data."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.alignment import Indexes, aligned, indexes_of
from bayespp._core.results.diagnostics import Diagnostic, graded

type Of = Literal["target", "mean"]
type Sampler = Callable[[np.random.Generator, int], Array]

NO_RESIDUALS = "A class has no residual to check. Use bp.plots.calibration."

_MOST_REPLICATED_ROWS = 2000


@dataclass(frozen=True)
class Query:
    """The rows that a user asks about. A forecast has `steps`.

    A `lenient` query may hold values that this model does not read, as one for several models does.
    """

    inputs: Any = None
    steps: int | None = None
    new_groups: bool = False
    lenient: bool = False
    indexes: Indexes = ()  # the pandas labels of the rows
    variable: str | None = None  # what to predict, if not the target

    @classmethod
    def asked(cls, inputs: Any, new_groups: bool, steps: int | None = None) -> Self:
        """From what a user gives."""
        inputs = aligned(inputs) if isinstance(inputs, Mapping) else inputs
        return cls(inputs, steps, new_groups, indexes=indexes_of(inputs))

    def check_steps(self, rows: int) -> None:
        """Where rows are independent, a forecast is a prediction at the next inputs."""
        if self.steps and self.inputs is None:
            raise ModelError("This model has no series. Give the next inputs, or use predict().")
        if self.steps not in (None, rows):
            raise ModelError(f"There are {rows:,} inputs for {self.steps:,} steps.")


def diagnose_boundary(trained: Array, queried: Array) -> list[Diagnostic]:
    """Both are inputs of a Hilbert-space Gaussian process, scaled to a boundary at -1 and 1.

    The basis is pinned there, and needs a margin around the inputs (Riutort-Mayol et al. 2023).
    """
    reach, limit = np.abs(queried).max(), (1 + min(np.abs(trained).max(), 1)) / 2
    message = (
        f"A query lies {'beyond' if reach > 1 else 'close to'} the boundary of the HSGP, where its "
        "basis no longer stands for the Gaussian process. Fit again with a larger c or L."
    )
    beyond = reach > max(limit, np.abs(trained).max())
    return [graded("basis-boundary", message, reach, limit, bad=True)] if beyond else []


class Predictive(Protocol):
    """A distribution for each query. `of="mean"` is that of the curve, without the noise."""

    @property
    def size(self) -> int: ...

    @property
    def discrete(self) -> bool: ...

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The labels of the values 0, 1, ..., if the target is one of a few classes."""

    @property
    def components(self) -> tuple[Any, ...]:
        """The labels of a further axis, if a row has several numbers. `log_prob` joins them."""

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]: ...

    def mean(self) -> Array: ...

    def variance(self, of: Of) -> Array: ...

    def cdf(self, values: Array, of: Of) -> Array: ...

    def quantile(self, level: float, of: Of) -> Array: ...

    def log_prob(self, values: Array) -> Array: ...

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """Give an array of shape (count, queries), each row from one hypothesis."""


@runtime_checkable
class Divisible(Protocol):
    """A continuous predictive whose quantiles can be bracketed, and whose queries taken apart."""

    def bracket(self, level: float, of: Of) -> tuple[Array, Array]:
        """Bounds on a quantile, that cost less than a CDF."""

    def subset(self, queries: Array) -> Predictive: ...


def is_circular(predictive: Predictive) -> bool:
    """Whether the target is an angle. Its summaries then lie within half a turn of its mean."""
    return getattr(predictive, "circular", False)


def subsample_rows(count: int) -> Array:
    """Enough rows to judge a fit by. They are random, since a stride could follow a pattern.

    They come in pairs of neighbours, so that serial correlation still shows.
    """
    if count <= _MOST_REPLICATED_ROWS:
        return np.arange(count)
    pairs = np.random.default_rng(0).choice(count // 2, _MOST_REPLICATED_ROWS // 2, replace=False)
    return np.sort(np.r_[2 * pairs, 2 * pairs + 1])


class Replicas(NamedTuple):
    """The training targets and, under each of some posterior draws, what a check of fit needs.

    `simulated` is a copy of the targets and `expected` their means. `pit` is the probability
    integral transform: the CDF at each observation, drawn evenly from the jump where the target is
    discrete.
    """

    observed: Array
    simulated: Array
    expected: Array
    pit: Array

    @classmethod
    def under(cls, hypotheses: Iterable[Predictive], y: Array, rng: np.random.Generator) -> Self:
        simulated, expected, pit = [], [], []
        for each in hypotheses:
            if each.classes:
                raise ModelError(NO_RESIDUALS)
            upper = each.cdf(y, "target")
            jump = np.exp(each.log_prob(y)) if each.discrete else 0
            pit.append(upper - rng.random(len(y)) * jump)
            simulated.append(each.sample(rng, 1)[0])
            expected.append(each.mean())
        return cls(y, np.array(simulated), np.array(expected), np.array(pit))
