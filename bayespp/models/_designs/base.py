"""What a regression needs of its columns, whether they come from arrays or from a formula."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.family import Curve
from bayespp._core.interfaces.linear_predictor import Functions, Part
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._exact.linear.priors import LeastSquares, nested_least_squares
from bayespp.models._likelihoods.record import Response, Scales

_DEPENDENT = 1e-10


class ColumnBlock(NamedTuple):
    """Columns whose weights have one prior, and the `variable` of the twin that holds them.

    The prior is normal with the sd `scale`, or flat if that is infinite. If the block `has_g`, its
    variance is g sigma^2, with g ~ InverseGamma(dof / 2, dof scale^2 / 2). Without noise, sigma is
    1. With it, `dof` must be 1.
    """

    variable: str
    label: str
    places: Array
    scale: float
    has_g: bool = False
    dof: float = 1.0


def intercept_block(response: Response, variable: str = "intercept") -> list[ColumnBlock]:
    sd = response.likelihood.intercept_sd
    return (
        [ColumnBlock(variable, "intercept, at the mean of the terms", np.array([0]), sd)]
        if sd
        else []
    )


class Design(ABC):
    """`width` columns, of which the first is constant. `effects` has the axes of what is reported.

    Marginal means see the `table` of its inputs, its `parts`, and the `levels` of its factors.
    """

    response: Response
    width: int
    effects: dict[str, list[Sequence[Any]]]
    table: Any
    levels: Mapping[str, Sequence[Any]]
    summary = "sum of the terms"  # the linear predictor, in words
    remark = ""  # on its priors, for a report
    terms: Sequence[Any] = ()  # of a formula
    groupings: Sequence[Any] = ()
    curve: Curve | None = None
    prior_sd: float | None = None  # of the effects themselves, in place of any scales
    shows_known_sigma = False  # as a variable of a fit

    @property
    def y(self) -> Array:
        return self.response.y

    @property
    def default_scales(self) -> Scales:
        return self.response.likelihood.scales

    @abstractmethod
    def blocks(self, scales: Scales) -> list[ColumnBlock]: ...

    @abstractmethod
    def at(self, inputs: Any) -> Array:
        """The columns at a user's inputs or, given None, at the rows of the data."""

    @abstractmethod
    def to_effects(self) -> Array:
        """The matrix that takes their weights to all the effects, one after another."""

    @property
    @abstractmethod
    def parts(self) -> Mapping[str, Part]: ...

    @abstractmethod
    def of_functions(self, functions: Functions) -> Array:
        """The columns, from those of the constant and of the parts."""

    @abstractmethod
    def without_terms(self) -> "Design | None": ...

    def query(self, inputs: Any) -> Any:
        """The inputs, in the form that `at` reads most quickly."""
        return inputs

    @property
    def is_orthogonal(self) -> bool:
        """Whether there are no groups, and the terms are one block of orthogonal columns."""
        return True

    @cached_property
    def fit(self) -> LeastSquares:
        """If it `is_orthogonal`."""
        sds = self.response.relative_sd
        return nested_least_squares(self.at(None).T / sds, self.y / sds)[-1]

    def encode(self, inputs: Any) -> dict[str, Any]:
        """The values of the twin's `pm.Data`."""
        rows, bars = self.at(inputs), self.response.bars
        return {"design": rows} | ({"relative_sd": bars.at(inputs, len(rows))} if bars else {})

    @property
    def offsets(self) -> Array | None:
        return None

    @property
    def inputs_of_all_terms(self) -> list[str]:
        """Those columns of the `table`, with any that a choice among the terms left out."""
        return list(self.table)

    def query_names(self) -> set[str]:
        return set()

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        return []

    def notes(self) -> list[Diagnostic]:
        return list(self.response.notes)

    def equation(self, curve: Callable[[Array], Array], tolerance: float) -> str | None:
        """A Python expression in x for a curve of this kind, to within `tolerance`."""
        return None

    def rounding_error(self, coefficients: Array, sds: Array) -> float:
        """How far the curve moves when its coefficients are rounded, as in a printout."""
        return 0.0


