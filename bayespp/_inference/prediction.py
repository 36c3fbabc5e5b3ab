"""What a fit expects at new inputs."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array, Seed, read_only
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import Indexes, matched
from bayespp._core.inputs.labels import codes_of, index_of_yes, label_array
from bayespp._core.interfaces.predictive import Of, Predictive, Query
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.results.result import Block, Result
from bayespp._core.results.text import Table, and_more, cells_of
from bayespp._core.turns import turn

_SHOWN = 10
_RULES = {
    "bayes": "Bayes-optimal prediction",
    "gibbs": "Gibbs prediction",
    "plug-in": "Plug-in prediction",
    "average": "Model-averaged prediction",
}


class Interval(NamedTuple):
    lower: Any
    upper: Any


def lasting(seed: Seed) -> int:
    """A seed that gives the same numbers whenever it is used."""
    return (
        int(seed)
        if isinstance(seed, numbers.Integral)
        else int(checks.generator(seed).integers(2**63))
    )


class Origin(NamedTuple):
    """The fit or the comparison that was asked, what it was asked, and by which rule or models."""

    source: Any
    query: Query
    how: str
    seed: int


def _made_again(origin: Origin) -> "Prediction":
    return origin.source._predict(*origin[1:])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction(Result):
    """A distribution for each query, from `predict` or `forecast`.

    `mean`, `sd` and `interval()` describe a new observation, noise included. A class target has
    `classes` and `probs`. A target with several numbers in a row has a column for each.

    Attributes:
        rule: "bayes", "gibbs", "plug-in" or "average".

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> prediction = bp.fit(bp.models.polynomial(x, y, 1)).predict([2.5, 10])
        >>> prediction.mean.round(1)
        array([2.6, 9.7])
    """

    rule: str
    _predictive: Predictive
    _history: Array | None = None  # the rows that a forecast follows
    _indexes: Indexes = ()  # the pandas labels of the queries
    _about_query: tuple[Diagnostic, ...] = ()
    _origin: Origin | None = None

    _plot = "prediction"

    def __reduce__(self) -> Any:
        """Its distributions may hold functions that do not pickle."""
        return (_made_again, (self._origin,)) if self._origin else super().__reduce__()

    def __len__(self) -> int:
        return self._predictive.size

    @property
    def _index(self) -> Any:
        return next((x for x in self._indexes if len(x) == len(self)), range(len(self)))

    @cached_property
    def _values(self) -> Array | None:
        """What each class counts as in a mean: 1 for yes, or else its label if that is a number."""
        classes = self.classes or ()
        if len(classes) == 2:
            return np.eye(2)[index_of_yes(classes)]
        numeric = all(isinstance(label, numbers.Real) for label in classes)
        return np.array(classes, dtype=float) if numeric else None

    @property
    def _coded(self) -> bool:
        """Whether the predictive's own numbers are the target's."""
        return self._values is not None and np.array_equal(self._values, range(len(self._values)))

    @cached_property
    def mean(self) -> Array:
        """The expected target. For a yes/no target, the probability of yes."""
        if self._values is None:
            raise ModelError("These classes are not numbers, so they have no mean. Use probs.")
        return read_only(self._predictive.mean() if self._coded else self.probs @ self._values)

    @cached_property
    def mean_draws(self) -> Array:
        """The expected target under each posterior draw, with the shape (draws, queries).

        Every query of a fit has the same draws in the same order, so two scenarios can be
        subtracted draw by draw. A closed form has one fixed sample.
        """
        if self.rule == "gibbs" or not self._origin:
            raise ModelError("Under Gibbs's rule each query has one draw. Use rule='bayes'.")
        values = self._values
        if not self._coded and (values is None or len(values) != 2):
            raise ModelError("These classes have no draws of a mean. Use probs.")
        with turn():
            draws = self._origin.source._mean_draws(self._origin.query, self._predictive)
        return read_only(draws if self._coded else 1 - draws)

    @cached_property
    def sd(self) -> Array:
        """The standard deviation of a new observation, noise included."""
        if self._coded:
            return read_only(np.sqrt(self._predictive.variance("target")))
        return read_only(np.sqrt(np.sum(self.probs * (self.mean[:, None] - self._values) ** 2, 1)))

    def interval(self, prob: float = 0.9, of: Of = "target") -> Interval:
        """An equal-tailed interval for a new observation or, with `of="mean"`, for the curve."""
        tail = (1 - checks.probability("prob", prob)) / 2
        checks.one_of("of", of, ("target", "mean"))
        if not self._coded:
            raise ModelError("These classes have no interval. Use probs.")
        return Interval(*(read_only(self._predictive.quantile(q, of)) for q in (tail, 1 - tail)))

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The labels of the columns of `probs`, or None if the target is not a class."""
        return self._predictive.classes

    @cached_property
    def probs(self) -> Array:
        """Class probabilities, with shape (queries, classes)."""
        if self.classes is None:
            raise ModelError("The target is not a class. Use mean, interval or log_prob.")
        codes = range(len(self.classes))
        logs = [self._predictive.log_prob(np.full(len(self), float(code))) for code in codes]
        return read_only(np.exp(logs).T)

    @property
    def table(self) -> pd.DataFrame:
        """For each query, its class probabilities, or its summaries with a 90% interval.

        It keeps the pandas index of the queries.
        """
        if self.classes:
            return pd.DataFrame(self.probs, self._index, [f"P({label})" for label in self.classes])
        median = self._predictive.quantile(0.5, "target")
        columns = {"mean": self.mean, "sd": self.sd, "median": median, **self.interval()._asdict()}
        index = self._index
        if components := self._predictive.components:
            levels = [pd.Index(index).to_flat_index(), components]
            index = pd.MultiIndex.from_product(levels, names=["query", "component"])
        return pd.DataFrame({name: x.ravel() for name, x in columns.items()}, index=index)

    def _targets(self, y: Any) -> Array:
        if not (count := len(self._predictive.components)):
            labelled = self.classes and self.classes != tuple(range(len(self.classes)))
            return checks.column("y", codes_of("y", y, self.classes or ()) if labelled else y)
        values = np.atleast_2d(checks.real_array("y", y))
        if values.shape[1:] != (count,) or not np.isfinite(values).all():
            raise ModelError(
                f"y needs {count} finite numbers in each row. Its shape is {values.shape}."
            )
        return values

    def log_prob(self, y: Any) -> Array:
        """The log density of each held-out target. A single query takes any number of them."""
        origin = self._origin
        if (
            origin
            and origin.query.variable
            and origin.source._data_of(origin.query.variable)[1] is None
        ):
            raise ModelError("A Deterministic is not observed, so it has no density to score by.")
        values = self._targets(matched("y", y, self._indexes))
        if self._predictive.discrete and np.any(fraction := values != np.floor(values)):
            raise ModelError(f"The target is discrete, but y holds {values[fraction][0]:g}.")
        if len(self) == 1:
            distinct, places = np.unique(values, return_inverse=True, axis=0)
            each = [self._predictive.log_prob(value[None])[0] for value in distinct]
            return read_only(np.array(each)[places])
        if len(values) != len(self):
            raise ModelError(f"y has {len(values)} values, but there are {len(self)} queries.")
        return read_only(self._predictive.log_prob(values))

    def sample(self, draws: int = 1000, *, random_seed: Seed = None) -> Array:
        """Simulate new observations, with shape (draws, queries). Queries keep their dependence."""
        count = checks.whole("draws", draws, 1, 1_000_000_000 // len(self))
        drawn = self._predictive.sample(checks.generator(random_seed), count)
        return label_array(self.classes)[drawn.astype(int)] if self.classes else drawn

    @cached_property
    def _obstacle(self) -> str | None:
        """Why there is no mean and no sd, as where the likelihood cannot be simulated."""
        try:
            _ = self.classes or (self.mean, self.sd)
        except ModelError as error:
            return str(error)
        return None

    def _data(self) -> dict[str, Any]:
        mean, sd = (None, None) if self._values is None or self._obstacle else (self.mean, self.sd)
        data = {"rule": self.rule, "mean": mean, "sd": sd}
        return data | ({"classes": self.classes, "probs": self.probs} if self.classes else {})

    def _checked(self) -> str:
        return "The fit and the inputs passed their checks. The prediction takes the model as true."

    def _verdict(self) -> str:
        return f"{self._blocks()[0]}."

    def _blocks(self) -> list[Block]:
        title = f"{_RULES[self.rule]} for {len(self):,} quer{'y' if len(self) == 1 else 'ies'}"
        if self._origin and self._origin.query.variable:
            title += f" of {self._origin.query.variable}"
        if self._obstacle:
            return [title, f"  It has no mean or sd to show, but log_prob works. {self._obstacle}"]
        if self.classes:
            header, columns = [f"P({label})" for label in self.classes], self.probs.T
        else:
            header, columns = ["mean", "sd"], np.array([self.mean.ravel(), self.sd.ravel()])
        parts = [f", {label}" for label in self._predictive.components] or [""]
        names = (f"{query}{part}" for query in self._index for part in parts)
        rows = [
            [name, *cells_of(dict(zip(header, row, strict=True)))]
            for row, name in zip(columns.T[:_SHOWN], names, strict=False)
        ]
        return [title, Table(["query", *header], rows), *and_more(columns.shape[1] - len(rows))]
