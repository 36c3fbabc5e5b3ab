"""The columns of a regression, and those of a table in particular."""

from abc import ABC, abstractmethod
from itertools import chain
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.columns import has_names, read_columns
from bayespp._core.inputs.labels import as_labels, classes_of, codes_of
from bayespp._core.interfaces.family import Curve
from bayespp._exact.linear.priors import LeastSquares, nested_least_squares
from bayespp.models._error_bars import ErrorBars

MOST_COLUMNS = 1000
MOST_ROWS = 5_000_000
_DEPENDENT = 1e-10


class Design(ABC):
    """`size` raw columns, the first constant, and `rank` orthogonal ones of mean square 1."""

    size: int
    rank: int
    y: Array
    fit: LeastSquares
    summary: str  # of the linear predictor, in words
    names: tuple[Any, ...] = ()
    curve: Curve | None = None
    bars: ErrorBars | None = None  # with these, the mean square and the fit are weighted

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

    def count_outside(self, inputs: Any) -> int:
        """How many inputs lie where a curve is no longer held by the data."""
        return 0


def row_scales(bars: ErrorBars | None) -> Array:
    """What each row is multiplied by, so that all have the same noise."""
    return 1 / bars.relative if bars else np.ones(1)


def check_targets(rows: int, y: Array, inputs: str) -> None:
    if rows != len(y):
        raise ModelError(f"{inputs} has {rows} values and y has {len(y)}.")
    if rows > MOST_ROWS:
        raise ModelError(f"{rows:,} rows are over the limit of {MOST_ROWS:,}.")
    if not rows:
        raise ModelError(f"{inputs} and y are empty.")
    if (size := np.abs(y).max()) and not 1e-120 < size < 1e120:
        raise ModelError(f"y reaches {size:g}, too extreme to square. Change its units.")


def _levels(name: Any, column: Any) -> tuple[Any, ...] | None:
    """The categories of a column of text, or None for one of numbers."""
    dtype = getattr(column, "dtype", np.dtype(object))
    if dtype.kind not in "OUST":
        return None
    levels = classes_of(as_labels(str(name), column))
    words = [level for level in levels if isinstance(level, str)]
    if dtype.name == "category":
        return levels
    numerals = [w for w in words if w.strip(" +-").replace(".", "", 1).isdecimal()]
    if words and (len(words) < len(levels) or len(numerals) > len(words) / 2):
        odd = next((word for word in words if word not in numerals), words[0])
        raise ModelError(
            f"The column {name!r} has numbers mixed with text, or held as text: {odd!r}. Convert "
            "it to numbers, or to the dtype 'category'."
        )
    return levels if words else None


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


class Features(Design):
    """A column of categories becomes one indicator for each but the first."""

    summary = "linear in the inputs"

    def __init__(self, table: Any, y: Array, bars: ErrorBars | None = None) -> None:
        columns = read_columns("X", table)
        self.y, self.bars, self.named = y, bars, has_names(table)
        self.levels = {name: _levels(name, column) for name, column in columns.items()}
        for name, levels in self.levels.items():
            if levels and len(levels) == len(y) > 2:
                raise ModelError(f"The column {name!r} has other text in every row. Drop it.")
        labels = (
            [f"{name}={level}" for level in levels[1:]] if levels else [name]
            for name, levels in self.levels.items()
        )
        self.names = ("intercept", *chain.from_iterable(labels))
        self.size = checks.whole("The number of coefficients", len(self.names), 1, MOST_COLUMNS)
        self.training = self.raw(columns)
        check_targets(len(self.training), y, "X")
        self.white = Whitening(self.training[:, 1:], scales := row_scales(bars))
        self.rank, self.basis = self.white.rank + 1, self.white.basis / scales[:, None]
        self.fit = nested_least_squares(self.white.basis.T, y * scales)[-1]

    def raw(self, inputs: Any) -> Array:
        if inputs is None:
            return self.training
        if (
            not self.named
            and hasattr(inputs, "columns")
            and not set(self.levels) <= set(inputs.columns)
        ):
            inputs = np.asarray(inputs)  # trained without names, so position is all there is
        parts = [
            codes_of(str(name), column, levels)[:, None] == np.arange(1, len(levels))
            if (levels := self.levels[name])
            else checks.column(str(name), column)
            for name, column in read_columns("inputs", inputs, list(self.levels)).items()
        ]
        return np.column_stack([np.ones(len(parts[0])), *parts])

    def orthogonal(self, inputs: Any) -> Array:
        if inputs is None:
            return self.basis
        return self.white.at(self.raw(inputs)[:, 1:])

    def to_raw(self) -> Array:
        terms = np.vstack([-self.white.centre @ self.white.matrix, self.white.matrix])
        return np.column_stack([np.eye(self.size)[0], terms])

    def from_raw(self) -> Array:
        centre, terms = self.white.centre, self.white.inverse
        return np.block([[np.ones((1, 1)), centre[None]], [np.zeros((len(terms), 1)), terms]])

    def rank_error(self) -> ModelError:
        names = [self.names[1 + place] for place in self.white.dependent]
        return ModelError(
            f"The columns {names[:10]} are constant or depend on each other in these "
            f"{len(self.y):,} rows. Drop some, or give prior_sd."
        )