class ArrayDesign(Design):
    """`width` raw columns, and `rank` orthogonal ones of mean square 1 once rows have equal noise.

    With `prior_sd` the twin works on the raw columns, and otherwise on the orthogonal ones.
    """

    rank: int
    shows_known_sigma = True

    def __init__(self, response: Response, width: int, names: Sequence[Any] = ()) -> None:
        self.response, self.width = response, width
        self.effects = {"coefficients": [names or range(width)]}

    def with_prior_sd(self, prior_sd: float | None) -> "ArrayDesign":
        if prior_sd is None and self.rank < self.width:
            raise self.rank_error()
        self.prior_sd = None if prior_sd is None else checks.positive("prior_sd", prior_sd)
        return self

    @property
    def default_scales(self) -> Scales:
        """With noise, that of Zellner and Siow (1980)."""
        likelihood = self.response.likelihood
        return likelihood.scales.changed(1.0 if likelihood.noise else None)

    def blocks(self, scales: Scales) -> list[ColumnBlock]:
        likelihood, places = self.response.likelihood, np.arange(self.width)
        name = (
            "contrasts" if likelihood.contrasts else "coefficients" if self.prior_sd else "weights"
        )
        if self.prior_sd:
            return [ColumnBlock(name, "coefficients", places, self.prior_sd)]
        first, rest = ("intercept", "terms") if likelihood.intercept_sd == np.inf else (name, name)
        terms = ColumnBlock(
            rest,
            "other terms, made orthogonal",
            places[1:],
            scales.continuous,
            bool(likelihood.noise),
        )
        return intercept_block(self.response, first) + [terms] * (self.width > 1)

    def at(self, inputs: Any) -> Array:
        return (self.raw if self.prior_sd else self.orthogonal)(inputs)

    def to_effects(self) -> Array:
        return np.eye(self.width) if self.prior_sd else self.to_raw()

    def raw(self, inputs: Any) -> Array:
        raise ModelError(f"prior_sd has no meaning for a {self.summary}.")

    @abstractmethod
    def orthogonal(self, inputs: Any) -> Array: ...

    @abstractmethod
    def to_raw(self) -> Array:
        """Takes coefficients of the orthogonal columns to those of the raw ones, at full rank."""

    def from_raw(self) -> Array:
        return np.linalg.inv(self.to_raw())

    @abstractmethod
    def rank_error(self) -> ModelError: ...

    def least_squares(self) -> Array:
        return self.to_raw() @ self.fit.coefficients


class Whitening:
    """`matrix` takes centred columns to orthogonal ones of mean square 1.

    That holds once each row is multiplied by its `row_scale`, as in the `basis`, whose first
    column is the constant's.
    """

    def __init__(self, columns: Array, row_scale: Array | float = 1.0) -> None:
        constant = np.ones(len(columns)) * row_scale
        self.centre = np.average(columns, 0, constant**2)
        centred, root = columns - self.centre, np.sqrt(len(columns))
        varies = np.ptp(centred, axis=0) > 0
        scale = np.where(varies, np.abs(centred).max(axis=0), 1)
        scaled = varies * centred / scale * constant[:, None]
        left, values, right = np.linalg.svd(scaled, full_matrices=False)
        kept = values > _DEPENDENT * values.max(initial=0)
        gains, right, self.rank = values[kept] / root, right[kept], int(kept.sum())
        self.basis = np.c_[constant, left[:, kept] * root]
        self.matrix, self.inverse = right.T / gains / scale[:, None], gains[:, None] * right * scale
        self.dependent = np.flatnonzero(np.sum(right**2, axis=0) < 1 - 1e-8)

    def at(self, columns: Array) -> Array:
        """The constant and the orthogonal columns, for any rows."""
        return np.c_[np.ones(len(columns)), (columns - self.centre) @ self.matrix]
