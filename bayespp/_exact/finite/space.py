"""Bayes' rule over a finite set of hypotheses, in log space."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.closed_form import ModeMass, PointEstimate
from bayespp._core.interfaces.data_signature import DataSignature, Observations
from bayespp._core.interfaces.posterior import unknown
from bayespp._core.interfaces.predictive import Replicas
from bayespp._core.results.diagnostics import note
from bayespp._core.results.result import FrozenDict
from bayespp._exact.categorical import CategoricalPredictive
from bayespp._exact.draws import DRAWS, as_idata
from bayespp._numerics.folds import fold_rows

VARIABLE = "hypothesis"
_TIE = 1e-12
_MOST_TIES_LISTED = 100


class Space(ABC):
    """Hypotheses, numbered from 0, and what each says of the data and of new queries."""

    log_prior: Array
    rows: int
    observations: Observations
    classes: tuple[Any, ...] = ()

    @property
    @abstractmethod
    def labels(self) -> Sequence[Any]: ...

    def label(self, index: int) -> Any:
        return self.labels[index]

    @property
    def numbers(self) -> Array | None:
        """The labels, if they are numbers and so have a mean."""
        numeric = all(isinstance(label, numbers.Real) for label in self.labels)
        return np.array(self.labels, dtype=float) if numeric else None

    @abstractmethod
    def log_likelihood_of(self, rows: Array) -> Array:
        """The log likelihood of these rows of the data, under each hypothesis."""

    @abstractmethod
    def queries(self, inputs: Any) -> Array:
        """Encode what a user asks about, one query in each row."""

    @abstractmethod
    def average(self, shares: Array, queries: Array) -> Array:
        """Class probabilities (queries, classes), weighting each hypothesis by its share."""

    @abstractmethod
    def under(self, hypotheses: Array, queries: Array) -> Array:
        """Class probabilities on a new last axis. `hypotheses` broadcasts against the queries."""

    @cached_property
    def log_likelihood(self) -> Array:
        return self.log_likelihood_of(np.arange(self.rows))


class FinitePosterior:
    variable = VARIABLE

    def __init__(self, space: Space, shares: Array, seed: int | None) -> None:
        """Without a seed this is a point estimate."""
        self.space, self.shares, self.seed = space, shares, seed

    def label(self, index: int) -> Any:
        return self.space.label(index)

    def probs(self) -> Mapping[Any, float]:
        return FrozenDict(zip(self.space.labels, self.shares.tolist(), strict=True))

    def leading(self, count: int) -> list[tuple[Any, float]]:
        """The most probable hypotheses, leaving out those that the data refute."""
        possible = np.flatnonzero(self.shares)
        order = possible[np.argsort(-self.shares[possible], kind="stable")[:count]]
        return [(self.space.label(index), float(self.shares[index])) for index in order]

    def mean(self) -> dict[str, Array]:
        values = self.space.numbers
        return {VARIABLE: np.array(np.nan if values is None else self.shares @ values)}

    def sd(self) -> dict[str, Array]:
        if (values := self.space.numbers) is None or self.seed is None:
            return unknown(self.mean())
        return {VARIABLE: np.sqrt(self.shares @ (values - self.shares @ values) ** 2)}

    def quantile(self, level: float) -> dict[str, Array]:
        if (values := self.space.numbers) is None or self.seed is None:
            return unknown(self.mean())
        return {VARIABLE: np.quantile(values, level, weights=self.shares, method="inverted_cdf")}

    def _draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.choice(len(self.shares), count, p=self.shares)

    def idata(self) -> Any:
        count = 1 if self.seed is None else DRAWS
        return as_idata({VARIABLE: self._draw(np.random.default_rng(self.seed or 0), count)}, {})

    def predictive(self, inputs: Any) -> CategoricalPredictive:
        space, queries = self.space, self.space.queries(inputs)
        return CategoricalPredictive(
            space.average(self.shares, queries),
            space.classes,
            lambda rng, count: space.under(self._draw(rng, count)[:, None], queries),
        )

    def gibbs(self, inputs: Any, rng: np.random.Generator) -> CategoricalPredictive:
        space, queries = self.space, self.space.queries(inputs)
        return CategoricalPredictive(
            space.under(self._draw(rng, len(queries)), queries), space.classes
        )

    def replicate(self, rng: np.random.Generator, count: int) -> Replicas:
        raise ModelError("A finite set of hypotheses has no numerical target to check.")


class ExactFinite:
    def __init__(self, space: Space) -> None:
        self.space, self.signature = space, DataSignature(space.observations, frozenset())
        self.rows, self.log_joint = space.rows, space.log_prior + space.log_likelihood

    def log_evidence(self) -> float:
        return float(special.logsumexp(self.log_joint))

    def posterior(self, rng: np.random.Generator) -> FinitePosterior:
        return FinitePosterior(
            self.space, special.softmax(self.log_joint), int(rng.integers(2**63))
        )

    def optimum(self, goal: str) -> PointEstimate:
        space, heights = self.space, self.log_joint
        if goal == "ml":
            heights = np.where(space.log_prior > -np.inf, space.log_likelihood, -np.inf)
        best, *ties = np.flatnonzero(
            heights >= heights.max() - _TIE * (1 + abs(heights.max()))
        ).tolist()
        shares = (np.arange(len(heights)) == best).astype(float)
        message = f"{len(ties) + 1:,} hypotheses tie for the top. This is the first of them."
        return PointEstimate(
            FinitePosterior(space, shares, None),
            FrozenDict({VARIABLE: space.label(best)}),
            (note("several-modes", message, 0),) if ties else (),
            tuple(FrozenDict({VARIABLE: space.label(i)}) for i in islice(ties, _MOST_TIES_LISTED)),
        )

    def point(self, goal: str) -> None:
        """None: enumeration finds the optimum, so there is no search to check against it."""

    def mode(self) -> ModeMass:
        best = np.argmax(self.log_joint)
        return ModeMass(float(self.log_joint[best]), float(self.space.log_likelihood[best]), 0)

    def held_out(self, folds: Array | None) -> Array:
        everything, scores = np.arange(self.space.rows), np.empty(self.space.rows)
        for rows in fold_rows(everything if folds is None else folds):
            scores[rows] = self.predicted(np.delete(everything, rows), rows)
        return scores

    def predicted(self, train: Array, test: Array) -> Array:
        trained = self.space.log_prior + self.space.log_likelihood_of(train)
        possible = np.flatnonzero(trained > -np.inf)
        trained = special.log_softmax(trained[possible])
        each = (self.space.log_likelihood_of(row[None])[possible] for row in test)
        return np.array([special.logsumexp(trained + own) for own in each])
