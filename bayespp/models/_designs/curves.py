"""The columns of a curve along one x: powers, or a spline."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.columns import is_dated
from bayespp._core.interfaces.linear_predictor import CONSTANT, Functions, Part
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.text import counted, located
from bayespp._exact.linear import raw_powers
from bayespp._exact.linear.basis import OrthogonalBasis
from bayespp._exact.linear.priors import nested_least_squares
from bayespp.models._designs.base import ArrayDesign, Whitening
from bayespp.models._designs.equations import polynomial_text, spline_text
from bayespp.models._designs.predictors import Predictors
from bayespp.models._likelihoods.readers import check_targets
from bayespp.models._likelihoods.record import Response

MOST_DEGREE = 50


class Points:
    """The data, with the work that all degrees up to `degree` share."""

    def __init__(self, x: Any, response: Response, degree: int) -> None:
        is_column = is_dated(x) or (np.ndim(x) == 1 and hasattr(x, "name"))
        self.inputs = Predictors(x if is_column else checks.column("x", x), len(response.y))
        self.x, self.response, self.y = self.inputs.values[:, 0], response, response.y
        check_targets(len(self.x), self.y, "x")
        self.row_scales = 1 / response.relative_sd if response.bars else np.ones(1)
        self.basis = OrthogonalBasis(self.x, min(degree, len(self.x)), self.row_scales)
        self.fits = nested_least_squares(self.basis.values, self.y * self.row_scales)

    @cached_property
    def distinct(self) -> Array:
        return np.unique(self.x)

    @cached_property
    def grid(self) -> Array:
        """Points across the data, and more where they are dense."""
        levels = np.linspace(0, 1, 200)
        return np.r_[np.quantile(self.distinct, levels), self.x.min() + np.ptp(self.x) * levels]


class CurveDesign(ArrayDesign):
    """A curve with `terms` besides the constant."""

    beyond: str  # what it does outside the data

    def __init__(self, points: Points, terms: int, names: Sequence[str] = ()) -> None:
        super().__init__(points.response, terms + 1, names)
        self.points, self.curve, self.levels = points, points.inputs.curve(self.response), {}

    def _x(self, inputs: Any) -> Array:
        return self.points.inputs.read(inputs)[:, 0]

    @cached_property
    def table(self) -> Any:
        return self.points.inputs.as_table()

    @property
    def parts(self) -> dict[str, Part]:
        return {x: Part([x], lambda table: self.at(table.iloc[:, 0])[:, 1:]) for x in self.table}

    def of_functions(self, functions: Functions) -> Array:
        return np.hstack([functions[name] for name in (CONSTANT, *self.table)])

    def without_terms(self) -> ArrayDesign:
        return Powers(self.points, 0).with_prior_sd(self.prior_sd)

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        count = self.points.inputs.count_outside(inputs) * (self.width > 2)
        message = f"At {counted(count, 'input')} outside the range of the data, {self.beyond}."
        return [note("extrapolation", message, count)] if count else []


class Powers(CurveDesign):
    summary = "polynomial in x"
    beyond = (
        "the highest powers soon take over, even those of unlikely degrees. The mean and sd go "
        "wild first"
    )

    def __init__(self, points: Points, degree: int) -> None:
        super().__init__(points, degree)
        self.degree, self.rank = degree, min(degree, points.basis.degree) + 1
        self.fit = points.fits[self.rank - 1]

    def raw(self, inputs: Any) -> Array:
        return np.vander(self._x(inputs), self.width, increasing=True)

    def orthogonal(self, inputs: Any) -> Array:
        if inputs is None:
            values = self.points.basis.values[: self.rank]
            return (values / self.points.row_scales if self.response.bars else values).T
        return self.points.basis.at(self._x(inputs), self.rank - 1)

    def to_raw(self) -> Array:
        return self.points.basis.to_powers(self.degree)

    def from_raw(self) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.points.basis.from_powers(self.degree)

    def rank_error(self) -> ModelError:
        return ModelError(
            f"Degree {self.degree} needs {self.width} distinct values of x, and there are "
            f"{self.rank}. Lower the degree, or give prior_sd."
        )

    def least_squares(self) -> Array:
        if len(self.y) <= raw_powers.MOST_ROWS and self.degree <= 20 and not self.response.bars:
            return raw_powers.least_squares_in_powers(self.points.x, self.y, self.degree)
        return super().least_squares()

    def equation(self, curve: Callable[[Array], Array], tolerance: float) -> str:
        return polynomial_text(curve, self.degree, self.points.grid, tolerance)

    def rounding_error(self, coefficients: Array, sds: Array) -> float:
        rounded = np.array(list(map(located, np.nan_to_num(coefficients), sds)), dtype=float)
        with np.errstate(all="ignore"):
            return float(np.abs(self.raw(self.points.grid) @ (rounded - coefficients)).max())


class Spline(CurveDesign):
    """A natural cubic spline, with knots at quantiles of the distinct x. It is straight beyond.

    Its coefficients are its heights at the knots. It has no raw columns for `prior_sd`.
    """

    summary, beyond = "natural cubic spline in x", "a spline goes on straight"

    def __init__(self, points: Points, freedom: int) -> None:
        from scipy.interpolate import CubicSpline

        self.knots = np.quantile(points.distinct, np.linspace(0, 1, freedom + 1))
        digits = 3 - int(np.floor(np.log10(np.diff(self.knots).min())))
        self.knots = self.knots.round(digits)  # short enough to print
        self._heights = CubicSpline(self.knots, np.eye(freedom + 1)[:, 1:], bc_type="natural")
        super().__init__(points, freedom, [f"at {knot!r}" for knot in self.knots.tolist()])
        self.white = Whitening(self._columns(points.x), points.row_scales)
        self.rank = self.white.rank + 1
        self.fit = nested_least_squares(self.white.basis.T, self.y * points.row_scales)[-1]

    def _columns(self, x: Array) -> Array:
        inside = x.clip(self.knots[0], self.knots[-1])
        return self._heights(inside) + self._heights(inside, 1) * (x - inside)[:, None]

    def orthogonal(self, inputs: Any) -> Array:
        return self.white.at(self._columns(self._x(inputs)))

    def to_raw(self) -> Array:
        return self.white.at(self._columns(self.knots))

    def rank_error(self) -> ModelError:
        return ModelError(f"These values of x cannot support a spline of {self.width} knots.")

    def equation(self, curve: Callable[[Array], Array], tolerance: float) -> str:
        return spline_text(curve, self.knots, self.points.grid, tolerance)
