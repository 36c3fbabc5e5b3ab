"""The columns of a regression: powers of one x, or the columns of a table."""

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
from bayespp._exact.linear import raw_powers
from bayespp._exact.linear.basis import OrthogonalBasis
from bayespp._exact.linear.priors import LeastSquares, nested_least_squares

MOST_DEGREE = 50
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

    @abstractmethod
    def raw(self, inputs: Any) -> Array: ...

    @abstractmethod
    def orthogonal(self, inputs: Any) -> Array: ...

    @abstractmethod
    def to_raw(self) -> Array:
        """Takes coefficients of the orthogonal columns to those of the raw ones, at full rank."""

    @abstractmethod
    def from_raw(self) -> Array: ...

    @abstractmethod
    def rank_error(self) -> ModelError: ...

    def least_squares(self) -> Array:
        return self.to_raw() @ self.fit.coefficients

    def count_outside(self, inputs: Any) -> int:
        """How many inputs lie where a curve is no longer held by the data."""
        return 0


def check_targets(rows: int, y: Array, inputs: str) -> None:
    if rows != len(y):
        raise ModelError(f"{inputs} has {rows} values and y has {len(y)}.")
    if rows > MOST_ROWS:
        raise ModelError(f"{rows:,} rows are over the limit of {MOST_ROWS:,}.")
    if not rows:
        raise ModelError(f"{inputs} and y are empty.")
    if (size := np.abs(y).max()) and not 1e-120 < size < 1e120:
        raise ModelError(f"y reaches {size:g}, too extreme to square. Change its units.")


def _is_dated(x: Any) -> bool:
    return getattr(getattr(x, "dtype", None), "kind", "") == "M"


def _as_numbers(x: Any) -> Array:
    """Dates count in days since 1970."""
    if _is_dated(x):
        x = (np.asarray(x, "datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return checks.column("x", x)


class Points:
    """The data, with the work that all degrees up to `degree` share."""

    def __init__(self, x: Any, y: Array, y_name: Any, degree: int) -> None:
        self.x, self.y, self.dated = _as_numbers(x), y, _is_dated(x)
        check_targets(len(self.x), y, "x")
        self.names = str(getattr(x, "name", None) or "x"), str(y_name or "y")
        self.basis = OrthogonalBasis(self.x, min(degree, len(self.x)))
        self.fits = nested_least_squares(self.basis.values, self.y)


class Powers(Design):
    summary = "polynomial in x"

    def __init__(self, points: Points, degree: int) -> None:
        self.points, self.degree, self.y = points, degree, points.y
        self.size, self.rank = degree + 1, min(degree, points.basis.degree) + 1
        self.fit = points.fits[self.rank - 1]
        self.curve = Curve(points.x, points.y, points.names, points.dated)

    def _x(self, inputs: Any) -> Array:
        if inputs is None:
            return self.points.x
        if has_names(inputs):
            columns = read_columns("inputs", inputs)
            names = [name for name in (self.points.names[0], "x") if name in columns]
            if not names:
                raise ModelError(f"The input 'x' is missing from {list(columns)}.")
            inputs = columns[names[0]]
        if _is_dated(inputs) and not self.points.dated:
            raise ModelError("The inputs are dates, but the model was fitted to numbers.")
        if not len(x := _as_numbers(inputs)):
            raise ModelError("The inputs have no rows.")
        return x

    def raw(self, inputs: Any) -> Array:
        return np.vander(self._x(inputs), self.size, increasing=True)

    def count_outside(self, inputs: Any) -> int:
        x, seen = self._x(inputs), self.points.x
        return int(np.sum((x < seen.min()) | (x > seen.max()))) if self.degree > 1 else 0

    def orthogonal(self, inputs: Any) -> Array:
        if inputs is None:
            return self.points.basis.values[: self.rank].T
        return self.points.basis.at(self._x(inputs), self.rank - 1)

    def to_raw(self) -> Array:
        return self.points.basis.to_powers(self.degree)

    def from_raw(self) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.points.basis.from_powers(self.degree)

    def rank_error(self) -> ModelError:
        return ModelError(
            f"Degree {self.degree} needs {self.size} distinct values of x, and there are "
            f"{self.rank}. Lower the degree, or give prior_sd."
        )

    def least_squares(self) -> Array:
        if len(self.y) <= raw_powers.MOST_ROWS and self.degree <= 20:
            return raw_powers.least_squares_in_powers(self.points.x, self.y, self.degree)
        return super().least_squares()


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
    """`matrix` takes centred columns to the `basis`: orthogonal ones of mean square 1."""

    def __init__(self, columns: Array) -> None:
        self.centre = columns.mean(axis=0)
        centred, root = columns - self.centre, np.sqrt(len(columns))
        varies = np.ptp(centred, axis=0) > 0
        scale = np.where(varies, np.abs(centred).max(axis=0), 1)
        left, values, right = np.linalg.svd(varies * centred / scale, full_matrices=False)
        kept = values > _DEPENDENT * values.max(initial=0)
        gains, right, self.rank = values[kept] / root, right[kept], int(kept.sum())
        self.basis = left[:, kept] * root
        self.matrix, self.inverse = right.T / gains / scale[:, None], gains[:, None] * right * scale
        self.dependent = np.flatnonzero(np.sum(right**2, axis=0) < 1 - 1e-8)


class Features(Design):
    """A column of categories becomes one indicator for each but the first."""

    summary = "linear in the inputs"

    def __init__(self, table: Any, y: Array) -> None:
        columns = read_columns("X", table)
        self.y, self.named = y, has_names(table)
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
        self.white = Whitening(self.training[:, 1:])
        self.rank, self.basis = self.white.rank + 1, np.c_[np.ones(len(y)), self.white.basis]
        self.fit = nested_least_squares(self.basis.T, y)[-1]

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
        raw = self.raw(inputs)
        return np.column_stack([raw[:, 0], (raw[:, 1:] - self.white.centre) @ self.white.matrix])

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
